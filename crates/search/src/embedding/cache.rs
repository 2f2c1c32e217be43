//! The `vectors.db` cache of item vectors, keyed by a hash of the model and the text, so that each is computed once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, StateDirectory};
use pathrule_workspace::database::DatabaseSpec;
use rusqlite::{Connection, OptionalExtension};

use super::encoder::{DIMENSIONS, Encoder, OnnxModel, QuantizedVector, split_passages};
use super::model_files::ModelFiles;

const DATABASE: DatabaseSpec = DatabaseSpec {
    file_name: "vectors.db",
    migrations: &[
        "CREATE TABLE vectors (number INTEGER PRIMARY KEY, hash INTEGER NOT NULL UNIQUE, vector BLOB NOT NULL)",
    ],
    is_durable: false,
    busy_timeout: Duration::from_secs(2),
};
/// Opening the cache deletes the oldest rows beyond this count. They are recomputed if needed.
const MAX_RETAINED_ROWS: u32 = 120_000;
/// The maximum number of inference threads for [`index_items`].
const MAX_INDEX_THREADS: usize = 4;

/// A connection to the cache, for the vectors of one model.
pub(super) struct EmbeddingCache {
    connection: Connection,
    model_hash: ContentHash,
}

/// The result of looking up an item's vectors.
pub(super) enum CacheLookup {
    /// The cached vectors. Empty if the model does not support the item's script.
    Hit(Vec<QuantizedVector>),
    /// The cache key and the passages to encode.
    Miss { hash: i64, passages: Vec<String> },
}

impl EmbeddingCache {
    /// Opens the cache for the model whose checksum is `model_hash`, and applies [`MAX_RETAINED_ROWS`].
    pub(super) fn open_database(state_directory: &StateDirectory, model_hash: ContentHash) -> Result<Self> {
        let connection = DATABASE.open_connection(state_directory)?;
        connection.execute(
            "DELETE FROM vectors WHERE number <= (SELECT max(number) FROM vectors) - ?",
            [MAX_RETAINED_ROWS],
        )?;
        Ok(Self { connection, model_hash })
    }

    /// Looks up the vectors of `item` without running the model.
    pub(super) fn find_vectors(&self, item: &Item) -> Result<CacheLookup> {
        let passages = split_passages(item);
        if passages.is_empty() {
            return Ok(CacheLookup::Hit(Vec::new()));
        }
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(passages.join("\n").as_bytes(), self.model_hash.0) as i64;
        let mut select = self.connection.prepare_cached("SELECT vector FROM vectors WHERE hash = ?")?;
        let Some(bytes) = select.query_row([hash], |row| row.get::<_, Vec<u8>>(0)).optional()? else {
            return Ok(CacheLookup::Miss { hash, passages });
        };
        let (chunks, _) = bytes.as_chunks::<DIMENSIONS>();
        Ok(CacheLookup::Hit(chunks.iter().map(|chunk| QuantizedVector(chunk.map(u8::cast_signed))).collect()))
    }

    /// Returns the cached vectors of `item`, or computes them with `encoder` and stores them.
    pub(super) fn find_or_compute_vectors(&self, item: &Item, encoder: &Encoder) -> Result<Vec<QuantizedVector>> {
        match self.find_vectors(item)? {
            CacheLookup::Hit(vectors) => Ok(vectors),
            CacheLookup::Miss { hash, passages } => {
                let vectors = encoder.encode_passages(&passages)?;
                let bytes: Vec<_> = vectors.iter().flat_map(|vector| vector.0.map(i8::cast_unsigned)).collect();
                let mut insert = self.connection.prepare_cached("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?)")?;
                insert.execute((hash, bytes))?;
                Ok(vectors)
            }
        }
    }
}

/// Computes and caches the missing vectors of `items` at normal priority, calling `on_progress` after each item.
///
/// Fails if the model in `files` cannot be loaded or run, or if the cache cannot be written.
pub fn index_items(
    state_directory: &StateDirectory,
    files: ModelFiles,
    items: &[Arc<Item>],
    on_progress: impl Fn(),
) -> Result<()> {
    let cache = EmbeddingCache::open_database(state_directory, files.compute_checksum())?;
    let thread_count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_INDEX_THREADS);
    let encoder = Encoder::new(&OnnxModel::from_bytes(files.weights)?, &files.tokenizer, thread_count)?;
    for item in items {
        cache.find_or_compute_vectors(item, &encoder)?;
        on_progress();
    }
    Ok(())
}

/// Counts the `items` that have cached vectors for the model in `files`, or need none. Fails on a database error.
pub fn count_indexed_items(state_directory: &StateDirectory, files: &ModelFiles, items: &[Arc<Item>]) -> Result<usize> {
    let cache = EmbeddingCache::open_database(state_directory, files.compute_checksum())?;
    let mut indexed_count = 0;
    for item in items {
        if let CacheLookup::Hit(_) = cache.find_vectors(item)? {
            indexed_count += 1;
        }
    }
    Ok(indexed_count)
}
