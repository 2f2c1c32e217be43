//! The reasons that an item is stale, and their wording.

use std::fmt;

use pathrule_shared::{WorkspacePath, word_enum};
use serde::{Deserialize, Serialize};

const MAX_FILES_PER_WARNING: usize = 2;

word_enum! {
    /// The way in which a tracked file differs from an item's baseline.
    FileChangeKind {
        /// The file no longer exists.
        Deleted = "gone",
        /// The file's content differs, or it was absent and now exists.
        Changed = "changed",
    }
}

/// A tracked file that differs from an item's baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StaleReason {
    /// The tracked file.
    pub file: WorkspacePath,
    /// The way in which it differs.
    #[serde(rename = "fate")]
    pub change_kind: FileChangeKind,
}

impl fmt::Display for StaleReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let file = self.file.as_relative_str();
        match self.change_kind {
            FileChangeKind::Deleted => write!(formatter, "{file} is gone"),
            FileChangeKind::Changed => write!(formatter, "{file} has changed"),
        }
    }
}

/// Formats the first two of `reasons` and the count of the rest as one phrase.
pub fn summarize_stale_reasons(reasons: &[StaleReason]) -> String {
    let mut parts: Vec<_> = reasons.iter().take(MAX_FILES_PER_WARNING).map(StaleReason::to_string).collect();
    if reasons.len() > MAX_FILES_PER_WARNING {
        parts.push(format!("and {} more", reasons.len() - MAX_FILES_PER_WARNING));
    }
    parts.join(", ")
}
