//! Text search over items: a BM25F index, and an optional embedding model.
//!
//! [`tokenize`] converts text to terms, [`index`] stores and scores them, and [`query`] converts a prompt to weighted
//! terms. [`embedding`] computes semantic similarities. The caller combines the two scores.

#![deny(missing_docs)]

pub mod duplicates;
pub mod embedding;
pub mod index;
mod lexicon;
pub mod query;
pub mod segment;
mod spelling;
pub mod tokenize;
