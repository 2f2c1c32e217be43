//! The on-disk replica of a team workspace: its link, sync state, item files and outbox of unsent activity.

mod file_io;
mod item_files;
mod repository_marker;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use pathrule_service::protocol::{ItemFile, SyncCursor, SyncPage};
use pathrule_service::types::{Activity, ActivityKind, StoredItem};
use pathrule_shared::item::ContentHash;
use pathrule_shared::layer::Layer;
use pathrule_shared::time::get_unix_time_ms;
use pathrule_shared::{StateDirectory, files};
use pathrule_workspace::state_directory::get_workspace_state_name;
use serde::Serialize;

pub(crate) use self::file_io::read_json;
use self::file_io::{ignore_not_found, list_directory_paths, write_read_only_file};
use self::item_files::ItemFiles;
pub(crate) use self::item_files::get_team_item_path;
use self::repository_marker::{RepositoryMarker, get_marker_path};
pub use self::state::{SyncState, TeamLink};

/// The subdirectory of the state directory that contains the replicas and the team credentials.
pub(crate) const TEAM_DIRECTORY: &str = "team";
const LINK_FILE: &str = "link.json";
const REPOSITORY_MARKER_FILE: &str = "binding.json";
const SYNC_STATE_FILE: &str = "progress.json";
const OUTBOX_DIRECTORY: &str = "outbox";
const UNSENT_DIRECTORY: &str = "unsent";
/// The maximum number of files in the outbox. The oldest are deleted first.
const MAX_OUTBOX_ENTRIES: usize = 10_000;
const REPLICA_LOCK_TIMEOUT: Duration = Duration::from_mins(1);

/// A handle to the replica directory of one workspace. The directory need not exist.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replica {
    directory: PathBuf,
}

impl Replica {
    /// Returns the replica of the workspace at `root`, which need not be linked. A repository's worktrees share one.
    pub fn from_workspace(root: &Path, state_directory: &StateDirectory) -> Self {
        Self { directory: state_directory.get_root().join(TEAM_DIRECTORY).join(get_workspace_state_name(root)) }
    }

    /// Lists every replica that has a valid link, and removes the links of replaced repositories.
    pub fn list_linked_replicas(state_directory: &StateDirectory) -> Vec<(Self, TeamLink)> {
        let mut linked_replicas = Vec::new();
        for directory in list_directory_paths(&state_directory.get_root().join(TEAM_DIRECTORY)) {
            let replica = Self { directory };
            replica.remove_link_if_replaced();
            if let Some(link) = replica.read_valid_link() {
                linked_replicas.push((replica, link));
            }
        }
        linked_replicas
    }

    /// Returns the item directory from which snapshots load team items.
    pub fn get_item_directory(&self) -> PathBuf {
        self.get_item_files().item_directory
    }

    /// Returns the link, or `None` if there is none or the repository that created it is not at its path.
    pub fn read_valid_link(&self) -> Option<TeamLink> {
        let link = self.read_stored_link()?;
        if self.read_repository_marker().is_some_and(|marker| !marker.is_valid()) {
            return None;
        }
        Some(link)
    }

    /// Makes the next link valid only for the repository that is currently at `root`. Outside git, it has no restriction.
    pub fn bind_repository(&self, root: &Path) -> Result<()> {
        self.remove_link_if_replaced();
        files::create_private_directory(&self.directory)?;
        match get_marker_path(root) {
            Some(path) => self.write_json(REPOSITORY_MARKER_FILE, &RepositoryMarker::create_marker(path)?),
            None => self.unbind_repository(root),
        }
    }

    /// Removes the marker file of the workspace at `root`, and the replica's reference to it.
    pub fn unbind_repository(&self, root: &Path) -> Result<()> {
        if let Some(path) = get_marker_path(root) {
            ignore_not_found(fs::remove_file(path))?;
        }
        Ok(ignore_not_found(fs::remove_file(self.directory.join(REPOSITORY_MARKER_FILE)))?)
    }

    /// Returns whether there is no valid link, although the current or an earlier repository at `root` had one.
    pub fn is_link_invalidated(&self, root: &Path) -> bool {
        self.read_valid_link().is_none()
            && (self.read_repository_marker().is_some() || get_marker_path(root).is_some_and(|path| path.exists()))
    }

    /// Removes the link if a different repository has replaced the linked one, so that it does not receive the team's
    /// items. A failure is logged.
    pub fn remove_link_if_replaced(&self) {
        if self.read_stored_link().is_some()
            && self.read_repository_marker().is_some_and(|marker| marker.is_replaced())
            && let Err(error) = self.set_link(None)
        {
            tracing::warn!("cannot remove the link of a replaced repository: {error:#}");
        }
    }

    /// Stores `link` and clears the sync error, or removes the link if `link` is `None`. Data that was synchronized with
    /// a different team workspace is deleted.
    pub fn set_link(&self, link: Option<&TeamLink>) -> Result<()> {
        files::create_private_directory(&self.directory)?;
        let _lock = self.acquire_lock()?;
        if self.read_stored_link().as_ref().map(TeamLink::get_target) != link.map(TeamLink::get_target) {
            ignore_not_found(fs::remove_file(self.directory.join(LINK_FILE)))?;
            self.clear_synced_data()?;
        }
        let Some(link) = link else { return Ok(()) };
        let state = SyncState { last_error: None, is_access_revoked: false, ..self.read_sync_state() };
        self.write_json(SYNC_STATE_FILE, &state)?;
        self.write_json(LINK_FILE, link)
    }

    /// Returns the sync state, or the default if its file is missing or corrupt. The cursor is `None` if the item
    /// directory is missing.
    pub fn read_sync_state(&self) -> SyncState {
        let mut state: SyncState = read_json(&self.directory.join(SYNC_STATE_FILE)).unwrap_or_default();
        if state.cursor.is_some() && !self.get_item_directory().is_dir() {
            state.cursor = None;
        }
        state
    }

    /// Resets the cursor, which forces a full sync, if an item file was edited, deleted or lost in a power failure.
    pub fn check_files(&self) -> Result<()> {
        let _lock = self.acquire_lock()?;
        let state = self.read_sync_state();
        if state.cursor.is_some() && state.fingerprint != self.get_item_files().compute_fingerprint() {
            self.write_json(SYNC_STATE_FILE, &SyncState { cursor: None, ..state })?;
        }
        Ok(())
    }

    /// Applies `page`, the response to a pull from `request_cursor`.
    ///
    /// Returns false without applying it if another process has since changed the link or the cursor, or recorded that
    /// access is revoked.
    pub(crate) fn apply_page(
        &self,
        link: &TeamLink,
        request_cursor: Option<SyncCursor>,
        page: &SyncPage,
    ) -> Result<bool> {
        let _lock = self.acquire_lock()?;
        let mut state = self.read_sync_state();
        if self.read_valid_link().as_ref() != Some(link) || state.cursor != request_cursor || state.is_access_revoked {
            return Ok(false);
        }
        let item_files = self.get_item_files();
        if page.restarted {
            state.unconfirmed_ids = self.list_item_ids();
            state.fingerprint = item_files.compute_fingerprint();
        }
        files::create_private_directory(&item_files.item_directory)?;
        for ItemFile { id, kind, text } in &page.files {
            state.fingerprint ^= item_files.update_item(id, text.as_deref().map(|text| (*kind, text)))?;
            state.unconfirmed_ids.remove(id);
        }
        if !page.more {
            for id in std::mem::take(&mut state.unconfirmed_ids) {
                state.fingerprint ^= item_files.update_item(&id, None)?;
            }
            state.synced_at = Some(get_unix_time_ms());
        }
        self.write_json(SYNC_STATE_FILE, &SyncState { cursor: page.cursor, last_error: None, ..state })?;
        Ok(true)
    }

    /// Records `message` as the last sync error, unless `link` is no longer current. If `is_access_revoked`, the team's
    /// items and the outbox are also deleted.
    pub(crate) fn record_sync_error(&self, link: &TeamLink, message: &str, is_access_revoked: bool) -> Result<()> {
        let _lock = self.acquire_lock()?;
        if self.read_valid_link().as_ref() != Some(link)
            || self.read_sync_state().last_error.as_deref() == Some(message)
        {
            return Ok(());
        }
        if is_access_revoked {
            self.clear_synced_data()?;
        }
        let mut state = self.read_sync_state();
        state.last_error = Some(message.into());
        state.is_access_revoked |= is_access_revoked;
        self.write_json(SYNC_STATE_FILE, &state)
    }

    /// Lists the ids of the replicated items.
    pub fn list_item_ids(&self) -> BTreeSet<String> {
        self.get_item_files().list_items().map(|(id, _)| id).collect()
    }

    /// Reads the replicated item `id`. Returns `None` if its file is missing or unreadable.
    pub fn read_item(&self, id: &str) -> Option<StoredItem> {
        self.get_item_files().read_item(id)
    }

    /// Stores the `text` of a write that the server did not apply, and returns the path of the file.
    pub(crate) fn store_unsent_text(&self, text: &str) -> io::Result<PathBuf> {
        let name = format!("{}.md", ContentHash::from_bytes(text.as_bytes()));
        let file = self.directory.join(UNSENT_DIRECTORY).join(name);
        files::write_atomically(&file, text.as_bytes())?;
        Ok(file)
    }

    /// Adds a redacted copy of `activity`, whose number in the local log is `number`, to the outbox, without an fsync.
    /// Only the newest 10,000 entries are retained.
    ///
    /// Does nothing if the workspace is not linked, access is revoked, or a personal rule caused the entry.
    pub fn enqueue_activity(&self, number: i64, activity: &Activity) -> Result<()> {
        let is_personal = activity.rule.as_ref().is_some_and(|rule| rule.starts_with(Layer::Personal.get_id_prefix()));
        if is_personal || self.read_valid_link().is_none() || self.read_sync_state().is_access_revoked {
            return Ok(());
        }
        let mut redacted = Activity { number, ..activity.clone() };
        if activity.kind == ActivityKind::Denial {
            // A denial can quote the denied code or command, which must not leave this machine.
            redacted.summary = "A call was stopped".into();
            redacted.details.clear();
        }
        let file = self.directory.join(OUTBOX_DIRECTORY).join(format!("{:015}-{number:010}.json", activity.at));
        write_read_only_file(&self.directory, &file, &serde_json::to_vec(&redacted)?)?;
        self.enforce_outbox_limit();
        Ok(())
    }

    /// Removes the oldest files in excess of [`MAX_OUTBOX_ENTRIES`].
    fn enforce_outbox_limit(&self) {
        let files = self.list_queued_files();
        for file in files.iter().take(files.len().saturating_sub(MAX_OUTBOX_ENTRIES)) {
            // Another process may have sent or removed the file since it was listed.
            _ = fs::remove_file(file);
        }
    }

    /// Lists the files in the outbox, oldest first. The sender removes each file after sending it.
    pub fn list_queued_files(&self) -> BTreeSet<PathBuf> {
        list_directory_paths(&self.directory.join(OUTBOX_DIRECTORY)).collect()
    }

    fn get_item_files(&self) -> ItemFiles<'_> {
        ItemFiles::new(&self.directory)
    }

    fn read_stored_link(&self) -> Option<TeamLink> {
        read_json(&self.directory.join(LINK_FILE))
    }

    fn read_repository_marker(&self) -> Option<RepositoryMarker> {
        read_json(&self.directory.join(REPOSITORY_MARKER_FILE))
    }

    fn clear_synced_data(&self) -> io::Result<()> {
        ignore_not_found(fs::remove_file(self.directory.join(SYNC_STATE_FILE)))?;
        ignore_not_found(fs::remove_dir_all(self.get_item_directory()))?;
        ignore_not_found(fs::remove_dir_all(self.directory.join(OUTBOX_DIRECTORY)))
    }

    fn acquire_lock(&self) -> Result<File> {
        files::acquire_file_lock(&self.directory.join("lock"), REPLICA_LOCK_TIMEOUT)
            .with_context(|| format!("cannot lock {}", self.directory.display()))
    }

    fn write_json(&self, file_name: &str, value: &impl Serialize) -> Result<()> {
        let file = self.directory.join(file_name);
        files::write_atomically(&file, &serde_json::to_vec(value)?)
            .with_context(|| format!("cannot write {}", file.display()))
    }
}
