//! Executes queries for commands and servers: in the supervisor if it is running, otherwise in this process.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use pathrule_engine::query::{Query, QueryExecutor};
use pathrule_engine::snapshot::Snapshot;
use pathrule_service::api::WorkspaceService;
use pathrule_service::local::{HistoryDatabase, LocalService};
use pathrule_shared::ipc::{self, IpcRequest};
use pathrule_shared::{StateDirectory, socket};
use pathrule_sync::client::{self, TeamLinkedService};

use crate::state::QueryRequest;
use crate::workspaces::{ProcessLifetime, WorkspaceCache};

/// Allows the supervisor to load a large workspace, which this process could do no faster.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);

/// The entry point through which a command or a local server reads and writes workspaces.
pub struct SupervisorClient {
    state_directory: StateDirectory,
    lifetime: ProcessLifetime,
    local_cache: OnceLock<WorkspaceCache>,
    history_database: Arc<HistoryDatabase>,
}

impl SupervisorClient {
    /// Creates a client for a command that exits after its queries.
    pub fn for_command(state_directory: StateDirectory) -> Self {
        Self::new(state_directory, ProcessLifetime::SingleRequest)
    }

    /// Creates a client for a long-running process. Without a supervisor, it caches snapshots and syncs replicas itself.
    pub fn for_server(state_directory: StateDirectory) -> Self {
        client::start_background_sync(&state_directory);
        Self::new(state_directory, ProcessLifetime::LongRunning)
    }

    fn new(state_directory: StateDirectory, lifetime: ProcessLifetime) -> Self {
        Self {
            history_database: Arc::new(HistoryDatabase::new(state_directory.clone())),
            state_directory,
            lifetime,
            local_cache: OnceLock::new(),
        }
    }

    /// Creates the service for the workspace at `root`. It is cheap enough to call for each request.
    pub fn create_workspace_service(self: &Arc<Self>, root: &Path) -> Arc<dyn WorkspaceService> {
        let query_executor = Arc::new(WorkspaceQueryExecutor { client: self.clone(), root: root.into() });
        let local_service = LocalService::new(root, self.history_database.clone(), query_executor);
        Arc::new(TeamLinkedService { local_service, state_directory: self.state_directory.clone(), root: root.into() })
    }

    /// Returns the user's state directory.
    pub fn get_state_directory(&self) -> &StateDirectory {
        &self.state_directory
    }

    /// Executes `query` on the current files of the workspace at `root`.
    pub fn execute_query<Q: Query>(&self, root: &Path, query: Q) -> Result<Q::Output> {
        let query_executor: &dyn QueryExecutor = &WorkspaceQueryExecutor { client: self, root: root.into() };
        query_executor.execute_query(query)
    }

    /// Loads the workspace at `root` in this process, and calls `operation` with its snapshot.
    pub fn with_snapshot<T>(&self, root: &Path, operation: impl FnOnce(&Snapshot) -> T) -> Result<T> {
        Ok(operation(&self.get_local_cache().get_refreshed_workspace(root)?.read_snapshot()))
    }

    fn get_local_cache(&self) -> &WorkspaceCache {
        if self.lifetime == ProcessLifetime::LongRunning {
            client::start_background_sync(&self.state_directory);
        }
        self.local_cache.get_or_init(|| WorkspaceCache::new(Some(self.state_directory.clone()), self.lifetime))
    }

    fn query_supervisor(&self, root: &Path, name: &str, json: &str) -> Option<Vec<u8>> {
        let query = serde_json::from_str(json).ok()?;
        let request = serde_json::to_vec(&QueryRequest { root: root.into(), name, query }).ok()?;
        let reply =
            socket::send_request(&self.state_directory, &IpcRequest::Query(&request).encode_frame(), QUERY_TIMEOUT)
                .ok()?;
        ipc::split_fields(&reply)?.first().map(|output| output.to_vec())
    }
}

/// Executes the queries of the workspace at `root` through an owned or borrowed `client`.
struct WorkspaceQueryExecutor<Client> {
    client: Client,
    root: PathBuf,
}

impl<Client: Deref<Target = SupervisorClient> + Send + Sync> QueryExecutor for WorkspaceQueryExecutor<Client> {
    fn execute_json_query(&self, name: &str, json: &str) -> Result<Vec<u8>> {
        match self.client.query_supervisor(&self.root, name, json) {
            Some(output) => Ok(output),
            None => self.client.get_local_cache().execute_json_query(&self.root, name, json),
        }
    }

    fn execute_json_query_if_cached(&self, name: &str, json: &str) -> Option<Vec<u8>> {
        match self.client.lifetime {
            ProcessLifetime::LongRunning => self.execute_json_query(name, json).ok(),
            ProcessLifetime::SingleRequest => self.client.query_supervisor(&self.root, name, json),
        }
    }
}

impl Drop for SupervisorClient {
    fn drop(&mut self) {
        if self.lifetime == ProcessLifetime::SingleRequest {
            // Process exit frees a large snapshot faster than dropping it.
            std::mem::forget(self.local_cache.take());
        }
    }
}
