//! The loaded model and its two workers: one embeds prompts, and one embeds items in the background.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use pathrule_shared::{Item, StateDirectory, hint};

use super::cache::{CacheLookup, EmbeddingCache};
use super::encoder::{Encoder, OnnxModel, QuantizedVector};
use super::model_files::{self, ModelFiles};

/// A prompt's matrices are too small to benefit from more threads.
const MAX_PROMPT_THREADS: usize = 2;

/// Loads the installed model on first use, and reloads it after each installation.
pub struct ModelLoader {
    state_directory: StateDirectory,
    /// The installation time of the model, and the cell that receives it.
    current_model: Mutex<Option<(SystemTime, ModelCell)>>,
}

/// Empty while the model is loading, and permanently if loading fails.
type ModelCell = Arc<OnceLock<Arc<EmbeddingModel>>>;

impl ModelLoader {
    /// Creates a loader for the model in `state_directory`, without loading it.
    pub fn new(state_directory: StateDirectory) -> Self {
        Self { state_directory, current_model: Mutex::new(None) }
    }

    /// Returns the model if it is installed, valid and loaded. Starts loading it in the background, and never blocks.
    pub fn get_model(&self) -> Option<Arc<EmbeddingModel>> {
        let mut current = self.current_model.lock();
        let install_time = model_files::get_install_time(&self.state_directory);
        if current.as_ref().map(|(time, _)| *time) != install_time {
            *current = install_time.map(|time| (time, Arc::default()));
            let (state_directory, cell) = (self.state_directory.clone(), current.as_ref()?.1.clone());
            spawn_worker("model-load", move || {
                _ = cell.set(Arc::new(EmbeddingModel::load_installed(&state_directory)?));
                Ok(())
            });
        }
        current.as_ref()?.1.get().cloned()
    }
}

/// A handle to the workers of a loaded model. They exit when it is dropped.
pub struct EmbeddingModel {
    prompt_queue: Sender<EmbeddingRequest>,
    item_queue: Sender<Weak<ItemEmbeddings>>,
}

/// An item and its vectors. The index worker sets them without taking any lock that a hook needs.
pub(super) struct ItemEmbeddings {
    pub item: Arc<Item>,
    /// The vector of the whole item, then that of each passage. Empty if the item cannot be embedded.
    pub vectors: OnceLock<Vec<QuantizedVector>>,
}

struct EmbeddingRequest {
    text: String,
    deadline: Instant,
    response_sender: SyncSender<QuantizedVector>,
}

impl EmbeddingModel {
    /// Loads the model from `state_directory` and starts its workers.
    ///
    /// Fails if the model is missing or corrupt, or if the vector cache cannot be opened.
    pub fn load_installed(state_directory: &StateDirectory) -> Result<Self> {
        let files = ModelFiles::load_installed(state_directory)?.context("no embedding model is installed")?;
        let cache = EmbeddingCache::open_database(state_directory, files.compute_checksum())?;
        let (model, tokenizer) = (OnnxModel::from_bytes(files.weights)?, files.tokenizer);
        let (prompt_queue, requests) = mpsc::channel();
        let (item_queue, entries) = mpsc::channel();
        let (index_model, index_tokenizer) = (model.clone(), tokenizer.clone());
        let thread_count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_PROMPT_THREADS);
        spawn_worker("model-prompts", move || {
            run_prompt_worker(&Encoder::new(&model, &tokenizer, thread_count)?, requests)
        });
        spawn_worker("model-index", move || {
            run_index_worker(&Encoder::new(&index_model, &index_tokenizer, 1)?, &cache, entries)
        });
        Ok(Self { prompt_queue, item_queue })
    }

    /// Queues `text` for embedding. Returns a function that waits for the vector until `timeout` from now.
    pub(super) fn request_embedding(
        &self,
        text: &str,
        timeout: Duration,
    ) -> impl FnOnce() -> Option<QuantizedVector> + use<> {
        let (response_sender, response_receiver) = mpsc::sync_channel(1);
        let deadline = Instant::now() + timeout;
        _ = self.prompt_queue.send(EmbeddingRequest { text: text.into(), deadline, response_sender });
        move || response_receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
    }

    /// Queues `entry` for embedding. The worker skips it if it has been dropped.
    pub(super) fn enqueue_item(&self, entry: &Arc<ItemEmbeddings>) {
        _ = self.item_queue.send(Arc::downgrade(entry));
    }
}

/// Runs `task` in a thread named `name`. Logs a warning if the thread cannot be spawned or `task` fails.
fn spawn_worker(name: &'static str, task: impl FnOnce() -> Result<()> + Send + 'static) {
    let log_error = move |error: anyhow::Error| tracing::warn!("{name}: {}", hint::split_message_and_hint(&error).0);
    if let Err(error) = std::thread::Builder::new().name(name.into()).spawn(move || task().unwrap_or_else(log_error)) {
        log_error(error.into());
    }
}

fn run_prompt_worker(encoder: &Encoder, requests: Receiver<EmbeddingRequest>) -> Result<()> {
    for EmbeddingRequest { text, deadline, response_sender } in requests {
        if Instant::now() < deadline {
            match encoder.encode_prompt(&text) {
                Ok(vector) => _ = response_sender.send(vector),
                Err(error) => tracing::warn!("cannot embed a prompt: {error}"),
            }
        }
    }
    Ok(())
}

fn run_index_worker(encoder: &Encoder, cache: &EmbeddingCache, entries: Receiver<Weak<ItemEmbeddings>>) -> Result<()> {
    encoder.set_idle_priority();
    let mut uncached_entries = Vec::new();
    loop {
        let mut first_entry = None;
        if uncached_entries.is_empty() {
            let Ok(entry) = entries.recv() else { return Ok(()) };
            first_entry = Some(entry);
        }
        // All cache lookups precede inference, so that a cached workspace never waits for an uncached one.
        for entry in first_entry.into_iter().chain(entries.try_iter()).filter_map(|entry| entry.upgrade()) {
            match cache.find_vectors(&entry.item) {
                Ok(CacheLookup::Hit(vectors)) => _ = entry.vectors.set(vectors),
                _ => uncached_entries.push(Arc::downgrade(&entry)),
            }
        }
        // The newest entry is embedded first, because it is usually the item that a user has just saved.
        if let Some(entry) = uncached_entries.pop().and_then(|entry| entry.upgrade()) {
            let vectors = cache.find_or_compute_vectors(&entry.item, encoder).unwrap_or_else(|error| {
                tracing::warn!("cannot embed item `{}`: {error}", entry.item.id);
                Vec::new()
            });
            _ = entry.vectors.set(vectors);
        }
    }
}
