//! The activity log: work that agents reported, and tool calls that rules denied.

use pathrule_format::secrets;
use pathrule_shared::time::get_unix_time_ms;
use pathrule_shared::{WorkspacePath, word_enum};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::change::Author;
use super::error::{Result, ServiceError};

word_enum! {
    /// The type of an activity entry.
    ActivityKind {
        /// Work that an agent reported.
        Work = "work",
        /// A tool call that a rule denied.
        Denial = "denial",
    }
}

/// One entry in the activity log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The increasing sequence number that the store assigns. It is 0 until the entry is stored.
    pub number: i64,
    /// The time of the event, in Unix milliseconds.
    pub at: i64,
    /// The type of the entry.
    pub kind: ActivityKind,
    /// The agent that did the work or made the tool call.
    pub author: Author,
    /// A description of the work or the denial.
    pub summary: String,
    /// The workspace path that the entry applies to.
    pub path: WorkspacePath,
    /// The affected files.
    pub files: Vec<WorkspacePath>,
    /// The id of the rule that caused a denial.
    pub rule: Option<String>,
    /// The optional fields that the agent reported: `domain`, `action`, `scope` and `subjects`.
    pub details: Map<String, Value>,
}

impl Activity {
    /// Creates an entry with the current time, and no files, rule or details.
    pub fn new(kind: ActivityKind, author: Author, path: WorkspacePath, summary: String) -> Self {
        Self {
            number: 0,
            at: get_unix_time_ms(),
            kind,
            author,
            summary,
            path,
            files: Vec::new(),
            rule: None,
            details: Map::new(),
        }
    }

    /// Fails with `InvalidArgs` if any field contains a secret. Call it for an entry whose text an agent wrote.
    pub fn reject_secrets(&self) -> Result<()> {
        if let Some(secret_type) = secrets::find_added_secret("", &serde_json::to_string(self)?) {
            return Err(ServiceError::invalid_arguments(format!(
                "the activity entry contains {secret_type}; log it again without the secret"
            )));
        }
        Ok(())
    }

    /// Returns whether the entry's path, or one of its files, is `path` or a descendant of `path`.
    pub fn matches_path(&self, path: &WorkspacePath) -> bool {
        path.contains_path(&self.path) || self.files.iter().any(|file| path.contains_path(file))
    }
}

/// Selects activity entries. The default selects all of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ActivityFilter {
    /// The argument to [`Activity::matches_path`].
    pub path: WorkspacePath,
    /// The required entry type.
    pub kind: Option<ActivityKind>,
    /// The inclusive lower bound of [`Activity::at`].
    pub since: Option<i64>,
    /// The exclusive upper bound of [`Activity::at`].
    pub until: Option<i64>,
    /// The exclusive upper bound of [`Activity::number`], for pagination.
    pub before: Option<i64>,
    /// The maximum number of entries.
    pub limit: Option<u32>,
}
