//! Gives a query a snapshot, and refreshes the external rule files that it depends on.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

use pathrule_engine::query::{RefreshScope, SnapshotProvider};
use pathrule_engine::snapshot::Snapshot;
use pathrule_shared::WorkspacePath;

use super::loaded_workspace::LoadedWorkspace;

/// A provider for a workspace whose native items are current.
pub struct RefreshingSnapshotProvider {
    workspace: Arc<LoadedWorkspace>,
    /// The workspace's generation after the last refresh.
    last_generation: Cell<u64>,
}

impl RefreshingSnapshotProvider {
    pub fn new(workspace: Arc<LoadedWorkspace>) -> Self {
        Self { workspace, last_generation: Cell::default() }
    }
}

impl SnapshotProvider for RefreshingSnapshotProvider {
    fn get_snapshot(&self) -> Box<dyn Deref<Target = Snapshot> + '_> {
        Box::new(self.workspace.read_snapshot())
    }

    fn refresh_snapshot(&self, scope: RefreshScope) -> bool {
        let workspace = &self.workspace;
        match scope {
            RefreshScope::Ancestors(paths) => workspace.refresh_ancestors(&paths),
            RefreshScope::AncestorsThenAll(paths) => {
                if workspace.is_fully_scanned() {
                    workspace.start_background_scan();
                } else {
                    workspace.scan_external_rules(&WorkspacePath::new_root());
                }
                workspace.refresh_ancestors(&paths);
            }
            RefreshScope::Subtree(directory) => workspace.scan_external_rules(&directory),
        }
        let generation = workspace.get_generation();
        self.last_generation.replace(generation) != generation
    }
}
