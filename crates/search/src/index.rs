//! The BM25F inverted index: the items that contain each term, and the term's frequency in each field.

use std::sync::OnceLock;

use foldhash::HashMap;
use pathrule_shared::Item;
use rayon::prelude::*;

use crate::tokenize::{normalize_text, visit_terms, visit_words};

/// The fields are the title, the description, the body and the scope paths, in that order.
const FIELD_COUNT: usize = 4;
const FIELD_WEIGHTS: [f32; FIELD_COUNT] = [3.0, 2.0, 1.0, 1.5];
/// The strength of length normalization.
const BM25_B: f32 = 0.75;
/// The saturation constant for term frequency.
const BM25_K1: f32 = 2.0;
/// IDF assumes at least this many items, because document frequencies are unreliable in a smaller collection.
const MIN_ITEMS_FOR_IDF: usize = 30;
/// Less than 1, because the topic of a prompt is often a term that several items contain.
const IDF_EXPONENT: f32 = 0.8;
/// The fraction subtracted from an item's highest term score, because a single matching term is often coincidental.
const TOP_TERM_DISCOUNT: f32 = 0.2;
/// For fewer items, the overhead of a thread exceeds its benefit.
const MIN_ITEMS_PER_THREAD: usize = 64;

/// One word of a query, with the variants under which an item can contain it.
pub struct QueryTerm {
    pub(crate) weight: f32,
    /// The variants that occur in the index.
    pub(crate) variants: Vec<TermVariant>,
    /// The normalized word, which is also its key in the lexicon.
    pub(crate) key: String,
}

/// A query word itself, or one of its synonyms or translations.
pub(crate) struct TermVariant {
    /// An item matches only if it contains all of these terms.
    pub terms: Vec<String>,
    /// The factor applied to the score of a match, at most 1.
    pub confidence: f32,
}

/// The occurrences of one term in one item.
#[derive(Clone, Copy)]
struct Posting {
    slot: u32,
    term_frequencies: [u8; FIELD_COUNT],
}

/// The partial score of one item.
#[derive(Clone, Copy, Default)]
struct ScoreAccumulator {
    total_score: f32,
    max_term_score: f32,
    /// The index and the score of the last query term that matched.
    last_term_score: (u32, f32),
}

impl ScoreAccumulator {
    /// Adds the `score` of one variant of the query term `term_index`. Only the term's best variant counts.
    fn add_term_score(&mut self, term_index: u32, score: f32) {
        let previous_score = if self.last_term_score.0 == term_index { self.last_term_score.1 } else { 0.0 };
        self.last_term_score = (term_index, score.max(previous_score));
        self.total_score += self.last_term_score.1 - previous_score;
        self.max_term_score = self.max_term_score.max(score);
    }
}

/// Maps each term to the items that contain it.
///
/// An item is identified by its slot: a small index that the caller assigns, and can reuse after [`Self::remove_item`].
#[derive(Default)]
pub struct InvertedIndex {
    /// Each list is sorted by slot, and is never empty.
    postings: HashMap<Box<str>, Vec<Posting>>,
    /// The number of terms in each field, indexed by slot.
    field_lengths: Vec<[u32; FIELD_COUNT]>,
    item_count: usize,
    /// The weight of one occurrence in each field, indexed by slot. It depends on the average field lengths, so
    /// every change clears it.
    normalized_weights: OnceLock<Vec<[f32; FIELD_COUNT]>>,
}

impl InvertedIndex {
    /// Builds the index of the `(slot, item)` pairs in `items`, in parallel if there are many.
    pub fn from_items(items: &[(u32, &Item)]) -> Self {
        let mut index = Self::default();
        if items.len() < 2 * MIN_ITEMS_PER_THREAD {
            index.merge_batch(PostingBatch::from_items(items));
        } else {
            let chunk_size = items.len().div_ceil(rayon::current_num_threads()).max(MIN_ITEMS_PER_THREAD);
            let batches: Vec<_> = items.par_chunks(chunk_size).map(PostingBatch::from_items).collect();
            for batch in batches {
                index.merge_batch(batch);
            }
        }
        for list in index.postings.values_mut() {
            list.shrink_to_fit();
        }
        index
    }

    /// Adds `item` at `slot`, which must be unused.
    pub fn insert_item(&mut self, slot: u32, item: &Item) {
        self.merge_batch(PostingBatch::from_items(&[(slot, item)]));
    }

    /// Removes `item`, which must be the item that was inserted at `slot`.
    pub fn remove_item(&mut self, slot: u32, item: &Item) {
        for term in PostingBatch::from_items(&[(slot, item)]).term_ids.into_keys() {
            let Some(list) = self.postings.get_mut(&term) else { continue };
            if let Ok(position) = list.binary_search_by_key(&slot, |posting| posting.slot) {
                list.remove(position);
            }
            if list.is_empty() {
                self.postings.remove(&term);
            }
        }
        self.field_lengths[slot as usize] = [0; FIELD_COUNT];
        self.item_count -= 1;
        self.normalized_weights.take();
    }

    fn merge_batch(&mut self, mut batch: PostingBatch) {
        self.postings.reserve(batch.term_ids.len().saturating_sub(self.postings.len()));
        for (term, id) in batch.term_ids {
            let mut added = std::mem::take(&mut batch.postings[id as usize]);
            let list = self.postings.entry(term).or_default();
            if list.is_empty() && added.is_sorted_by_key(|posting| posting.slot) {
                *list = added;
                continue;
            }
            // With amortized growth, inserting one item would nearly double the index's memory.
            list.reserve_exact(added.len());
            if let [posting] = added[..] {
                list.insert(list.partition_point(|other| other.slot < posting.slot), posting);
            } else {
                list.append(&mut added);
                list.sort_by_key(|posting| posting.slot);
            }
        }
        for (slot, lengths) in batch.field_lengths {
            self.field_lengths.resize(self.field_lengths.len().max(slot as usize + 1), [0; FIELD_COUNT]);
            self.field_lengths[slot as usize] = lengths;
            self.item_count += 1;
        }
        self.normalized_weights.take();
    }

    /// Returns whether any item contains `term`.
    pub(crate) fn contains_term(&self, term: &str) -> bool {
        self.postings.contains_key(term)
    }

    /// Returns the number of items that contain `term`.
    pub(crate) fn get_document_frequency(&self, term: &str) -> usize {
        self.postings.get(term).map_or(0, Vec::len)
    }

    /// Returns the BM25F score of each slot for `query_terms`. Each term counts once per item, with its best variant.
    pub fn compute_scores(&self, query_terms: &[QueryTerm]) -> Vec<f32> {
        let field_weights = self.normalized_weights.get_or_init(|| self.compute_normalized_weights());
        let saturate_frequency = |&Posting { slot, term_frequencies }: &Posting| {
            let frequency: f32 = term_frequencies
                .iter()
                .zip(field_weights[slot as usize])
                .map(|(&count, weight)| f32::from(count) * weight)
                .sum();
            frequency / (BM25_K1 + frequency)
        };
        let mut accumulators = vec![ScoreAccumulator::default(); self.field_lengths.len()];
        for (term_index, query_term) in (0..).zip(query_terms) {
            for TermVariant { terms, confidence } in &query_term.variants {
                let lists: Option<Vec<_>> = terms.iter().map(|term| self.postings.get(term.as_str())).collect();
                let mut lists = lists.unwrap_or_default();
                lists.sort_by_key(|list| list.len());
                let Some((rarest, others)) = lists.split_first() else { continue };
                let weight = query_term.weight * confidence * self.compute_idf(rarest.len());
                for posting in *rarest {
                    if others.iter().all(|list| list.binary_search_by_key(&posting.slot, |other| other.slot).is_ok()) {
                        accumulators[posting.slot as usize]
                            .add_term_score(term_index, weight * saturate_frequency(posting));
                    }
                }
            }
        }
        accumulators
            .iter()
            .map(|accumulator| accumulator.total_score - TOP_TERM_DISCOUNT * accumulator.max_term_score)
            .collect()
    }

    /// Returns the inverse document frequency, scaled so that a term in one item has weight 1 for any item count.
    fn compute_idf(&self, document_frequency: usize) -> f32 {
        let item_count = self.item_count.max(MIN_ITEMS_FOR_IDF) as f32;
        let idf = |frequency: f32| (1.0 + (item_count - frequency + 0.5) / (frequency + 0.5)).ln();
        (idf(document_frequency as f32) / idf(1.0)).powf(IDF_EXPONENT)
    }

    /// Computes `normalized_weights`.
    ///
    /// A field's average length excludes the items without that field. Otherwise, if few items had a description, each
    /// description would be penalized as long.
    fn compute_normalized_weights(&self) -> Vec<[f32; FIELD_COUNT]> {
        let average_lengths: [f32; FIELD_COUNT] = std::array::from_fn(|field| {
            let lengths = self.field_lengths.iter().map(|lengths| u64::from(lengths[field]));
            lengths.clone().sum::<u64>().max(1) as f32 / lengths.filter(|&length| length > 0).count().max(1) as f32
        });
        let compute_weight = |length: u32, field: usize| {
            FIELD_WEIGHTS[field] / (1.0 - BM25_B + BM25_B * length as f32 / average_lengths[field])
        };
        self.field_lengths
            .iter()
            .map(|lengths| std::array::from_fn(|field| compute_weight(lengths[field], field)))
            .collect()
    }
}

/// The postings of a subset of the items, built independently of the index so that batches can run in parallel.
#[derive(Default)]
struct PostingBatch {
    term_ids: HashMap<Box<str>, u32>,
    postings: Vec<Vec<Posting>>,
    field_lengths: Vec<(u32, [u32; FIELD_COUNT])>,
    /// Caches the term ids of each word, because splitting and stemming are much slower than a lookup.
    term_ids_by_word: HashMap<Box<str>, Box<[u32]>>,
}

impl PostingBatch {
    fn from_items(items: &[(u32, &Item)]) -> Self {
        let mut batch = Self::default();
        for &(slot, item) in items {
            let paths: String = item.scope.paths.iter().map(|path| path.as_str()).collect();
            let fields = [&item.title, item.description.as_deref().unwrap_or_default(), &item.body, &paths];
            let mut lengths = [0; FIELD_COUNT];
            for (field, text) in fields.into_iter().enumerate() {
                visit_words(&normalize_text(text), |word| lengths[field] += batch.count_terms(word, slot, field));
            }
            batch.field_lengths.push((slot, lengths));
        }
        batch
    }

    /// Increments the frequency of each term of `word` in `field` of `slot`. Returns the number of terms.
    fn count_terms(&mut self, word: &str, slot: u32, field: usize) -> u32 {
        let Some(ids) = self.term_ids_by_word.get(word) else {
            self.intern_word(word);
            return self.count_terms(word, slot, field);
        };
        for &id in ids {
            let list = &mut self.postings[id as usize];
            match list.last_mut().filter(|last| last.slot == slot) {
                Some(last) => last.term_frequencies[field] = last.term_frequencies[field].saturating_add(1),
                None => {
                    list.push(Posting { slot, term_frequencies: std::array::from_fn(|other| u8::from(other == field)) })
                }
            }
        }
        ids.len() as u32
    }

    fn intern_word(&mut self, word: &str) {
        let mut ids = Vec::new();
        visit_terms(word, |term| {
            ids.push(*self.term_ids.entry(term.into()).or_insert_with(|| {
                self.postings.push(Vec::new());
                self.postings.len() as u32 - 1
            }));
        });
        self.term_ids_by_word.insert(word.into(), ids.into());
    }
}
