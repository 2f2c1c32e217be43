//! One workspace in memory: its snapshot, and the loader that updates it.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard, RecursiveRwLock, RecursiveRwLockReadGuard};
use pathrule_engine::load::tree_scan::RuleDirectoryScanner;
use pathrule_engine::load::{DirectoryWatcher, FileSystemChanges, NoopWatcher, SnapshotLoader};
use pathrule_engine::snapshot::Snapshot;
use pathrule_engine::snapshot::update::SnapshotUpdate;
use pathrule_search::embedding::{EmbeddingIndex, EmbeddingModel};
use pathrule_shared::WorkspacePath;

use crate::watcher::Subscription;

const MIN_SCAN_INTERVAL: Duration = Duration::from_secs(2);
/// The interval after a scan as a multiple of its duration, which limits background scans to 1% of the time.
const SCAN_INTERVAL_MULTIPLIER: u32 = 100;
/// A scan releases the loader lock after this many directories, so that hooks can acquire it.
const DIRECTORY_BATCH_SIZE: usize = 16;

/// A snapshot that several threads read and refresh.
pub struct LoadedWorkspace {
    loader_state: Mutex<LoaderState>,
    snapshot: RecursiveRwLock<Snapshot>,
    generation: AtomicU64,
    directory_scanner: Mutex<RuleDirectoryScanner>,
    is_fully_scanned: AtomicBool,
    /// The earliest start of the next background scan; `None` while one is running.
    next_scan_at: Mutex<Option<Instant>>,
}

struct LoaderState {
    loader: SnapshotLoader,
    subscription: Option<Subscription>,
}

impl LoadedWorkspace {
    /// Creates the workspace with an empty snapshot. Without a `subscription`, each refresh compares file stamps.
    pub(super) fn new(root: &Path, loader: SnapshotLoader, subscription: Option<Subscription>) -> Self {
        Self {
            loader_state: Mutex::new(LoaderState { loader, subscription }),
            snapshot: RecursiveRwLock::new(Snapshot::with_checkout(root)),
            generation: AtomicU64::new(0),
            directory_scanner: Mutex::new(RuleDirectoryScanner::new(root)),
            is_fully_scanned: AtomicBool::new(false),
            next_scan_at: Mutex::new(Some(Instant::now())),
        }
    }

    /// Locks the snapshot for reading. The holder must not refresh this workspace or run git.
    pub fn read_snapshot(&self) -> RecursiveRwLockReadGuard<'_, Snapshot> {
        self.snapshot.read()
    }

    /// Returns a number that changes whenever any thread applies a change to an item.
    pub fn get_generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(super) fn is_fully_scanned(&self) -> bool {
        self.is_fully_scanned.load(Ordering::Acquire)
    }

    /// Resolves the git baselines of new items, so that no hook has to. The snapshot is not locked meanwhile.
    pub fn resolve_new_baselines(&self) {
        let snapshot = self.read_snapshot();
        let Some(tracker) = snapshot.get_staleness_tracker().cloned() else { return };
        if tracker.take_synchronization_request() {
            let items: Vec<_> = snapshot.iter_items().cloned().collect();
            drop(snapshot);
            tracker.synchronize_git_baselines(&items);
        }
    }

    /// Makes ranking use `model`, or only words if it is `None`.
    pub fn set_embedding_model(&self, model: Option<&Arc<EmbeddingModel>>) {
        let current_model = self.read_snapshot().get_vectors().map(|vectors| Arc::as_ptr(vectors.get_model()));
        if current_model != model.map(Arc::as_ptr) {
            let vectors = model.map(|model| EmbeddingIndex::new(model.clone(), EmbeddingIndex::EMBEDDING_TIMEOUT));
            self.snapshot.write().set_vectors(vectors);
        }
    }

    /// Reloads the changed items, and the external rule files at `paths` and their ancestors.
    pub(super) fn refresh_snapshot<'a>(&self, paths: impl IntoIterator<Item = &'a WorkspacePath>) -> io::Result<()> {
        // The lock is held until the updates are applied. Otherwise a second caller could find no changes, and read
        // the outdated snapshot.
        let LoaderState { loader, subscription } = &mut *self.loader_state.lock();
        let mut updates = Vec::new();
        let result = match subscription {
            Some(subscription) => loader.collect_updates(&subscription.take_changes(), subscription, &mut updates),
            None => loader.collect_updates(&FileSystemChanges::Unknown, &mut NoopWatcher, &mut updates),
        };
        let watcher = subscription.as_mut().map(|subscription| subscription as &mut dyn DirectoryWatcher);
        loader.external_loader.refresh_ancestors(paths, watcher, &mut updates);
        self.apply_updates(updates);
        result
    }

    fn apply_updates(&self, updates: Vec<SnapshotUpdate>) {
        if !updates.is_empty() {
            tracing::debug!(files = updates.len(), "reloaded");
            let has_changed_item = updates.iter().any(|update| update.old_item != update.new_item);
            self.snapshot.write().apply_updates(updates);
            self.generation.fetch_add(has_changed_item.into(), Ordering::AcqRel);
        }
    }

    /// Reloads the external rule files at `paths` and their ancestors.
    pub fn refresh_ancestors(&self, paths: &[WorkspacePath]) {
        let mut state = self.loader_state.lock();
        let mut updates = Vec::new();
        state.loader.external_loader.refresh_ancestors(paths, None, &mut updates);
        self.apply_updates(updates);
        MutexGuard::unlock_fair(state);
    }

    /// Finds and loads the external rule files in the ancestors and descendants of `subtree`.
    pub(super) fn scan_external_rules(&self, subtree: &WorkspacePath) {
        let started_at = Instant::now();
        let mut directories = self.directory_scanner.lock().find_rule_directories(subtree);
        for directory in self.loader_state.lock().loader.external_loader.iter_rule_directories() {
            if subtree.contains_path(directory) || directory.contains_path(subtree) {
                directories.push(directory.clone());
            }
        }
        directories.sort_unstable();
        directories.dedup();
        for batch in directories.chunks(DIRECTORY_BATCH_SIZE) {
            self.refresh_ancestors(batch);
        }
        if subtree.is_root() {
            self.is_fully_scanned.store(true, Ordering::Release);
            self.schedule_next_scan(started_at.elapsed());
        }
    }

    fn schedule_next_scan(&self, scan_duration: Duration) {
        let interval = MIN_SCAN_INTERVAL.max(scan_duration * SCAN_INTERVAL_MULTIPLIER);
        *self.next_scan_at.lock() = Some(Instant::now() + interval);
    }

    /// Scans the whole tree on another thread if a scan is due, so that prompts match external rule files in
    /// directories that no agent has accessed.
    pub fn start_background_scan(self: &Arc<Self>) {
        self.spawn_scan_if_due(|workspace| workspace.scan_external_rules(&WorkspacePath::new_root()));
    }

    /// Runs `scan` on a new thread if a scan is due. After a panic or a spawn failure, the next scan is still scheduled.
    fn spawn_scan_if_due(self: &Arc<Self>, scan: fn(&Self)) -> Option<JoinHandle<()>> {
        self.next_scan_at.lock().take_if(|due_at| *due_at <= Instant::now())?;
        let workspace = self.clone();
        let result = thread::Builder::new().spawn(move || {
            if panic::catch_unwind(AssertUnwindSafe(|| scan(&workspace))).is_err() {
                workspace.schedule_next_scan(Duration::ZERO);
            }
        });
        if let Err(error) = &result {
            tracing::warn!("cannot start the thread that scans for external rule files: {error}");
            self.schedule_next_scan(Duration::ZERO);
        }
        result.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::Scratch;

    #[test]
    fn schedules_next_background_scan_after_panic() {
        let scratch = Scratch::new();
        let loader = SnapshotLoader::new(&scratch.root, Vec::new());
        let workspace = Arc::new(LoadedWorkspace::new(&scratch.root, loader, None));
        workspace.spawn_scan_if_due(|_| panic!("simulated scan failure")).unwrap().join().unwrap();
        assert!(workspace.next_scan_at.lock().is_some());
    }
}
