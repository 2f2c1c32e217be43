//! The protocol between a checkout and the team server.
//!
//! The client posts a [`SyncRequest`] as JSON. The response body is the type that its [`SyncOperation`] documents or,
//! with an HTTP error status, a [`crate::types::ServiceError`]. No message has a field for a source file or a prompt.

use pathrule_shared::Kind;
use pathrule_shared::item::ContentHash;
use serde::{Deserialize, Serialize};

use crate::types::{Activity, Change, RevisionFilter};

/// The URL path of the sync endpoint.
pub const SYNC_PATH: &str = "/sync";
/// The maximum request body size. It is enough for an item of the maximum size with worst-case JSON escaping.
pub const MAX_SYNC_REQUEST_BYTES: usize = 8 << 20;
/// The total text size at which a page or a batch ends. The last entry may exceed it.
pub const MAX_BATCH_BYTES: usize = 1 << 20;
/// The maximum number of entries in a page or a batch.
pub const MAX_BATCH_ENTRIES: usize = 1000;
/// How long the server waits for a change during a long poll. It is below the idle timeout of common HTTP proxies.
pub const LONG_POLL_TIMEOUT_SECONDS: u64 = 25;

/// The body of a request to [`SYNC_PATH`].
#[derive(Serialize, Deserialize)]
pub struct SyncRequest {
    /// The id of the team workspace. Empty for an operation that needs none.
    #[serde(default)]
    pub workspace: String,
    /// The operation to execute.
    #[serde(rename = "call")]
    pub operation: SyncOperation,
}

/// An operation that the team server executes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SyncOperation {
    /// Returns the caller's [`UserIdentity`]. It needs no workspace.
    Identify,
    /// Revokes the credentials that authenticate this request. Returns null.
    SignOut,
    /// Returns a [`SyncPage`] of changed team items.
    Pull {
        /// The last change that the client has applied, or `None` to request every item.
        cursor: Option<SyncCursor>,
        /// Whether to delay an empty page until an item changes, for up to [`LONG_POLL_TIMEOUT_SECONDS`].
        wait: bool,
    },
    /// Changes a team item. Returns a [`crate::types::WriteResult`].
    Write {
        /// The change to apply.
        change: Change,
        /// The client name of the assistant that made the change, or `None` if the user made it.
        assistant: Option<String>,
    },
    /// Returns the list of [`crate::types::Revision`] that match the filter.
    Revisions(RevisionFilter),
    /// Appends entries to the activity log. An entry that is sent twice is stored once. Returns null.
    Log(Vec<Activity>),
    /// Returns the list of [`PublishedItem`] in the server's mirror of the repository's items.
    Published,
    /// Updates the server's mirror of the repository's items. Returns null.
    Publish(Vec<ItemFile>),
}

/// The authenticated user.
#[derive(Serialize, Deserialize)]
pub struct UserIdentity {
    /// The display name.
    pub name: String,
    /// The email address.
    pub email: String,
    /// Whether the credentials permit [`SyncOperation::Log`].
    pub shares_activity: bool,
    /// The workspaces that the credentials can access.
    pub workspaces: Vec<MembershipSummary>,
}

/// A user's membership in one team workspace.
#[derive(Serialize, Deserialize)]
pub struct MembershipSummary {
    /// The workspace id.
    pub id: String,
    /// The display name of the workspace.
    pub name: String,
    /// The name of the user's role in the workspace.
    pub role: String,
}

/// Identifies the last change that a replica has applied.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyncCursor {
    /// The sequence number of the change.
    pub number: i64,
    /// The time of the change, in Unix milliseconds. It distinguishes two changes with the same `number`, which occur
    /// after the server is restored from a backup.
    pub at: i64,
}

/// The response to [`SyncOperation::Pull`].
#[derive(Serialize, Deserialize)]
pub struct SyncPage {
    /// Whether this is the first page of a full sync, because the server does not recognize the request's cursor.
    pub restarted: bool,
    /// The changed items.
    pub files: Vec<ItemFile>,
    /// The cursor for the next request.
    pub cursor: Option<SyncCursor>,
    /// Whether more pages follow.
    pub more: bool,
}

/// The current content of one item, or its deletion.
#[derive(Serialize, Deserialize)]
pub struct ItemFile {
    /// The item id, including its layer prefix.
    pub id: String,
    /// The item kind.
    pub kind: Kind,
    /// The whole file, or `None` if the item is deleted.
    pub text: Option<String>,
}

/// An entry in the server's mirror of a repository's items.
#[derive(Serialize, Deserialize)]
pub struct PublishedItem {
    /// The item id.
    pub id: String,
    /// The item kind.
    pub kind: Kind,
    /// The hash of the published file.
    pub version: ContentHash,
}
