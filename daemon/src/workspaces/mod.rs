//! The cache of loaded workspaces. Each is refreshed before it is read.

mod loaded_workspace;
mod provider;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use pathrule_engine::load::SnapshotLoader;
use pathrule_engine::query;
use pathrule_shared::layer::Layer;
use pathrule_shared::{StateDirectory, WorkspacePath};
use pathrule_sync::replica::Replica;
use pathrule_workspace::state_directory::get_personal_directories;

pub use self::loaded_workspace::LoadedWorkspace;
use self::provider::RefreshingSnapshotProvider;
use crate::watcher::Watcher;

const MAX_WORKSPACES: u64 = 64;
const WORKSPACE_IDLE_TTL: Duration = Duration::from_secs(2 * 60 * 60);

/// Whether a process handles one request or many.
#[derive(Clone, Copy, PartialEq)]
pub enum ProcessLifetime {
    /// No watcher is started, since it would cost more than it saves.
    SingleRequest,
    LongRunning,
}

/// The loaded workspaces, by root.
pub struct WorkspaceCache {
    state_directory: Option<StateDirectory>,
    watcher: Option<Arc<Watcher>>,
    entries: Cache<PathBuf, Arc<LoadedWorkspace>>,
}

impl WorkspaceCache {
    pub fn new(state_directory: Option<StateDirectory>, lifetime: ProcessLifetime) -> Self {
        let watcher = match lifetime {
            ProcessLifetime::LongRunning => state_directory.as_ref().and_then(Watcher::start_if_supported),
            ProcessLifetime::SingleRequest => None,
        };
        let builder = Cache::builder().max_capacity(MAX_WORKSPACES).time_to_idle(WORKSPACE_IDLE_TTL);
        Self { state_directory, watcher, entries: builder.eviction_policy(EvictionPolicy::lru()).build() }
    }

    /// Returns the workspace at `root`, including every change made before this call.
    pub fn get_refreshed_workspace(&self, root: &Path) -> Result<Arc<LoadedWorkspace>> {
        let workspace = self.get_refreshed_for_paths(root, [])?;
        workspace.scan_external_rules(&WorkspacePath::new_root());
        Ok(workspace)
    }

    /// Like [`Self::get_refreshed_workspace`], but refreshes external rule files only at `paths` and their ancestors.
    pub fn get_refreshed_for_paths<'a>(
        &self,
        root: &Path,
        paths: impl IntoIterator<Item = &'a WorkspacePath>,
    ) -> Result<Arc<LoadedWorkspace>> {
        let workspace = self.entries.get_with_by_ref(root, || {
            tracing::info!(root = %root.display(), "loading a workspace");
            let loader = SnapshotLoader::new(root, self.list_private_directories(root));
            Arc::new(LoadedWorkspace::new(root, loader, self.watcher.as_ref().map(Watcher::create_subscription)))
        });
        workspace
            .refresh_snapshot(paths)
            .with_context(|| format!("cannot read the workspace in {}", root.display()))?;
        Ok(workspace)
    }

    /// Executes the query `name` with the arguments in `json`, refreshing only the directories that it depends on.
    pub fn execute_json_query(&self, root: &Path, name: &str, json: &str) -> Result<Vec<u8>> {
        query::dispatch_query(name, json, &RefreshingSnapshotProvider::new(self.get_refreshed_for_paths(root, [])?))
    }

    /// Returns the personal and team item directories of the workspace at `root`.
    fn list_private_directories(&self, root: &Path) -> Vec<(PathBuf, Layer)> {
        let Some(state_directory) = &self.state_directory else { return Vec::new() };
        let [personal, global] = get_personal_directories(root, state_directory);
        let replica = Replica::from_workspace(root, state_directory);
        replica.remove_link_if_replaced();
        vec![(personal, Layer::Personal), (global, Layer::Global), (replica.get_item_directory(), Layer::Team)]
    }

    pub fn iter_workspaces(&self) -> impl Iterator<Item = Arc<LoadedWorkspace>> {
        self.entries.iter().map(|(_, workspace)| workspace)
    }

    /// Removes every workspace. Called after a panic, which may have left a snapshot partly updated.
    pub fn invalidate_all(&self) {
        self.entries.invalidate_all();
    }

    pub fn evict_idle_workspaces(&self) {
        self.entries.run_pending_tasks();
    }
}
