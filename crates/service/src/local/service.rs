//! The implementation of [`WorkspaceService`] on local files.

use std::path::Path;
use std::sync::Arc;

use pathrule_engine::query::QueryExecutor;

use super::history_database::HistoryDatabase;
use super::item_paths::ItemDirectories;
use super::storage::{LocalStorage, LookupResult};
use super::transaction::LocalTransaction;
use crate::api::WorkspaceService;
use crate::types::{
    Activity, ActivityFilter, Author, Change, Result, Revision, RevisionFilter, RevisionView, ServiceError, StoredItem,
    WriteResult,
};
use crate::write;

/// Reads and writes the repository items and personal items of one workspace.
pub struct LocalService {
    storage: LocalStorage,
}

impl LocalService {
    /// Creates the service for the workspace at `root`. It does not load the workspace or open `history_database`.
    pub fn new(root: &Path, history_database: Arc<HistoryDatabase>, query_executor: Arc<dyn QueryExecutor>) -> Self {
        let item_directories = ItemDirectories::new(root, history_database.get_state_directory());
        Self { storage: LocalStorage { root: root.into(), item_directories, history_database, query_executor } }
    }
}

impl QueryExecutor for LocalService {
    fn execute_json_query(&self, name: &str, json: &str) -> anyhow::Result<Vec<u8>> {
        self.storage.query_executor.execute_json_query(name, json)
    }
}

impl WorkspaceService for LocalService {
    fn read_item(&self, id: &str) -> Result<StoredItem> {
        if let Some(location) = self.storage.item_directories.find_location(id) {
            return location.read_item();
        }
        match self.storage.find_in_snapshot(id)? {
            LookupResult::Found(stored_item) => Ok(*stored_item),
            LookupResult::NotFound { closest_id } => Err(ServiceError::item_not_found(id, closest_id.as_deref())),
        }
    }

    fn apply_change(&self, change: Change, author: &Author) -> Result<WriteResult> {
        let mut transaction = LocalTransaction::begin_write(&self.storage)?;
        // Only these changes require an existing item, so only they justify the cost of loading the snapshot.
        transaction.should_search_snapshot = matches!(change, Change::Update { .. } | Change::Delete { .. });
        write::apply_change(&mut transaction, change, author)
    }

    fn list_revisions(&self, filter: &RevisionFilter) -> Result<Vec<Revision>> {
        let LocalStorage { item_directories, history_database, .. } = &self.storage;
        if !history_database.list_unfinished_revisions()?.is_empty() {
            // Starting a transaction waits for a running write, and recovers an interrupted one.
            LocalTransaction::begin_write(&self.storage)?;
        }
        // A deleted item whose file exists again, for example after a git checkout, is not in the trash.
        let is_listed = |revision: &Revision| {
            filter.view != RevisionView::Trash || item_directories.find_location(&revision.id).is_none()
        };
        Ok(history_database.list_revisions(&item_directories.get_database_keys(), filter, is_listed)?)
    }

    fn log_activity(&self, activity: &Activity) -> Result<i64> {
        Ok(self.storage.history_database.log_activity(&self.storage.root, activity)?)
    }

    fn list_activity(&self, filter: &ActivityFilter) -> Result<Vec<Activity>> {
        Ok(self.storage.history_database.list_activity(&self.storage.root, filter)?)
    }
}
