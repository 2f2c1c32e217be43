//! The data sources of one local workspace, shared by the service and its write transactions.

use std::path::PathBuf;
use std::sync::Arc;

use pathrule_engine::query::{LookupQuery, QueryExecutor};

use super::history_database::HistoryDatabase;
use super::item_paths::ItemDirectories;
use crate::types::{Result, StoredItem};

/// The result of looking up an id in the snapshot.
pub(super) enum LookupResult {
    Found(Box<StoredItem>),
    NotFound { closest_id: Option<String> },
}

/// The item directories, history database and snapshot of the workspace at `root`.
pub(super) struct LocalStorage {
    pub root: PathBuf,
    pub item_directories: ItemDirectories,
    pub history_database: Arc<HistoryDatabase>,
    pub query_executor: Arc<dyn QueryExecutor>,
}

impl LocalStorage {
    /// Looks up `id` in the snapshot. This finds items whose path cannot be derived from their id: external rule
    /// files, and item files with non-canonical case such as `Rules/a.MD`.
    pub fn find_in_snapshot(&self, id: &str) -> Result<LookupResult> {
        let item = match self.query_executor.execute_query(LookupQuery { id: id.into() })? {
            Ok(item) => item,
            Err(closest_id) => return Ok(LookupResult::NotFound { closest_id }),
        };
        let stored_item = match self.item_directories.locate_snapshot_item(&item) {
            Some(location) => location.read_item()?,
            None => StoredItem { item, text: None, diagnostics: Vec::new() },
        };
        Ok(LookupResult::Found(Box::new(stored_item)))
    }
}
