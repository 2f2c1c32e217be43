//! Detects stale items: those with a changed file in `sources`, or with a reference to a deleted file.
//!
//! The *baseline* is the state of those files when the item was written. Pathrule stores it in the item's front matter
//! on every write. For an item that was written with another tool, it is inferred from git history.

mod baseline;
mod excerpt;
mod git_history;
mod reason;
mod renames;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use moka::sync::Cache;
use parking_lot::Mutex;
use pathrule_shared::item::{ContentHash, FileState};
use pathrule_shared::{Deadline, Item, WorkspacePath};
use pathrule_workspace::file_stamp::FileStamp;

pub use self::excerpt::Excerpt;
pub(crate) use self::excerpt::build_excerpts;
use self::git_history::InferredBaseline;
pub use self::reason::{FileChangeKind, StaleReason, summarize_stale_reasons};
pub use self::renames::RenameHistory;

const MAX_CACHED_DIGESTS: u64 = 20_000;
/// A reply waits for git to resolve baselines for this fraction of its remaining time.
const GIT_BASELINE_TIME_DIVISOR: u32 = 7;
/// The delay between a git failure and the supervisor's next attempt in the background.
const GIT_RETRY_DELAY: Duration = Duration::from_secs(30);

/// Compares the items of one workspace with their tracked files, and caches inferred baselines and file digests.
pub struct StalenessTracker {
    root: PathBuf,
    /// The inferred entries that supplement each item's stored baseline, by item version.
    inferred_baselines: Mutex<HashMap<ContentHash, Arc<InferredBaseline>>>,
    has_new_items: AtomicBool,
    /// The time at which to retry provisional baselines in the background. It is set when git fails.
    retry_at: Mutex<Option<Instant>>,
    digest_cache: Cache<PathBuf, (FileStamp, FileState)>,
}

impl StalenessTracker {
    pub(crate) fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            inferred_baselines: Mutex::default(),
            has_new_items: AtomicBool::new(true),
            retry_at: Mutex::default(),
            digest_cache: Cache::new(MAX_CACHED_DIGESTS),
        }
    }

    /// Returns the tracked files of `item` that differ from its stored baseline, or from the one inferred so far.
    ///
    /// It runs no git command. It costs a `stat` for each tracked file, and a read for each changed source.
    pub(crate) fn find_stale_reasons(&self, item: &Item) -> Vec<StaleReason> {
        let inferred_baseline = self.inferred_baselines.lock().get(&item.version).cloned();
        let inferred_entries = inferred_baseline.as_deref().map_or(&[][..], |inferred| &inferred.entries);
        let entries = item.baseline.iter().chain(inferred_entries).map(|(file, state)| (file, *state));
        let unrecorded_sources = baseline::iter_sources(item)
            .filter(|source| entries.clone().all(|(file, _)| file != *source))
            .map(|source| (source, FileState::Present));
        let mut reasons = Vec::new();
        for (file, baseline_state) in entries.clone().chain(unrecorded_sources).take(baseline::MAX_ENTRIES) {
            if let Some(change_kind) = self.detect_change(item, file, baseline_state) {
                reasons.push(StaleReason { file: file.clone(), change_kind });
            }
        }
        reasons
    }

    /// Returns how `file` differs from `baseline_state`, if the difference makes `item` stale.
    fn detect_change(&self, item: &Item, file: &WorkspacePath, baseline_state: FileState) -> Option<FileChangeKind> {
        let is_source = item.sources.contains(file);
        let file_exists = || file.to_absolute_path(&self.root).exists();
        if baseline_state == FileState::Absent {
            return (is_source && file_exists()).then_some(FileChangeKind::Changed);
        }
        if !file_exists() {
            // The baseline can still list a file that the item no longer references.
            return baseline::collect_tracked_paths(item).contains(file).then_some(FileChangeKind::Deleted);
        }
        let is_modified =
            is_source && matches!(baseline_state, FileState::Hashed(_)) && self.get_file_state(file) != baseline_state;
        is_modified.then_some(FileChangeKind::Changed)
    }

    /// Returns the current state of the existing `file`, from the cache if its stamp is unchanged.
    fn get_file_state(&self, file: &WorkspacePath) -> FileState {
        let path = file.to_absolute_path(&self.root);
        let stamp = path.metadata().ok().and_then(|metadata| FileStamp::from_stable_metadata(&metadata));
        if let Some((cached_stamp, cached_state)) = self.digest_cache.get(&path)
            && Some(cached_stamp) == stamp
        {
            return cached_state;
        }
        let state = baseline::read_file_state(&self.root, file);
        if let Some(stamp) = stamp {
            self.digest_cache.insert(path, (stamp, state));
        }
        state
    }

    /// Builds the value of the `baseline` key that confirms `item` against the current files, including deleted ones.
    pub(crate) fn build_confirmed_baseline(&self, item: &Item) -> Vec<String> {
        let deleted_paths: Vec<_> = self
            .find_stale_reasons(item)
            .into_iter()
            .filter(|reason| reason.change_kind == FileChangeKind::Deleted)
            .map(|reason| reason.file)
            .collect();
        baseline::build_baseline_entries(&self.root, item, &deleted_paths)
    }

    pub(crate) fn record_new_item(&self) {
        self.has_new_items.store(true, Ordering::Relaxed);
    }

    /// Returns whether [`Self::synchronize_git_baselines`] has work to do, and resets the flag.
    ///
    /// It has if an item was added since the previous call, or the retry delay after a git failure has elapsed.
    pub fn take_synchronization_request(&self) -> bool {
        let is_retry_due = self.retry_at.lock().take_if(|retry_at| *retry_at <= Instant::now()).is_some();
        self.has_new_items.swap(false, Ordering::Relaxed) || is_retry_due
    }

    /// Returns whether the baseline of `item` is cached, so that resolving it would not run git.
    pub(crate) fn is_baseline_resolved(&self, item: &Item) -> bool {
        self.inferred_baselines.lock().get(&item.version).is_some_and(|inferred| !inferred.is_provisional)
    }

    /// Infers and caches the baseline of each unresolved item in `items`. The items share a few batched git commands.
    ///
    /// If git fails, the items that need it remain unresolved, so the next call runs git again.
    pub(crate) fn resolve_git_baselines<'a>(&self, items: impl IntoIterator<Item = &'a Arc<Item>>) {
        let unresolved_items: Vec<_> =
            items.into_iter().map(|item| &**item).filter(|item| !self.is_baseline_resolved(item)).collect();
        let baselines = git_history::infer_baselines(&self.root, &unresolved_items);
        if baselines.iter().any(|baseline| baseline.is_provisional) {
            *self.retry_at.lock() = Some(Instant::now() + GIT_RETRY_DELAY);
        }
        let mut inferred_baselines = self.inferred_baselines.lock();
        for (item, baseline) in unresolved_items.iter().zip(baselines) {
            // A failure replaces nothing: an earlier estimate still lists the files that were deleted since.
            if !baseline.is_provisional || !inferred_baselines.contains_key(&item.version) {
                inferred_baselines.insert(item.version, Arc::new(baseline));
            }
        }
    }

    /// Resolves the baselines of `items`, which must be all the items of the workspace, and evicts all other baselines.
    pub fn synchronize_git_baselines(&self, items: &[Arc<Item>]) {
        let versions: foldhash::HashSet<_> = items.iter().map(|item| item.version).collect();
        self.inferred_baselines.lock().retain(|version, _| versions.contains(version));
        self.resolve_git_baselines(items);
    }

    /// Returns the warning to deliver with `item` if it is stale. Waits for git until `deadline` at most.
    pub(crate) fn get_stale_warning(self: &Arc<Self>, item: &Arc<Item>, deadline: Deadline) -> Option<String> {
        self.resolve_baseline_with_deadline(item, deadline);
        let reasons = self.find_stale_reasons(item);
        if reasons.is_empty() {
            return None;
        }
        Some(format!("May be out of date: {}. Check it with pathrule_verify.", summarize_stale_reasons(&reasons)))
    }

    /// Resolves the baseline of `item` on another thread, and waits for it until `deadline`.
    ///
    /// It does so only for an item with unrecorded `sources`. Any item can reference a file in its text, and the
    /// supervisor resolves those baselines in the background.
    fn resolve_baseline_with_deadline(self: &Arc<Self>, item: &Arc<Item>, deadline: Deadline) {
        let is_recorded = |source| item.baseline.iter().any(|(file, _)| file == source);
        if item.sources.iter().all(is_recorded) || self.is_baseline_resolved(item) {
            return;
        }
        if deadline.has_expired() {
            return;
        }
        let (tracker, item) = (self.clone(), item.clone());
        let (sender, receiver) = mpsc::channel();
        _ = std::thread::Builder::new().spawn(move || {
            tracker.resolve_git_baselines([&item]);
            _ = sender.send(());
        });
        _ = receiver.recv_timeout(deadline.get_remaining_time());
    }
}

/// Builds the value of the `baseline` key for an `item` that is being written in the workspace at `root`.
pub fn compute_current_baseline(root: &Path, item: &Item) -> Vec<String> {
    baseline::build_baseline_entries(root, item, &[])
}

/// Returns the time until which a reply waits for git. A query without a `request_deadline` waits as long as a hook.
pub(crate) fn get_git_deadline(request_deadline: Deadline) -> Deadline {
    let deadline = if request_deadline == Deadline::NEVER { Deadline::start_hook_timeout() } else { request_deadline };
    deadline.divide_remaining_time(GIT_BASELINE_TIME_DIVISOR)
}
