//! Handles one hook call: finds its workspaces, enforces their rules, sends the response and records the deliveries.

mod call_tracking;
mod codex_transcript;
mod decision_phrases;
mod deferred;
mod enforcement;
mod evaluation;
mod prerequisites;
mod required_commands;
mod response;
mod suggestions;
#[cfg(test)]
mod tests;
mod tracked_agent;
mod turn_end;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pathrule_hooks::adapters;
use pathrule_shared::event::{EventKind, HookResponse};
use pathrule_shared::ipc::{HookCall, HookOutput};
use pathrule_shared::memory::MemoryScope;
use pathrule_shared::{WorkspacePath, files};
use pathrule_shell::effects::Effects;
use pathrule_workspace::discovery;

use self::call_tracking::TrackedAgent;
pub use self::deferred::DeferredWork;
use self::response::{PreparedResponse, WorkspacePaths};
use crate::agents::deduplication::EventFingerprint;
use crate::keep_alive::KeepAlive;
use crate::state::DaemonState;
use crate::workspaces::LoadedWorkspace;

/// The paths of one hook call, by workspace root.
type PathsByRoot<'a> = BTreeMap<&'a Path, WorkspacePaths>;

/// Handles `call`, and passes the output to `send`. Deliveries are recorded only if `send` succeeds. After an error,
/// nothing has been sent. `keep_alive` is used during the steps that the deadline of `call` bounds.
pub fn handle_hook(
    state: &DaemonState,
    call: &HookCall,
    keep_alive: Option<&KeepAlive>,
    send: impl FnOnce(HookOutput) -> io::Result<()>,
) -> Result<DeferredWork> {
    let Some((event, responder)) = adapters::parse_event(call) else {
        send(adapters::handle_unparsed_call(call))?;
        return Ok(DeferredWork::default());
    };
    let cwd = files::resolve_path(&event.cwd);
    let mut terminal_directory = None;
    let (deadline, _memory_scope) = (call.deadline, MemoryScope::enter_scope());
    let keep_alive_guard = keep_alive.map(KeepAlive::start_sending);
    let mut effects = match &event.kind {
        EventKind::BeforeTool(call) | EventKind::AfterTool { call, .. } if call.terminal_id.is_some() => {
            let directory =
                state.agents.get_agent(event.agent.as_ref()).lock().terminals.get_start_directory(call, &cwd);
            terminal_directory.insert(directory).analyze_tool_call(call, &cwd, deadline)
        }
        EventKind::BeforeTool(call) | EventKind::AfterTool { call, .. } => {
            pathrule_shell::analyze_tool_call(call, &cwd, deadline)
        }
        _ => Effects::from_deadline(deadline),
    };
    drop(keep_alive_guard);
    let accessed_paths: Vec<_> = effects.get_accessed_paths().map(Path::to_owned).collect();
    let paths_by_root = group_paths_by_workspace(&cwd, accessed_paths.iter().map(AsRef::as_ref))?;
    let is_context_cleared = matches!(event.kind, EventKind::Start { is_context_cleared: true } | EventKind::Compacted);
    // A call in this turn may have removed the workspace.
    let is_turn_end = matches!(event.kind, EventKind::TurnEnd { .. });
    if paths_by_root.is_empty()
        && matches!(event.kind, EventKind::Start { .. })
        && let Some(message) = discovery::describe_sparse_workspace(&cwd)
    {
        let notice = format!("Pathrule: {message}. To restore them, {}.", discovery::SPARSE_CHECKOUT_HINT);
        send(responder.render_reply(&HookResponse { notice: Some(notice), ..HookResponse::default() }))?;
        return Ok(DeferredWork::default());
    }
    if paths_by_root.is_empty() && !is_context_cleared && !is_turn_end {
        // A sandboxed supervisor may lack access to a directory that the hook's fallback process can read.
        ensure!(cwd.exists() || !state.is_supervisor, "cannot access the working directory {}", cwd.display());
        send(responder.render_reply(&HookResponse::default()))?;
        return Ok(DeferredWork::default());
    }
    let mut workspaces = Vec::new();
    for (root, paths) in &paths_by_root {
        let refreshed_paths = paths.working_directory.iter().chain(&paths.accessed_paths);
        workspaces.push(state.workspaces.get_refreshed_for_paths(root, refreshed_paths)?);
    }

    let agent = state.agents.get_agent(event.agent.as_ref());
    let mut agent = agent.lock();
    let fingerprint = EventFingerprint::from_event(&event, call);
    if let Some(response) = agent.deduplicator.handle_duplicate(&fingerprint) {
        send(responder.render_reply(&response))?;
        return Ok(DeferredWork::default());
    }
    let _fallback_lock = state.acquire_fallback_lock();
    let database = &state.session_database;
    agent.load_new_deliveries(database);
    let previous_log = is_context_cleared.then(|| std::mem::take(&mut agent.delivery_log));

    let keep_alive_guard = keep_alive.map(KeepAlive::start_sending);
    let evaluation = enforcement::evaluate_policy(state, &event, &mut effects, &workspaces, &mut agent);
    let suggestion = suggestions::select_suggestion(state, &event, &effects, &mut agent);
    let prepared = build_with_current_rules(&workspaces, &paths_by_root, || {
        let snapshots: Vec<_> = workspaces.iter().map(|workspace| workspace.read_snapshot()).collect();
        let inputs: Vec<_> = snapshots.iter().map(|snapshot| &**snapshot).zip(paths_by_root.values()).collect();
        response::build_response(&event, &cwd, &inputs, &agent, &evaluation, suggestion, deadline)
    });
    drop(keep_alive_guard);
    if let Err(error) = send(responder.render_reply(&prepared.response)) {
        // The hook timed out, and the deliveries that its fallback process has recorded since must remain.
        if let Some(previous_log) = previous_log {
            agent.delivery_log = previous_log;
        }
        return Err(error.into());
    }

    if is_context_cleared {
        agent.clear_deliveries(database);
    }
    agent.record_deliveries(&prepared.deliveries, database);
    agent.deduplicator.record_event(&fingerprint, prepared.response.decision);
    if !evaluation.is_denied() {
        agent.terminals.record_event(&event.kind, terminal_directory, &effects);
    }
    agent.record_accessed_paths(effects.get_accessed_paths());
    if let (Some(id), Some(key)) = (&event.agent, agent.get_key()) {
        if let Some(outcome) = &evaluation.turn_outcome {
            turn_end::record_turn_outcome(state, &TrackedAgent { id, key }, outcome);
        }
        let current = paths_by_root.iter().find(|(_, paths)| paths.working_directory.is_some());
        if let Some((root, _)) = current.or(paths_by_root.first_key_value()) {
            database.record_usage(root, key, &prepared.usage_record);
        }
        for root in paths_by_root.keys() {
            database.record_hook_invocation(root, event.client);
        }
    }
    if state.is_supervisor && matches!(event.kind, EventKind::Start { .. } | EventKind::Prompt(_)) {
        for workspace in &workspaces {
            workspace.start_background_scan();
        }
    }
    Ok(DeferredWork { denial: Some((event.client, evaluation.denied_findings)) })
}

/// Calls `build`, and calls it again if external rule files have changed at the paths that a prompt referenced.
fn build_with_current_rules(
    workspaces: &[Arc<LoadedWorkspace>],
    paths_by_root: &PathsByRoot,
    build: impl Fn() -> PreparedResponse,
) -> PreparedResponse {
    let Some(index) = paths_by_root.values().position(|paths| paths.working_directory.is_some()) else {
        return build();
    };
    let generation = workspaces[index].get_generation();
    let prepared = build();
    if prepared.referenced_paths.is_empty() {
        return prepared;
    }
    workspaces[index].refresh_ancestors(&prepared.referenced_paths);
    if workspaces[index].get_generation() == generation { prepared } else { build() }
}

/// Groups `cwd` and `accessed_paths` by the root of the workspace that contains each.
fn group_paths_by_workspace<'a>(
    cwd: &'a Path,
    accessed_paths: impl Iterator<Item = &'a Path>,
) -> Result<PathsByRoot<'a>> {
    let mut paths_by_root = PathsByRoot::new();
    if let Some(root) = discovery::find_workspace_root(cwd).with_context(|| format!("cannot read {}", cwd.display()))? {
        paths_by_root.entry(root).or_default().working_directory = WorkspacePath::from_absolute_path(root, cwd);
    }
    for path in accessed_paths {
        // An unreadable directory contains no readable workspace, so the search continues at its parent.
        if let Some(Some(root)) = path.ancestors().find_map(|ancestor| discovery::find_workspace_root(ancestor).ok()) {
            paths_by_root.entry(root).or_default().accessed_paths.extend(WorkspacePath::from_absolute_path(root, path));
        }
    }
    Ok(paths_by_root)
}
