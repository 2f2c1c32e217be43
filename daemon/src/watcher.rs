//! Collects file change events, and guarantees that a refresh sees every change made before it.
//!
//! Events are asynchronous, so each refresh writes a byte to a barrier file that the same inotify instance watches. Once
//! its event has arrived, all earlier events have too. Other platforms guarantee no order, and compare file stamps.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::{Condvar, Mutex};
use pathrule_engine::load::{DirectoryWatcher, FileSystemChanges};
use pathrule_shared::StateDirectory;
use pathrule_shared::state_directory::RUN_DIRECTORY;
use pathrule_workspace::mount;

const BARRIER_TIMEOUT: Duration = Duration::from_millis(50);
/// Above this number of changed paths, comparing every file stamp is as fast.
const MAX_PENDING_PATHS: usize = 4096;

/// The inotify instance that all workspaces share.
pub struct Watcher {
    backend: Mutex<RecommendedWatcher>,
    barrier_file: Mutex<File>,
    shared: Arc<SharedWatcherState>,
}

#[derive(Default)]
struct SharedWatcherState {
    state: Mutex<WatcherState>,
    barrier_passed: Condvar,
}

#[derive(Default)]
struct WatcherState {
    is_barrier_pending: bool,
    last_subscriber_id: u64,
    pending_changes: HashMap<u64, FileSystemChanges>,
    subscribers: HashMap<PathBuf, HashSet<u64>>,
}

/// One workspace's watches, which are removed on drop.
pub struct Subscription {
    id: u64,
    watcher: Arc<Watcher>,
}

impl Watcher {
    /// Starts the watcher on Linux. Returns `None` on other platforms, or if inotify is unavailable.
    pub fn start_if_supported(state_directory: &StateDirectory) -> Option<Arc<Self>> {
        if !cfg!(target_os = "linux") {
            return None;
        }
        Self::try_start(state_directory)
            .inspect_err(|error| tracing::warn!("cannot watch files: {error:#}"))
            .ok()
            .map(Arc::new)
    }

    fn try_start(state_directory: &StateDirectory) -> anyhow::Result<Self> {
        let barrier = tempfile::NamedTempFile::new_in(state_directory.create_private_directory(RUN_DIRECTORY)?)?;
        let shared = Arc::new(SharedWatcherState::default());
        let (handler_state, barrier_path) = (shared.clone(), barrier.path().to_owned());
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let mut backend =
            RecommendedWatcher::new(move |event| handler_state.handle_event(event, &barrier_path), config)?;
        backend.watch(barrier.path(), RecursiveMode::NonRecursive)?;
        // The watch is on the open file, which needs no name.
        Ok(Self { backend: Mutex::new(backend), barrier_file: Mutex::new(barrier.into_file()), shared })
    }

    pub fn create_subscription(self: &Arc<Self>) -> Subscription {
        let mut state = self.shared.state.lock();
        state.last_subscriber_id += 1;
        let id = state.last_subscriber_id;
        state.pending_changes.insert(id, FileSystemChanges::Unknown);
        Subscription { id, watcher: self.clone() }
    }

    /// Waits for the events of all earlier changes. Returns false on a timeout or a write error.
    fn wait_for_barrier(&self) -> bool {
        // Barriers are serialized, since the kernel merges equal events.
        let mut barrier = self.barrier_file.lock();
        // The late event of a barrier that timed out must not complete this one.
        if std::mem::replace(&mut self.shared.state.lock().is_barrier_pending, true) {
            return false;
        }
        let written = barrier.rewind().and_then(|()| barrier.write_all(b"."));
        let mut state = self.shared.state.lock();
        if written.is_err() {
            state.is_barrier_pending = false;
            return false;
        }
        !self
            .shared
            .barrier_passed
            .wait_while_for(&mut state, |state| state.is_barrier_pending, BARRIER_TIMEOUT)
            .timed_out()
    }
}

impl SharedWatcherState {
    fn handle_event(&self, event: notify::Result<Event>, barrier: &Path) {
        let mut state = self.state.lock();
        match event {
            Ok(event) if event.paths.first().is_some_and(|path| path == barrier) => {
                if !matches!(event.kind, EventKind::Modify(notify::event::ModifyKind::Data(_))) {
                    return;
                }
            }
            Ok(event) if !event.need_rescan() => {
                for path in &event.paths {
                    state.record_changed_path(path, event.kind.is_remove());
                }
                return;
            }
            // Events were lost, possibly including the barrier's.
            _ => {
                for changes in state.pending_changes.values_mut() {
                    *changes = FileSystemChanges::Unknown;
                }
            }
        }
        state.is_barrier_pending = false;
        drop(state);
        self.barrier_passed.notify_all();
    }
}

impl WatcherState {
    fn record_changed_path(&mut self, path: &Path, is_removed: bool) {
        let subscribers = path.ancestors().take(2).filter_map(|directory| self.subscribers.get(directory)).flatten();
        for id in subscribers {
            let Some(changes) = self.pending_changes.get_mut(id) else { continue };
            match changes {
                FileSystemChanges::Paths(paths) if paths.len() < MAX_PENDING_PATHS => _ = paths.insert(path.into()),
                _ => *changes = FileSystemChanges::Unknown,
            }
        }
        if is_removed {
            self.subscribers.remove(path);
        }
    }
}

impl Subscription {
    /// Returns the changes since the previous call.
    pub fn take_changes(&self) -> FileSystemChanges {
        let is_complete = self.watcher.wait_for_barrier();
        let changes = self.watcher.shared.state.lock().pending_changes.insert(self.id, FileSystemChanges::default());
        match changes {
            Some(changes) if is_complete => changes,
            _ => FileSystemChanges::Unknown,
        }
    }
}

impl DirectoryWatcher for Subscription {
    fn watch_directory(&mut self, directory: &Path) -> bool {
        if mount::is_on_remote_mount(directory) {
            return false;
        }
        let mut backend = self.watcher.backend.lock();
        // The state lock is released before `watch`, which waits for the event thread that also takes it.
        self.watcher.shared.state.lock().subscribers.entry(directory.into()).or_default().insert(self.id);
        backend.watch(directory, RecursiveMode::NonRecursive).is_ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut backend = self.watcher.backend.lock();
        let mut state = self.watcher.shared.state.lock();
        state.pending_changes.remove(&self.id);
        let unused: Vec<_> = state.subscribers.extract_if(|_, ids| ids.remove(&self.id) && ids.is_empty()).collect();
        drop(state);
        for (directory, _) in unused {
            _ = backend.unwatch(&directory);
        }
    }
}
