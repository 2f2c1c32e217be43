//! Locates and reads files: workspace discovery, directory layout, git and SQLite connections.

#![deny(missing_docs)]

pub mod database;
pub mod diagnostic;
pub mod discovery;
pub mod file_stamp;
pub mod git;
pub mod hook_switches;
pub mod layout;
pub mod mount;
mod repository;
pub mod state_directory;
pub mod text_file;
pub mod walk;
