//! Recorded changes to items. The history, the trash and the review queue are three views of the same revisions.

use std::time::Duration;

use pathrule_shared::time::get_unix_time_ms;
use pathrule_shared::{Kind, word_enum};
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::change::Author;

/// The number of days for which a deleted item can be restored.
pub const TRASH_RETENTION_DAYS: i64 = 30;

/// The time after which the diff algorithm returns an approximate result.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// One applied or proposed change to an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// The increasing sequence number that the store assigns.
    pub number: i64,
    /// The time of the change, in Unix milliseconds.
    pub at: i64,
    /// The item id.
    pub id: String,
    /// The item kind.
    pub kind: Kind,
    /// The item's title after the change, or before it for a deletion.
    pub title: String,
    /// The operation that produced the revision.
    pub action: RevisionAction,
    /// The review status.
    pub status: RevisionStatus,
    /// The originator of the change.
    pub author: Author,
    /// The whole file before the change, or `None` if the item did not exist.
    pub before: Option<String>,
    /// The whole file after the change, or `None` for a deletion.
    pub after: Option<String>,
}

impl Revision {
    /// Formats the change as a unified diff without file names.
    pub fn format_diff(&self) -> String {
        format_unified_diff(self.before.as_deref().unwrap_or_default(), self.after.as_deref().unwrap_or_default())
    }

    /// Returns the time of the oldest deletion that is still restorable, in Unix milliseconds.
    pub fn get_trash_cutoff() -> i64 {
        get_unix_time_ms() - TRASH_RETENTION_DAYS * 24 * 60 * 60 * 1000
    }

    /// Returns whether the item is in the trash, given that this is its latest applied revision.
    pub(crate) fn is_restorable(&self) -> bool {
        self.after.is_none() && self.at >= Self::get_trash_cutoff()
    }
}

/// Formats the difference between `before` and `after` as a unified diff without file names.
pub fn format_unified_diff(before: &str, after: &str) -> String {
    TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(before, after).unified_diff().to_string()
}

word_enum! {
    /// The operation that produced a revision.
    RevisionAction {
        /// The item was created.
        Create = "create",
        /// The item was edited.
        Update = "update",
        /// The item was moved to the trash.
        Delete = "delete",
        /// The item was restored from the trash.
        Restore = "restore",
        /// An earlier revision was reverted.
        Revert = "revert",
    }
}

word_enum! {
    /// The review status of a revision.
    RevisionStatus {
        /// Applied, and either written or reviewed by a user.
        Reviewed = "settled",
        /// Applied by an assistant, and awaiting review.
        Unreviewed = "unreviewed",
        /// Not applied because it weakens a rule, and awaiting review.
        Proposed = "proposed",
        /// A proposal that a user rejected.
        Rejected = "rejected",
        /// A proposal that a user approved. A separate revision records its application.
        Accepted = "accepted",
    }
}

impl RevisionStatus {
    /// Returns whether a revision with this status changed the item, as opposed to being a proposal.
    pub fn is_applied(self) -> bool {
        matches!(self, Self::Reviewed | Self::Unreviewed)
    }
}

word_enum! {
    /// A subset of a workspace's revisions.
    #[derive(Default)]
    RevisionView {
        /// Every applied revision.
        #[default]
        History = "history",
        /// Each item's latest applied revision, if that is a deletion within [`TRASH_RETENTION_DAYS`].
        Trash = "trash",
        /// Every unreviewed or proposed revision.
        Review = "review",
    }
}

/// A list of revisions that may be incomplete.
#[derive(Debug)]
pub struct RevisionListing {
    /// The revisions, newest first.
    pub revisions: Vec<Revision>,
    /// The reason that some revisions are missing, such as an unreachable team server.
    pub warning: Option<String>,
}

/// Selects revisions. The default selects the whole history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RevisionFilter {
    /// The subset to list.
    pub view: RevisionView,
    /// The required item id.
    pub id: Option<String>,
    /// The exclusive upper bound of [`Revision::number`], for pagination.
    pub before: Option<i64>,
    /// The maximum number of revisions.
    pub limit: Option<u32>,
}
