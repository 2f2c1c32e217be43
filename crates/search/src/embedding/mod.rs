//! The optional embedding model, which matches prompts to items by semantic similarity.
//!
//! Only the supervisor embeds prompts. If the model or the vectors are not ready, or the prompt's embedding times out,
//! ranking uses the BM25F score alone.

mod cache;
mod encoder;
pub mod model_files;
mod vectors;
mod workers;

pub use self::cache::{count_indexed_items, index_items};
pub use self::vectors::EmbeddingIndex;
pub use self::workers::{EmbeddingModel, ModelLoader};
