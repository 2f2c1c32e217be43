//! Builds the response to a hook call from the policy evaluation and the undelivered items.

use std::path::Path;

use pathrule_engine::delivery::ContextBuilder;
use pathrule_engine::delivery::access_kind::AccessKind;
use pathrule_engine::delivery_log::{DeliveryKey, DeliveryLevel};
use pathrule_engine::snapshot::Snapshot;
use pathrule_shared::event::{EventKind, HookEvent, HookResponse};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Deadline, WorkspacePath};

use super::evaluation::PolicyEvaluation;
use crate::agents::AgentState;
use crate::sessions::usage::UsageRecord;

const MAX_NOTICE_BYTES: usize = 240;

/// The paths of one hook call that are inside one workspace.
#[derive(Default)]
pub struct WorkspacePaths {
    /// Set for the workspace that contains the agent's working directory.
    pub working_directory: Option<WorkspacePath>,
    pub accessed_paths: Vec<WorkspacePath>,
}

/// A response, with what to record once it has been sent.
pub struct PreparedResponse {
    pub response: HookResponse,
    pub deliveries: Vec<(DeliveryKey, DeliveryLevel)>,
    pub usage_record: UsageRecord,
    /// The paths that a prompt named or matched. Their external rule files were not refreshed beforehand.
    pub referenced_paths: Vec<WorkspacePath>,
}

pub fn build_response(
    event: &HookEvent,
    cwd: &Path,
    workspaces: &[(&Snapshot, &WorkspacePaths)],
    agent: &AgentState,
    evaluation: &PolicyEvaluation,
    suggestion: Option<&'static str>,
    deadline: Deadline,
) -> PreparedResponse {
    let mut builder = ContextBuilder::new(&agent.delivery_log);
    builder.set_deadline(deadline);
    builder.set_client(event.client, cwd);
    builder.set_footer(suggestion.unwrap_or_default());
    if let Some(warning) = &evaluation.warning {
        builder.append_preamble(warning);
    }
    for &key in &evaluation.delivered_rules {
        builder.mark_delivered(key);
    }
    // Not every client shows context beside a denial, so items are left for the next call.
    if event.supports_context && !evaluation.is_denied() {
        for &(snapshot, paths) in workspaces {
            select_items(&mut builder, event, snapshot, paths, agent);
        }
    }
    let budget = workspaces.iter().map(|(snapshot, _)| snapshot.get_config().budget).min().unwrap_or_default();
    let context = builder.render_context(budget);
    let usage_record = UsageRecord::from_context(&context);
    let mut deliveries = context.deliveries;
    let mut response = HookResponse {
        context: Some(context.text).filter(|text| !text.is_empty()),
        decision: evaluation.decision.clone(),
        notice: evaluation.notice.clone(),
    };

    let is_main_agent = event.agent.as_ref().is_some_and(|id| id.subagent.is_none());
    if is_main_agent && matches!(event.kind, EventKind::Start { .. } | EventKind::Prompt(_) | EventKind::BeforeTool(_))
    {
        let mut notices = workspaces.iter().filter_map(|(snapshot, _)| build_diagnostic_notice(snapshot));
        if let Some((notice, key)) =
            notices.find(|(_, key)| !agent.delivery_log.contains_delivery(*key, DeliveryLevel::Delivered))
        {
            response.notice = Some(notice);
            deliveries.push((key, DeliveryLevel::Delivered));
        }
    }
    PreparedResponse { response, deliveries, usage_record, referenced_paths: context.referenced_paths }
}

fn select_items<'a>(
    builder: &mut ContextBuilder<'a>,
    event: &HookEvent,
    snapshot: &'a Snapshot,
    paths: &WorkspacePaths,
    agent: &AgentState,
) {
    let root = snapshot.get_root();
    match (&event.kind, &paths.working_directory) {
        (EventKind::Start { .. }, Some(directory)) => builder.select_for_session_start(snapshot, directory),
        (EventKind::Prompt(prompt), Some(directory)) => builder.select_for_prompt(
            snapshot,
            &directory.to_absolute_path(root),
            &agent.get_recent_paths(root),
            prompt,
        ),
        (EventKind::BeforeTool(call) | EventKind::AfterTool { call, .. }, directory) => {
            let access = AccessKind::classify_tool_call(event, call);
            if let Some(directory) = directory {
                builder.select_for_directory(snapshot, directory, access);
            }
            for path in &paths.accessed_paths {
                builder.select_for_access(snapshot, path, access);
            }
        }
        _ => {}
    }
}

/// Builds the notice for the latest diagnostic. Without it, the user would assume that an invalid rule is enforced.
fn build_diagnostic_notice(snapshot: &Snapshot) -> Option<(String, DeliveryKey)> {
    let diagnostic = snapshot.get_latest_diagnostic()?.to_string();
    let truncated = &diagnostic[..diagnostic.floor_char_boundary(MAX_NOTICE_BYTES)];
    let notice = format!("Pathrule: {truncated}. Run `pathrule list` to see every problem.");
    Some((notice, DeliveryKey::new(snapshot.get_root(), "/problems", ContentHash::from_bytes(diagnostic.as_bytes()))))
}
