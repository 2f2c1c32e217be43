//! The state that handles hooks and queries, both in the supervisor and in a fallback process.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use pathrule_service::local::HistoryDatabase;
use pathrule_shared::state_directory::RUN_DIRECTORY;
use pathrule_shared::{StateDirectory, files};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::agents::AgentCache;
use crate::observer::Observer;
use crate::sessions::SessionDatabase;
use crate::workspaces::{ProcessLifetime, WorkspaceCache};

const FALLBACK_LOCK_TIMEOUT: Duration = Duration::from_millis(150);

/// The caches and database connections of one process.
pub struct DaemonState {
    pub workspaces: WorkspaceCache,
    pub agents: AgentCache,
    pub session_database: SessionDatabase,
    pub observer: Observer,
    pub history_database: Option<HistoryDatabase>,
    pub state_directory: Option<StateDirectory>,
    /// Set once this process listens on the socket.
    pub is_supervisor: bool,
}

/// A query as it is sent over the socket.
#[derive(Serialize, Deserialize)]
pub struct QueryRequest<'a> {
    pub root: PathBuf,
    pub name: &'a str,
    #[serde(borrow)]
    pub query: &'a RawValue,
}

impl DaemonState {
    /// Creates the state. Without a `state_directory`, nothing is stored.
    pub fn new(state_directory: Option<StateDirectory>, lifetime: ProcessLifetime) -> Self {
        Self {
            workspaces: WorkspaceCache::new(state_directory.clone(), lifetime),
            agents: AgentCache::default(),
            session_database: SessionDatabase::new(state_directory.clone()),
            observer: Observer::new(state_directory.clone()),
            history_database: state_directory.clone().map(HistoryDatabase::new),
            state_directory,
            is_supervisor: false,
        }
    }

    /// Acquires `run/one-shot.lock`, so that concurrent fallback processes do not deliver an item twice. Returns `None`
    /// in the supervisor, on an I/O error, or after [`FALLBACK_LOCK_TIMEOUT`].
    pub fn acquire_fallback_lock(&self) -> Option<File> {
        if self.is_supervisor {
            return None;
        }
        let directory = self.state_directory.as_ref()?.create_private_directory(RUN_DIRECTORY).ok()?;
        files::acquire_file_lock(&directory.join("one-shot.lock"), FALLBACK_LOCK_TIMEOUT).ok()
    }

    /// Executes the [`QueryRequest`] in `json`, and returns its output as JSON.
    pub fn handle_query(&self, json: &[u8]) -> Result<Vec<u8>> {
        let QueryRequest { root, name, query } = serde_json::from_slice(json)?;
        self.workspaces.execute_json_query(&root, name, query.get())
    }
}
