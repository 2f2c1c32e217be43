//! The contents of a replica's `link.json` and `progress.json`.

use std::collections::BTreeSet;

use pathrule_service::protocol::SyncCursor;
use serde::{Deserialize, Serialize};

/// The team workspace to which a local workspace is linked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TeamLink {
    /// The origin of the team server.
    pub server: String,
    /// The id of the team workspace.
    pub workspace: String,
    /// The time of the last sign-in, in Unix milliseconds. Running processes reload their credentials when it changes.
    #[serde(rename = "since")]
    pub signed_in_at: i64,
}

impl TeamLink {
    /// Returns the server origin and the workspace id, which identify the team workspace across sign-ins.
    pub(super) fn get_target(&self) -> (&str, &str) {
        (&self.server, &self.workspace)
    }
}

/// The synchronization progress of a replica.
#[derive(Default, Serialize, Deserialize)]
pub struct SyncState {
    /// The last applied change, or `None` if the next pull must be a full sync.
    pub cursor: Option<SyncCursor>,
    /// The time at which the replica was last known to be complete, in Unix milliseconds.
    pub synced_at: Option<i64>,
    /// The error message of the last sync attempt, if it failed.
    #[serde(rename = "trouble")]
    pub last_error: Option<String>,
    /// Whether the server has reported that the user has no access. No further sync request is then sent.
    #[serde(rename = "is_ended")]
    pub is_access_revoked: bool,
    /// During a full sync, the ids of the existing items that the server has not sent yet. These items stay in effect
    /// until the last page.
    #[serde(rename = "leftovers")]
    pub(super) unconfirmed_ids: BTreeSet<String>,
    /// The XOR of the fingerprints that the item files had when they were written.
    pub(super) fingerprint: u64,
}
