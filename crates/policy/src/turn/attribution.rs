//! Finds the calls that may have made a change, from the file's change time.

use std::fs::Metadata;
use std::path::Path;

use pathrule_shared::WorkspacePath;

use super::call_window::CallWindow;
use super::clock::get_change_time;

/// The calls that may have changed one file.
pub struct Attribution<'a> {
    /// Not empty, and ordered by start time.
    pub windows: Vec<&'a CallWindow>,
    pub changed_at: u64,
}

impl Attribution<'_> {
    /// Returns whether the change may not be the work of the agent that made these calls.
    pub fn is_author_uncertain(&self) -> bool {
        self.windows.iter().any(|window| window.agent != self.windows[0].agent)
            || self.windows.iter().all(|window| window.is_end_estimated)
    }

    pub fn has_running_call(&self) -> bool {
        self.windows.iter().any(|window| window.ended_at.is_none())
    }
}

/// Attributes the change of `path`, or returns `None` if it happened outside every call. `metadata` is `None` for a
/// deleted file. `observed_at` is the start of the previous observation, which the change is known to follow.
pub fn attribute_change<'a>(
    root: &Path,
    path: &WorkspacePath,
    metadata: Option<&Metadata>,
    windows: &'a [CallWindow],
    observed_at: Option<u64>,
) -> Option<Attribution<'a>> {
    if let Some(changed_at) = metadata.map(get_change_time) {
        let attribution =
            select_windows(path, changed_at, windows.iter().filter(|window| window.contains_time(changed_at)));
        if attribution.is_some() || observed_at.is_none_or(|observed_at| changed_at >= observed_at) {
            return attribution;
        }
    }
    // A deletion, or the renaming of an ancestor, changes only the time of a directory.
    let file = path.to_absolute_path(root);
    let directories = file.ancestors().skip(1).take(path.get_depth()).filter_map(|directory| directory.metadata().ok());
    let mut directory_times = directories.map(|metadata| get_change_time(&metadata));
    let Some(changed_at) = directory_times.find(|&time| observed_at.is_none_or(|observed_at| time >= observed_at))
    else {
        // Windows has no change time, and a copy there keeps the modification time of its source.
        return if cfg!(windows) { select_windows(path, observed_at?, windows.iter()) } else { None };
    };
    let running: Vec<_> = windows.iter().filter(|window| window.contains_time(changed_at)).collect();
    if running.is_empty() {
        return None;
    }
    // If only a call that names other files was running, it changed the directory again after the deletion.
    select_windows(path, changed_at, running.into_iter())
        .or_else(|| select_windows(path, changed_at, windows.iter().filter(|window| window.started_at <= changed_at)))
}

/// Selects the most likely authors among `candidates`: calls that name the file, else scripts, else test runs.
fn select_windows<'a>(
    path: &WorkspacePath,
    changed_at: u64,
    candidates: impl Iterator<Item = &'a CallWindow>,
) -> Option<Attribution<'a>> {
    let get_rank = |window: &CallWindow| {
        let is_named = window.find_operation_position(path).is_some();
        (is_named || window.has_unknown_writes).then_some((!is_named, window.is_test_run))
    };
    let ranked: Vec<_> = candidates.filter_map(|window| Some((get_rank(window)?, window))).collect();
    let best_rank = ranked.iter().map(|(rank, _)| *rank).min()?;
    let mut windows: Vec<_> = ranked.into_iter().filter(|(rank, _)| *rank == best_rank).map(|pair| pair.1).collect();
    windows.sort_by_key(|window| window.started_at);
    Some(Attribution { windows, changed_at })
}
