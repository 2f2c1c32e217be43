//! The work that follows a response, and that the client must not wait for.

use foldhash::HashSet;
use pathrule_service::types::{Activity, ActivityKind, Author};
use pathrule_shared::event::Client;
use pathrule_sync::replica::Replica;

use super::evaluation::RootedFinding;
use crate::state::DaemonState;

/// Work to run after the response has reached the client, with no agent lock held.
#[derive(Default)]
#[must_use]
pub struct DeferredWork {
    /// The client and the findings of a denied call.
    pub(super) denial: Option<(Client, Vec<RootedFinding>)>,
}

impl DeferredWork {
    /// Runs the work. It can block for seconds if `history.db` is locked.
    pub fn run_deferred_work(self, state: &DaemonState) {
        if let Some((client, findings)) = self.denial {
            log_denials(state, client, &findings);
        }
    }
}

/// Logs one denial per rule. The command and the matched text are omitted, since either may contain a secret.
fn log_denials(state: &DaemonState, client: Client, findings: &[RootedFinding]) {
    let (Some(history), Some(state_directory)) = (&state.history_database, &state.state_directory) else { return };
    let mut logged_rules = HashSet::default();
    for (root, finding) in findings {
        if !logged_rules.insert((root, &finding.rule.id)) {
            continue;
        }
        let author = Author::from_assistant(client.as_str());
        let mut denial = Activity::new(ActivityKind::Denial, author, finding.path.clone(), finding.to_string());
        denial.rule = Some(finding.rule.id.clone());
        let number = match history.log_activity(root, &denial) {
            Ok(number) => number,
            // Each further attempt could wait for the database lock again.
            Err(error) => return tracing::warn!("cannot log the denial by rule `{}`: {error:#}", finding.rule.id),
        };
        if let Err(error) = Replica::from_workspace(root, state_directory).enqueue_activity(number, &denial) {
            tracing::warn!("cannot queue the denial by rule `{}` for the team: {error:#}", finding.rule.id);
        }
    }
}
