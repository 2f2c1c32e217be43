//! Supplies `before_command` with the changes and successful commands of every agent and turn in a workspace.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathrule_policy::finding::Finding;
use pathrule_policy::rules::Rules;
use pathrule_policy::turn::{self, TurnEvent};
use pathrule_shell::effects::Effects;

use crate::sessions::TurnRecord;
use crate::state::DaemonState;

/// The key of the records that outlast their turn. No agent has it.
const DEFERRED_KEY: &str = "\n\n\ndeferred";

/// Returns the requirements that are unmet before a command of `effects`, in the workspace at `root`.
pub fn find_unmet_prerequisites(
    state: &DaemonState,
    root: &Path,
    rules: &Arc<Rules>,
    effects: &Effects,
) -> Vec<Finding> {
    turn::find_unmet_prerequisites(root, rules, effects, || {
        let database = &state.session_database;
        if database.load_workspace_windows(root).is_some_and(|windows| !windows.is_empty()) {
            state.observer.observe_and_wait(root, rules, effects.deadline);
        }
        database.load_workspace_events(root)
    })
}

/// Stores `events`, each in its workspace root, so that they remain after the records of their turn are deleted.
pub fn store_deferred_events(state: &DaemonState, events: &[(PathBuf, TurnEvent)]) {
    for (root, event) in events {
        state.session_database.append_turn_record(DEFERRED_KEY, root, &TurnRecord::Event(event.clone()));
    }
}
