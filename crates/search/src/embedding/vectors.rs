//! The vectors of a snapshot's items, indexed by slot, and their similarities to a prompt.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pathrule_shared::Item;

use super::encoder::QuantizedVector;
use super::workers::{EmbeddingModel, ItemEmbeddings};

/// Below this ratio of embedded items the model is not used, because it would favor the items embedded so far.
const MIN_READY_RATIO: f32 = 0.9;
/// The number of most similar items whose passages are also compared with the prompt.
const RERANK_CANDIDATE_COUNT: usize = 64;

/// The vectors of items, indexed by the same slots as the inverted index. A background thread computes them.
pub struct EmbeddingIndex {
    model: Arc<EmbeddingModel>,
    entries: Vec<Option<Arc<ItemEmbeddings>>>,
    /// The maximum time to wait for a prompt's vector.
    timeout: Duration,
}

impl EmbeddingIndex {
    /// The `timeout` that hooks use.
    pub const EMBEDDING_TIMEOUT: Duration = Duration::from_millis(50);

    /// Creates an empty index that waits at most `timeout` for a prompt's vector.
    pub fn new(model: Arc<EmbeddingModel>, timeout: Duration) -> Self {
        Self { model, entries: Vec::new(), timeout }
    }

    /// Returns the model that computes the vectors.
    pub fn get_model(&self) -> &Arc<EmbeddingModel> {
        &self.model
    }

    /// Stores `item` at `slot` and queues it for embedding. Clears the slot if `item` is `None`.
    pub fn set_item(&mut self, slot: u32, item: Option<&Arc<Item>>) {
        let entry = item.map(|item| Arc::new(ItemEmbeddings { item: item.clone(), vectors: OnceLock::new() }));
        self.entries.resize(self.entries.len().max(slot as usize + 1), None);
        if let Some(entry) = &entry {
            self.model.enqueue_item(entry);
        }
        self.entries[slot as usize] = entry;
    }

    /// Counts the items whose vectors have not been computed yet.
    pub fn count_pending_items(&self) -> usize {
        self.entries.iter().flatten().filter(|entry| entry.vectors.get().is_none()).count()
    }

    /// Starts embedding `text`, and returns a function that waits for its cosine similarity to each slot's item.
    ///
    /// Returns `None` if too few vectors are ready. The function returns `None` on a timeout or an inference error. A
    /// slot without a vector has no similarity.
    pub fn request_similarities(&self, text: &str) -> Option<impl FnOnce() -> Option<Vec<Option<f32>>>> {
        let is_ready = self.count_pending_items() as f32 <= (1.0 - MIN_READY_RATIO) * self.entries.len() as f32 + 1.0;
        let has_vectors = self.iter_vectors().any(|vectors| !vectors.is_empty());
        if !is_ready || !has_vectors {
            return None;
        }
        let wait_for_vector = self.model.request_embedding(text, self.timeout);
        Some(move || wait_for_vector().map(|prompt| self.compute_cosines(&prompt)))
    }

    fn iter_vectors(&self) -> impl Iterator<Item = &[QuantizedVector]> {
        self.entries
            .iter()
            .map(|entry| entry.as_ref().and_then(|entry| entry.vectors.get()).map_or(&[][..], Vec::as_slice))
    }

    fn compute_cosines(&self, prompt: &QuantizedVector) -> Vec<Option<f32>> {
        let mut cosines: Vec<_> =
            self.iter_vectors().map(|vectors| Some(vectors.first()?.compute_cosine(prompt))).collect();
        let mut candidates: Vec<_> = cosines
            .iter_mut()
            .zip(self.iter_vectors())
            .filter_map(|(cosine, vectors)| Some((cosine.as_mut()?, vectors)))
            .collect();
        if candidates.len() > RERANK_CANDIDATE_COUNT {
            candidates.select_nth_unstable_by(RERANK_CANDIDATE_COUNT, |a, b| b.0.total_cmp(a.0));
        }
        // A prompt often concerns one passage of an item, so the best passage has half of the weight.
        for (item_cosine, vectors) in candidates.into_iter().take(RERANK_CANDIDATE_COUNT) {
            let max_passage_cosine = vectors[1..].iter().map(|passage| passage.compute_cosine(prompt)).reduce(f32::max);
            *item_cosine = item_cosine.midpoint(max_passage_cosine.unwrap_or(*item_cosine));
        }
        cosines
    }
}
