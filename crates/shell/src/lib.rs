//! Static analysis of a tool call: which commands it runs and which files it changes.
//!
//! `parser` converts a shell command to a syntax tree, and `interpreter` simulates that tree and records its
//! [`effects::Effects`]. This crate never executes a command and never writes a file. It reads files only through the
//! `FileSystem` trait, which the crate's `clippy.toml` enforces.

#![deny(missing_docs)]

mod analysis;
pub mod command;
pub mod command_pattern;
pub mod command_status;
pub mod content_reads;
mod dry_run;
pub mod effects;
mod escapes;
mod file_search;
mod file_system;
mod git;
mod interpreter;
mod limits;
pub mod message;
pub mod options;
mod parser;
mod patch;
pub mod placeholder;
#[cfg(all(test, unix))]
mod powershell_tests;
#[cfg(all(test, unix))]
mod property_tests;
mod stream_edit;
pub mod syntax_tree;
#[cfg(all(test, unix))]
mod tests;
pub mod text_expression;
mod tool_path;
mod unknown_wrappers;

pub use analysis::{analyze_command_text, analyze_tool_call, extract_simple_commands, read_current_branch};
