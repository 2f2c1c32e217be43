//! Records the required commands that a call ran, and tells the agent how to run one whose result was hidden.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;

use pathrule_policy::rules::Rules;
use pathrule_policy::turn::{self, CommandEvidence, RequiredRun, TurnEvent};
use pathrule_shared::Deadline;
use pathrule_shared::event::{Client, EventKind, HookEvent};
use pathrule_shell::effects::Effects;

use super::codex_transcript;
use super::tracked_agent::TrackedAgent;
use crate::sessions::TurnRecord;
use crate::state::DaemonState;

/// Returns the sentence that tells an agent of `client` how to run a required command so that it counts.
pub fn get_run_instruction(client: Client) -> &'static str {
    match client {
        Client::Claude | Client::Cursor | Client::Gemini => {
            "For a required command to count, run it in the foreground until it finishes, with no pipe and no other \
             command after it."
        }
        // These clients do not always report an exit status to hooks.
        _ => {
            "For a required command to count, run it in the foreground until it finishes, with no pipe, as \
             `COMMAND; echo \"exit code: $?\"`."
        }
    }
}

/// Records what the after-tool `event` shows about required commands. Returns a message for the agent if one is due
/// and its result was hidden.
pub fn record_required_runs(
    state: &DaemonState,
    agent: &TrackedAgent,
    event: &HookEvent,
    effects: &Effects,
    root: &Path,
    rules: &Rules,
    get_end_time: impl Fn() -> u64,
) -> Option<String> {
    let EventKind::AfterTool { call, succeeded, output } = &event.kind else { return None };
    let is_running = call.continues_in_background || output.process_id.is_some();
    let succeeded = LazyCell::new(|| match (&event.transcript_path, &call.id) {
        _ if is_running => None,
        (Some(path), Some(id)) if event.client == Client::Codex && succeeded.is_none() => {
            codex_transcript::read_exit_code(path, id).map(|exit_code| exit_code == 0)
        }
        _ => *succeeded,
    });
    // A summary in partial output may be followed by a failure.
    let output_tail = if is_running { "" } else { &output.tail };
    let mut hidden_patterns = Vec::new();
    let mut pending_events = Vec::new();
    for run in turn::evaluate_required_runs(root, rules, effects, || *succeeded, output_tail) {
        let success_event = TurnEvent::CommandSucceeded {
            rule: run.rule.item.id.clone(),
            command: run.raw_pattern.into(),
            order: (get_end_time(), run.preceding_operation_count),
        };
        match run.evidence {
            CommandEvidence::Succeeded => append_session_event(state, agent, root, success_event),
            CommandEvidence::Failed => {
                let (rule, command) = (run.rule.item.id.clone(), run.raw_pattern.into());
                append_session_event(state, agent, root, TurnEvent::CommandFailed { rule, command });
            }
            CommandEvidence::RequiresExitStatus if output.process_id.is_some() => pending_events.push(success_event),
            _ if event.supports_context && is_due(state, agent, root, &run, effects.deadline) => {
                hidden_patterns.push(format!("`{}`", run.raw_pattern));
            }
            _ => {}
        }
    }
    // A process without a required command is recorded too, because it may reuse the id of one that had.
    if let Some(id) = &output.process_id
        && rules.iter().any(|rule| !rule.required_commands.is_empty())
    {
        append_session_event(state, agent, root, TurnEvent::ProcessStarted { id: id.clone(), pending_events });
    }
    hidden_patterns.sort_unstable();
    hidden_patterns.dedup();
    (!hidden_patterns.is_empty()).then(|| {
        let (patterns, instruction) = (hidden_patterns.join(" and "), get_run_instruction(event.client));
        format!("Pathrule: {patterns} must succeed before you finish, and this call does not prove that. {instruction}")
    })
}

/// Records the required commands of the background processes with `process_ids`, which have exited with status 0.
pub fn record_succeeded_processes(state: &DaemonState, agent: &TrackedAgent, process_ids: &[String]) {
    let mut latest_starts = BTreeMap::new();
    for (root, record) in state.session_database.load_turn_records(&agent.get_session_key()) {
        if let TurnRecord::Event(TurnEvent::ProcessStarted { id, pending_events }) = record
            && process_ids.contains(&id)
        {
            latest_starts.insert((root, id), pending_events);
        }
    }
    for ((root, _), pending_events) in latest_starts {
        for event in pending_events {
            append_session_event(state, agent, &root, event);
        }
    }
}

fn append_session_event(state: &DaemonState, agent: &TrackedAgent, root: &Path, event: TurnEvent) {
    state.session_database.append_turn_record(&agent.get_session_key(), root, &TurnRecord::Event(event));
}

fn is_due(state: &DaemonState, agent: &TrackedAgent, root: &Path, run: &RequiredRun, deadline: Deadline) -> bool {
    let records = [agent.key, &agent.get_session_key()].map(|key| state.session_database.load_turn_records(key));
    let events = records.iter().flatten().filter_map(|(record_root, record)| match record {
        TurnRecord::Event(event) if record_root == root => Some(event),
        _ => None,
    });
    turn::is_command_due(root, run.rule, run.raw_pattern, &events.collect::<Vec<_>>(), deadline)
}
