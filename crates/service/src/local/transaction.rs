//! One write transaction on local files.
//!
//! The revision is recorded before the file changes and marked finished afterwards, so that the next writer can recover
//! from a process that was killed in between.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use pathrule_engine::query::{FindByTitleQuery, IdExistsQuery, ItemCountQuery};
use pathrule_format::text::fold_case;
use pathrule_shared::layer::{Layer, PERSONAL_DIRECTORY};
use pathrule_shared::{Kind, WithHint, WorkspacePath, files, limits};
use pathrule_workspace::database::DATA_DIRECTORY;

use super::assets::{self, Asset};
use super::item_paths::{ItemLocation, list_directory_entries};
use super::storage::{LocalStorage, LookupResult};
use crate::types::{Result, Revision, RevisionStatus, ServiceError, StoredItem};
use crate::write::ItemStore;

const WRITE_LOCK_TIMEOUT: Duration = Duration::from_secs(20);

/// An [`ItemStore`] that holds the user's write lock until it is dropped.
pub(super) struct LocalTransaction<'a> {
    storage: &'a LocalStorage,
    /// Whether `get_item` falls back to the snapshot for an item that is not at its canonical path.
    pub should_search_snapshot: bool,
    /// The result of the last such fallback.
    lookup_result: Option<LookupResult>,
    /// The cached result of `ItemDirectories::list_used_names`. Set only if `is_id_in_use` could not use a snapshot.
    used_names: Option<Vec<String>>,
    _lock: File,
}

impl<'a> LocalTransaction<'a> {
    /// Acquires the write lock, waiting up to [`WRITE_LOCK_TIMEOUT`], and recovers every interrupted write.
    pub fn begin_write(storage: &'a LocalStorage) -> Result<Self> {
        let state_directory = storage.history_database.get_state_directory();
        // One lock covers all workspaces, because they share personal items.
        let lock = state_directory
            .create_private_directory(DATA_DIRECTORY)
            .and_then(|directory| files::acquire_file_lock(&directory.join("write.lock"), WRITE_LOCK_TIMEOUT))
            .with_context(|| format!("cannot record the change in {}", state_directory.get_root().display()))
            .with_hint("set PATHRULE_HOME to a writable directory")?;
        let transaction =
            Self { storage, should_search_snapshot: false, lookup_result: None, used_names: None, _lock: lock };
        for (revision, file) in storage.history_database.list_unfinished_revisions()? {
            transaction.recover_interrupted_write(&revision, &file)?;
        }
        Ok(transaction)
    }

    /// Completes the interrupted write of `revision` to `file`, or removes `revision` if `file` was not modified.
    fn recover_interrupted_write(&self, revision: &Revision, file: &Path) -> anyhow::Result<()> {
        let history_database = &self.storage.history_database;
        remove_temporary_files(files::resolve_path(file).parent().unwrap_or(file));
        if fs::read_to_string(file).ok() == revision.before {
            // The empty directory of a skill that was never written would otherwise reserve its id.
            assets::remove_assets(file, &[]);
            return history_database.remove_revision(revision.number);
        }
        if revision.after.is_none() && revision.kind == Kind::Skill && !file.exists() {
            assets::remove_assets(file, &history_database.list_assets(revision.number)?);
        }
        history_database.mark_revision_finished(revision.number)
    }

    /// Returns the location to which `revision` is written and, if it restores an item, the number of the revision that
    /// deleted the item. `layer` is set only for a new item.
    fn resolve_location(&self, revision: &Revision, layer: Option<Layer>) -> Result<(ItemLocation, Option<i64>)> {
        let LocalStorage { item_directories, history_database, .. } = self.storage;
        let Revision { id, kind, .. } = revision;
        if layer == Some(Layer::Team) {
            return Err(ServiceError::invalid_arguments("this workspace is not linked to a team; see `pathrule link`"));
        }
        let mut deletion_number = None;
        let location = if let Some(layer) = layer {
            item_directories.build_location(layer, *kind, id)
        } else if revision.before.is_some() {
            self.find_existing_location(id)
        } else if let Some((deletion, directory_key)) =
            history_database.find_revision(&item_directories.get_database_keys(), id, None)?
        {
            deletion_number = Some(deletion.number);
            let layer = item_directories.find_layer(&directory_key);
            layer.and_then(|layer| item_directories.build_location(layer, *kind, id))
        } else {
            None
        };
        let location = location.ok_or_else(|| ServiceError::item_not_found(id, None))?;
        location.check_writable()?;
        if revision.before.is_none() && location.file.symlink_metadata().is_ok() {
            return Err(ServiceError::invalid_arguments(format!(
                "cannot create item `{id}`: {} already exists; move or delete that file",
                location.to_display_path()
            )));
        }
        Ok((location, deletion_number))
    }

    /// Returns the canonical location of the item `id` if that file exists, or else the one found in the snapshot.
    fn find_existing_location(&self, id: &str) -> Option<ItemLocation> {
        let item_directories = &self.storage.item_directories;
        if let Some(location) = item_directories.find_location(id) {
            return Some(location);
        }
        let Some(LookupResult::Found(stored_item)) = &self.lookup_result else { return None };
        item_directories.locate_snapshot_item(&stored_item.item)
    }

    /// Fails if the workspace is at its item limit, where a new item would exclude another from the snapshot.
    fn check_item_capacity(&self) -> Result<()> {
        let item_count = match &self.used_names {
            Some(used_names) => Some(used_names.len()),
            None => self.storage.query_executor.execute_query_if_cached(ItemCountQuery),
        };
        if item_count.is_some_and(|item_count| item_count >= limits::MAX_WORKSPACE_ITEMS) {
            return Err(ServiceError::invalid_arguments(format!(
                "the workspace is at its limit of {} items; remove some, or split it",
                limits::MAX_WORKSPACE_ITEMS
            )));
        }
        Ok(())
    }

    /// Writes `text` and `assets` to `location`, or removes the item and its `assets` if `text` is `None`.
    fn apply_file_change(&self, location: &ItemLocation, text: Option<&str>, assets: &[Asset]) -> io::Result<()> {
        let state_directory = self.storage.history_database.get_state_directory();
        if location.item_directory.starts_with(state_directory.get_root().join(PERSONAL_DIRECTORY)) {
            state_directory.create_private_directory(PERSONAL_DIRECTORY)?;
        }
        if let Some(text) = text {
            return assets::write_item_with_assets(&location.file, text, assets);
        }
        // SKILL.md is removed first, so that a skill is never loaded without its assets.
        fs::remove_file(&location.file)?;
        if location.kind == Kind::Skill {
            assets::remove_assets(&location.file, assets);
        }
        Ok(())
    }
}

impl ItemStore for LocalTransaction<'_> {
    fn get_item(&mut self, id: &str) -> Result<Option<StoredItem>> {
        if let Some(location) = self.storage.item_directories.find_location(id) {
            return location.read_item().map(Some);
        }
        if !self.should_search_snapshot {
            return Ok(None);
        }
        match self.lookup_result.insert(self.storage.find_in_snapshot(id)?) {
            LookupResult::Found(stored_item) => Ok(Some(StoredItem::clone(stored_item))),
            LookupResult::NotFound { .. } => Ok(None),
        }
    }

    fn find_closest_id(&mut self, id: &str) -> Result<Option<String>> {
        let lookup_result = match self.lookup_result.take() {
            Some(lookup_result) => lookup_result,
            None => self.storage.find_in_snapshot(id)?,
        };
        match lookup_result {
            LookupResult::Found(_) => Ok(None),
            LookupResult::NotFound { closest_id } => Ok(closest_id),
        }
    }

    fn is_id_in_use(&mut self, layer: Layer, id: &str) -> Result<bool> {
        let item_directories = &self.storage.item_directories;
        // The file system is checked first, because the snapshot omits invalid files.
        if item_directories.find_location(id).is_some() {
            return Ok(true);
        }
        // The snapshot also omits the personal items of other repositories, so it is used only for the repository layer.
        if layer == Layer::Repo
            && let Some(exists) = self.storage.query_executor.execute_query_if_cached(IdExistsQuery { id: id.into() })
        {
            return Ok(exists);
        }
        let name = fold_case(id.strip_prefix(layer.get_id_prefix()).unwrap_or(id));
        Ok(self.used_names.get_or_insert_with(|| item_directories.list_used_names(layer)).contains(&name))
    }

    /// Returns no ids without a cached snapshot. A duplicate is then detected only by the id derived from its title.
    fn find_ids_by_title(&mut self, kind: Kind, node: &WorkspacePath, title: &str) -> Result<Vec<String>> {
        let query = FindByTitleQuery { kind, node: node.clone(), title: title.into() };
        Ok(self.storage.query_executor.execute_query_if_cached(query).unwrap_or_default())
    }

    fn find_revision(&mut self, id: &str, number: Option<i64>) -> Result<Option<Revision>> {
        let directory_keys = self.storage.item_directories.get_database_keys();
        Ok(self.storage.history_database.find_revision(&directory_keys, id, number)?.map(|(revision, _)| revision))
    }

    fn commit_revision(&mut self, revision: &Revision, layer: Option<Layer>) -> Result<(i64, String)> {
        let history_database = &self.storage.history_database;
        let (location, deletion_number) = self.resolve_location(revision, layer)?;
        let display_path = location.to_display_path();
        if !revision.status.is_applied() {
            return Ok((history_database.record_revision(revision, &location, &[])?, display_path));
        }
        if revision.before.is_none() {
            self.check_item_capacity()?;
        }
        let removed_assets = if revision.after.is_none() { assets::collect_assets(&location)? } else { Vec::new() };
        let restored_assets = deletion_number.map(|number| history_database.list_assets(number)).transpose()?;
        let number = history_database.record_revision(revision, &location, &removed_assets)?;
        let assets = restored_assets.unwrap_or(removed_assets);
        if let Err(error) = self.apply_file_change(&location, revision.after.as_deref(), &assets) {
            history_database.remove_revision(number)?;
            return Err(anyhow::Error::new(error).context(format!("cannot change {display_path}")).into());
        }
        // The change is applied. If this update fails, the next writer's recovery repeats it.
        _ = history_database.mark_revision_finished(number);
        Ok((number, display_path))
    }

    fn get_source_root(&self, id: &str, layer: Option<Layer>) -> Option<&Path> {
        let LocalStorage { root, item_directories, .. } = self.storage;
        let layer = layer.or_else(|| {
            item_directories.find_layer(&item_directories.find_location(id)?.item_directory.to_string_lossy())
        });
        // A global item applies to every repository, so it has no source files in this one.
        if layer == Some(Layer::Global) { None } else { Some(root) }
    }

    fn set_revision_status(&mut self, number: i64, status: RevisionStatus) -> Result<()> {
        Ok(self.storage.history_database.set_revision_status(number, status)?)
    }
}

/// Removes the temporary files that interrupted atomic writes left in `directory`. Errors are ignored.
fn remove_temporary_files(directory: &Path) {
    for entry in list_directory_entries(directory) {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with(files::TEMPORARY_FILE_PREFIX)) {
            _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovery_removes_only_pathrule_temporary_files() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let pathrule_file = temporary_directory.path().join(format!("{}a1B2c3", files::TEMPORARY_FILE_PREFIX));
        let unrelated_file = temporary_directory.path().join(".tmpa1B2c3");
        fs::write(&pathrule_file, "").unwrap();
        fs::write(&unrelated_file, "").unwrap();

        remove_temporary_files(temporary_directory.path());

        assert!(!pathrule_file.exists());
        assert!(unrelated_file.exists());
    }
}
