//! Handles the stop event: blocks it once if the agent's turn leaves a violation or a required command outstanding.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathrule_policy::finding::Check;
use pathrule_policy::rules::Rules;
use pathrule_policy::turn::{self, FileSystemTime, TurnEvent};
use pathrule_shared::Deadline;
use pathrule_shared::event::{Client, Decision};
use pathrule_shared::item::Enforcement;

use super::call_tracking::{self, TrackedAgent};
use super::evaluation::{PolicyEvaluation, RootedFinding, TurnOutcome};
use super::{prerequisites, required_commands};
use crate::observer::ObservationStatus;
use crate::sessions::TurnRecord;
use crate::state::DaemonState;

const STOP_BLOCKED_HEADER: &str =
    "Pathrule: before you finish, see to the following, which your changes in this turn call for.";
const UNCERTAIN_AUTHOR_HEADER: &str = "Pathrule: the following appeared while one of your calls was running, but \
    someone else was working here too. Fix what your own commands caused, and leave the rest.";
const PENDING_REASON: &str = "Pathrule has not finished checking the files that changed in this turn. \
    Change nothing, and end your turn again to get the result.";
const PENDING_NOTICE: &str =
    "Pathrule: the files that changed in this turn are still being checked. The next turn reports the result.";

/// Sets the decision, warning or notice of `evaluation`. `is_stop_retry` is set if a hook has already blocked this stop.
pub fn handle_turn_end(
    state: &DaemonState,
    agent: &TrackedAgent,
    client: Client,
    is_stop_retry: bool,
    deadline: Deadline,
    evaluation: &mut PolicyEvaluation,
) {
    let database = &state.session_database;
    let mut rules_by_root = RulesByRoot { state, loaded: BTreeMap::new() };
    let status = observe_remaining_calls(state, agent, deadline, &mut rules_by_root, evaluation);

    if !is_stop_retry {
        // Either a new turn has begun, or the client does not mark a retry.
        let mut reported_records = database.load_turn_records(agent.key);
        if let Some(index) = reported_records.iter().rposition(|(_, record)| matches!(record, TurnRecord::StopBlocked))
        {
            reported_records.truncate(index);
            prerequisites::store_deferred_events(
                state,
                &rules_by_root.select_deferred_events(reported_records, evaluation),
            );
            database.delete_reported_records(agent.key);
        }
        if matches!(status, ObservationStatus::Pending) {
            // The stop is blocked with findings only once, so they must be complete.
            return evaluation.decision = Some(Decision::Deny(PENDING_REASON.into()));
        }
    }
    let mut records = database.load_turn_records(agent.key);
    let may_block = !records.iter().any(|(_, record)| matches!(record, TurnRecord::StopBlocked));
    let roots: BTreeSet<_> = records.iter().map(|(root, _)| root.clone()).collect();
    records.extend(database.load_turn_records(&agent.get_session_key()));

    let mut findings: Vec<RootedFinding> = Vec::new();
    let mut has_certain_author = false;
    for root in roots {
        let Some(rules) = rules_by_root.load_rules(&root, evaluation) else { continue };
        let events = records.iter().filter_map(|(record_root, record)| match record {
            TurnRecord::Event(event) if *record_root == root => Some(event),
            _ => None,
        });
        for outstanding in turn::find_outstanding_violations(&root, &rules, &events.collect::<Vec<_>>(), deadline) {
            has_certain_author |= !outstanding.is_author_uncertain;
            findings.push((root.clone(), outstanding.finding));
        }
    }

    let (advisory, enforced): (Vec<_>, Vec<_>) =
        findings.iter().partition(|(_, finding)| finding.get_enforcement() == Enforcement::Advisory);
    match (enforced.first(), status) {
        (Some((root, _)), _) if may_block => {
            let header = if has_certain_author { STOP_BLOCKED_HEADER } else { UNCERTAIN_AUTHOR_HEADER };
            let mut header = header.to_owned();
            if findings.iter().any(|(_, finding)| finding.check == Check::RequireCommand) {
                header = format!("{header} {}", required_commands::get_run_instruction(client));
            }
            evaluation.set_denial(&header, &[&enforced[..], &advisory].concat());
            return evaluation.turn_outcome = Some(TurnOutcome::Blocked(root.clone()));
        }
        // The records remain for the next stop event.
        (_, ObservationStatus::Pending) => return evaluation.notice = Some(PENDING_NOTICE.into()),
        (Some((_, finding)), _) => {
            evaluation.notice = Some(format!("Pathrule: the rule `{}` is still not met. {finding}", finding.rule.id));
        }
        (None, ObservationStatus::Failed(error)) => evaluation.notice = Some(format_failure_notice(&error)),
        (None, ObservationStatus::Complete) if !advisory.is_empty() && may_block => evaluation.set_warning(&advisory),
        (None, ObservationStatus::Complete) => {}
    }
    if !records.is_empty() {
        evaluation.turn_outcome =
            Some(TurnOutcome::Finished(rules_by_root.select_deferred_events(records, evaluation)));
    }
}

/// Removes from `findings` the `read_only` violations on the files that a blocked stop event told `agent_key` to
/// restore. The next stop event checks their content.
pub fn exempt_requested_restorations(state: &DaemonState, agent_key: &str, findings: &mut Vec<RootedFinding>) {
    if !findings.iter().any(|(_, finding)| finding.check == Check::ReadOnly) {
        return;
    }
    let records = state.session_database.load_turn_records(agent_key);
    let reported_count = records.iter().rposition(|(_, record)| matches!(record, TurnRecord::StopBlocked));
    for (record_root, record) in &records[..reported_count.unwrap_or(0)] {
        if let TurnRecord::Event(TurnEvent::FileChanged { rule, path, violates_read_only: true, .. }) = record {
            findings.retain(|(root, finding)| {
                finding.check != Check::ReadOnly || (root, &finding.rule.id, &finding.path) != (record_root, rule, path)
            });
        }
    }
}

/// Stores `outcome`. Had the response not been sent, the fallback process would need the records as they were.
pub fn record_turn_outcome(state: &DaemonState, agent: &TrackedAgent, outcome: &TurnOutcome) {
    let database = &state.session_database;
    match outcome {
        TurnOutcome::Blocked(root) => database.append_turn_record(agent.key, root, &TurnRecord::StopBlocked),
        TurnOutcome::Finished(deferred_events) => {
            prerequisites::store_deferred_events(state, deferred_events);
            database.delete_turn_records(agent.key);
            if agent.id.subagent.is_none() {
                database.delete_turn_records(&agent.get_session_key());
            }
        }
    }
}

/// Closes the windows that `agent` left open, and waits until `deadline` for those that are not yet observed.
fn observe_remaining_calls(
    state: &DaemonState,
    agent: &TrackedAgent,
    deadline: Deadline,
    rules_by_root: &mut RulesByRoot,
    evaluation: &mut PolicyEvaluation,
) -> ObservationStatus {
    let (mut unobserved, mut estimated_roots) = (BTreeMap::new(), BTreeSet::new());
    for (root, mut window) in state.session_database.load_agent_windows(agent.key) {
        let Some(rules) = rules_by_root.load_rules(&root, evaluation) else { continue };
        if window.ended_at.is_none() {
            window.ended_at = Some(FileSystemTime::read_clock(&root).latest_past);
            window.is_end_estimated = true;
            estimated_roots.insert(root.clone());
            let notice = call_tracking::close_window(state, &root, &rules, &mut window, deadline);
            evaluation.notice = notice.or(evaluation.notice.take());
        }
        if call_tracking::has_observed_rule(&rules) {
            unobserved.insert(root, rules);
        }
    }
    let mut status = ObservationStatus::Complete;
    for (root, rules) in unobserved {
        // The observation that the end of the last call requested usually covers every window.
        if !estimated_roots.contains(&root) {
            state.observer.finish_observations(&root, deadline);
            if state.session_database.load_agent_windows(agent.key).iter().all(|(window_root, _)| *window_root != root)
            {
                continue;
            }
        }
        match state.observer.request_observation(&root, &rules, Some(deadline)) {
            ObservationStatus::Complete => {}
            incomplete => status = incomplete,
        }
    }
    status
}

/// The current rules of each workspace in which the agent worked.
struct RulesByRoot<'a> {
    state: &'a DaemonState,
    loaded: BTreeMap<PathBuf, Option<Arc<Rules>>>,
}

impl RulesByRoot<'_> {
    /// Returns the events in `records` that must outlast their turn, each with its workspace root.
    fn select_deferred_events(
        &mut self,
        records: Vec<(PathBuf, TurnRecord)>,
        evaluation: &mut PolicyEvaluation,
    ) -> Vec<(PathBuf, turn::TurnEvent)> {
        let mut events = Vec::new();
        for (root, record) in records {
            if let TurnRecord::Event(event) = record
                && self.load_rules(&root, evaluation).is_some_and(|rules| turn::is_event_deferred(&rules, &event))
            {
                events.push((root, event));
            }
        }
        events
    }

    /// Returns the rules of `root`. If it exists and cannot be read, sets the notice of `evaluation`.
    fn load_rules(&mut self, root: &Path, evaluation: &mut PolicyEvaluation) -> Option<Arc<Rules>> {
        let load = || match self.state.workspaces.get_refreshed_for_paths(root, []) {
            // A worktree may have been removed during the turn.
            _ if !root.exists() => None,
            Ok(workspace) => Some(workspace.read_snapshot().get_rules().clone()),
            Err(error) => {
                evaluation.notice = Some(format_failure_notice(&format!("{error:#}")));
                None
            }
        };
        self.loaded.entry(root.into()).or_insert_with(load).clone()
    }
}

fn format_failure_notice(error: &str) -> String {
    format!("Pathrule could not check this turn's changes: {error}. Run `pathrule check --since HEAD`.")
}
