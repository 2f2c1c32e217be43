//! Parses, validates and renders item files and config.toml.

#![deny(missing_docs)]

pub mod baseline;
pub mod checks;
pub mod config;
pub mod front_matter;
pub mod keys;
pub mod lint;
pub mod markdown;
pub mod parse;
pub mod render;
pub mod rule_keys;
pub mod secrets;
pub mod text;
