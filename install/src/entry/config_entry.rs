//! An entry of any kind, and the file that it belongs in.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pathrule_shared::files;

use super::block::TextBlock;
use super::hooks::HooksEntry;
use super::server::McpServerEntry;
use super::text::{self, read_text};

/// One entry in one file.
pub struct ConfigEntry {
    /// The path of the file, with symlinks unresolved.
    pub file: PathBuf,
    /// The content of the entry.
    pub content: ConfigEntryContent,
    /// Whether the file belongs to the user's configuration instead of the project.
    pub is_user_level: bool,
}

/// The content of an entry, independent of its file.
#[derive(PartialEq)]
pub enum ConfigEntryContent {
    /// Hook handlers in a JSON file.
    Hooks(HooksEntry),
    /// An MCP server in a JSON or TOML file.
    McpServer(McpServerEntry),
    /// A block between markers in a text file.
    TextBlock(TextBlock),
}

impl ConfigEntry {
    /// Returns whether `other` has the same content and resolves to the same file.
    pub fn is_same_entry(&self, other: &Self) -> bool {
        self.content == other.content && files::resolve_path(&self.file) == files::resolve_path(&other.file)
    }

    /// Returns whether the file contains this entry, in managed or user-modified form. A file that cannot be parsed
    /// counts if it contains `pathrule`, so that the parse error is reported.
    pub fn is_present(&self) -> bool {
        let Ok(Some(text)) = read_text(&self.file) else { return false };
        if !text.contains("pathrule") {
            return false;
        }
        self.content.is_user_modified(&text)
            || self.content.remove_from_text(&text).ok().is_none_or(|remaining| remaining != text)
    }
}

impl ConfigEntryContent {
    /// Pairs this content with `file`.
    pub fn into_config_entry(self, file: impl AsRef<Path>, is_user_level: bool) -> ConfigEntry {
        ConfigEntry { file: file.as_ref().into(), content: self, is_user_level }
    }

    /// Returns whether `text` has a user-modified form of this entry, which is neither replaced nor removed.
    pub fn is_user_modified(&self, text: &str) -> bool {
        match self {
            Self::Hooks(hooks) => hooks.is_user_modified(text),
            Self::McpServer(server) => server.is_user_modified(text),
            Self::TextBlock(_) => false,
        }
    }

    /// Returns `text` with exactly one current copy of this entry. Fails if `text` is malformed or has a conflicting
    /// entry.
    pub fn add_to_text(&self, text: &str) -> Result<String> {
        text::edit_normalized_text(text, |text| match self {
            Self::Hooks(hooks) => hooks.add_to_text(text),
            Self::McpServer(server) => server.add_to_text(text),
            Self::TextBlock(block) => block.add_to_text(text),
        })
    }

    /// Returns `text` without this entry, or an empty string if it contained nothing else. Fails if `text` is
    /// malformed.
    pub fn remove_from_text(&self, text: &str) -> Result<String> {
        text::edit_normalized_text(text, |text| match self {
            Self::Hooks(hooks) => hooks.remove_from_text(text),
            Self::McpServer(server) => server.remove_from_text(text),
            Self::TextBlock(block) => block.remove_from_text(text),
        })
    }
}
