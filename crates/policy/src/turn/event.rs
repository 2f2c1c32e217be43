//! The facts that are stored during a turn, and checked when the agent stops.

use std::sync::Arc;

use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, WorkspacePath};
use serde::{Deserialize, Serialize};

use super::file_state::ViolationFingerprint;

/// Orders events: a file system time in microseconds, then the number of the call's file operations done by then.
pub type TurnPosition = (u64, usize);

/// One fact about an agent's turn. The serialized names are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TurnEvent {
    /// A file changed in the scope of a rule with a requirement, `read_only` or `forbid_create`.
    #[serde(rename = "Changed")]
    FileChanged {
        /// The rule's id.
        rule: String,
        /// The changed file.
        #[serde(rename = "place")]
        path: WorkspacePath,
        /// When it changed.
        order: TurnPosition,
        /// The hashes of its content before and after the change, if both were observed.
        #[serde(default)]
        hashes: Option<(ContentHash, ContentHash)>,
        /// Whether the change violates the rule's `read_only`.
        #[serde(default)]
        violates_read_only: bool,
        /// Whether the change creates the file in violation of the rule's `forbid_create`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        violates_forbid_create: bool,
        /// For a rule with `require_change`, the commit at `HEAD` when the call started.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        start_commit: Option<String>,
        /// Whether someone else may have made the change.
        #[serde(default)]
        is_author_uncertain: bool,
    },
    /// A required command succeeded.
    #[serde(rename = "Ran")]
    CommandSucceeded {
        /// The rule's id.
        rule: String,
        /// The pattern in `require_command`.
        command: String,
        /// When it finished.
        order: TurnPosition,
    },
    /// A required command failed, so that its earlier runs no longer count.
    CommandFailed {
        /// The rule's id.
        rule: String,
        /// The pattern in `require_command`.
        command: String,
    },
    /// A command continues in the background.
    ProcessStarted {
        /// The client's id for the process.
        id: String,
        /// The `CommandSucceeded` events to record if it exits with status 0.
        pending_events: Vec<TurnEvent>,
    },
    /// A change added matches of content checks to a file.
    #[serde(rename = "Broke")]
    ViolationsAdded {
        /// The changed file.
        #[serde(rename = "place")]
        path: WorkspacePath,
        /// The violations that the file had before, or that git brought.
        #[serde(rename = "had")]
        existing_violations: Vec<ViolationFingerprint>,
        /// The violations that the change added.
        #[serde(rename = "gained")]
        added_violations: Vec<ViolationFingerprint>,
        /// The ids of the rules that do not apply to this change.
        approved: Vec<String>,
        /// Whether someone else may have made the change.
        #[serde(default)]
        is_author_uncertain: bool,
    },
    /// A file with violations was renamed.
    FileMoved {
        /// The old path.
        from: WorkspacePath,
        /// The new path.
        to: WorkspacePath,
    },
    /// A changed file could not be read or parsed, so its content checks did not run.
    FileUnchecked(WorkspacePath),
    /// A rule was weakened during a call. Holds the rule as it was before.
    #[serde(rename = "Weakened")]
    RuleWeakened(Arc<Item>),
}
