//! The adapter for Claude Code. Other adapters reuse its tool names and its reply format.

use pathrule_shared::event::{
    Client, CommandOutput, Decision, HookName, HookResponse, ShellDialect, TASK_NOTIFICATION_TAG, ToolAction,
};
use pathrule_shared::ipc::HookOutput;

use super::client_adapter::ClientAdapter;
use super::lazy_json::LazyJsonObject;
use super::reply_fields::ReplyFields;
use super::tool_input::ReplaceKeys;
use super::unknown_tool;

/// The argument names of Claude Code's `Edit` tool.
pub const REPLACE_KEYS: ReplaceKeys = ["old_string", "new_string", "replace_all"];

/// The tools that cannot change a project's files, or that wait for the user or a subagent.
const NON_WRITING_TOOLS: &str = "Agent Task Workflow AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree \
    ExitWorktree TodoRead TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop BashOutput KillShell \
    KillBash WebFetch WebSearch ToolSearch Skill SlashCommand LSP NotebookRead SendMessage SendUserMessage \
    ListAgents TeamCreate TeamDelete CronCreate CronDelete CronList ScheduleWakeup Sleep RemoteTrigger \
    PushNotification ReadNotifications ReportFindings ProposeGoal ProposeSkills StructuredOutput \
    ListMcpResourcesTool ReadMcpResourceTool ReadMcpResourceDirTool RefreshMcpTools WaitForMcpServers";

/// The adapter for Claude Code.
pub struct ClaudeAdapter;

impl ClientAdapter for ClaudeAdapter {
    fn get_client(&self) -> Client {
        Client::Claude
    }

    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>> {
        Some(parse_tool_actions(&payload.get_str("tool_name")?, &payload.get_object("tool_input")))
    }

    /// Assumes success, because a failure has its own event. The exception is a nonzero exit status that Claude Code
    /// interprets, such as that of `grep` or `diff`.
    fn parse_tool_success(&self, payload: &LazyJsonObject) -> Option<bool> {
        let response = payload.get_object("tool_response");
        (!response.get_bool("interrupted")).then(|| !response.contains_key("returnCodeInterpretation"))
    }

    fn parse_command_output(&self, payload: &LazyJsonObject) -> CommandOutput {
        let response = payload.get_object("tool_response");
        // The payload has only the start of an output that was saved to a file.
        let is_partial = response.get_bool("interrupted") || response.contains_key("persistedOutputPath");
        let output = response.parse_output_fields(if is_partial { &[] } else { &["stdout", "stderr"] });
        CommandOutput { process_id: response.get_nonempty_string("backgroundTaskId"), ..output }
    }

    /// Parses the notifications that Claude Code submits as a prompt when a background command ends.
    fn parse_succeeded_processes(&self, hook: HookName, payload: &LazyJsonObject) -> Vec<String> {
        if hook != HookName::PromptSubmit {
            return Vec::new();
        }
        let parse_notification = |notification: &str| {
            let (id, rest) = notification.split_once("<task-id>")?.1.split_once("</task-id>")?;
            rest.split_once("</summary>")?.0.ends_with("(exit code 0)").then(|| id.to_owned())
        };
        let prompt = payload.get_str("prompt").unwrap_or_default();
        prompt.split(TASK_NOTIFICATION_TAG).skip(1).filter_map(parse_notification).collect()
    }

    /// Also detects a command that was moved to the background, by its timeout or by the user.
    fn continues_in_background(&self, payload: &LazyJsonObject) -> bool {
        payload.get_object("tool_input").has_background_flag()
            || payload.get_str("tool_name").is_some_and(|tool| tool == "Monitor")
            || payload.get_object("tool_response").contains_key("backgroundTaskId")
    }

    fn supports_confirmation(&self) -> bool {
        true
    }

    fn render_reply(&self, hook: HookName, reply: &HookResponse) -> HookOutput {
        build_reply_fields(hook, reply).into_hook_output()
    }
}

/// Returns the actions of the Claude Code tool named `tool`, whose arguments are `input`.
pub fn parse_tool_actions(tool: &str, input: &LazyJsonObject) -> Vec<ToolAction> {
    match tool {
        "Read" => input.parse_read("file_path"),
        "LS" => input.parse_listing("path"),
        "Grep" => input.append_content_search(input.parse_search("path", "glob"), "path", "files_with_matches"),
        "Glob" => input.parse_search("path", "pattern"),
        "Write" => input.parse_write("file_path", "content"),
        "Edit" => input.parse_replace("file_path", REPLACE_KEYS),
        "MultiEdit" => input.parse_multi_replace("file_path", REPLACE_KEYS),
        "NotebookEdit" => input.parse_cell_edit("notebook_path", ["edit_mode", "cell_id", "new_source"]),
        "Bash" | "Monitor" => input.parse_command_as(ShellDialect::Posix, "command", None),
        "PowerShell" => input.parse_command_as(ShellDialect::PowerShell, "command", None),
        _ => unknown_tool::parse_other_tool(tool, input, NON_WRITING_TOOLS),
    }
}

/// Converts `reply` to the fields that Claude Code expects for `hook`.
pub fn build_reply_fields(hook: HookName, reply: &HookResponse) -> ReplyFields {
    let top_level_fields = ReplyFields::default().with_field("systemMessage", reply.notice.as_deref());
    let context_fields = ReplyFields::default().with_field("additionalContext", reply.context.as_deref());
    match hook {
        HookName::PreToolUse => top_level_fields
            .with_hook_specific_output(hook.get_claude_event_name(), add_permission_decision(context_fields, reply)),
        HookName::Stop | HookName::SubagentStop => add_block_decision(top_level_fields, reply),
        HookName::PreCompact => top_level_fields,
        _ => top_level_fields.with_hook_specific_output(hook.get_claude_event_name(), context_fields),
    }
}

/// Adds the decision in `reply`, if any, as `permissionDecision` and `permissionDecisionReason`.
pub fn add_permission_decision(fields: ReplyFields, reply: &HookResponse) -> ReplyFields {
    let permission = reply.decision.as_ref().map(|decision| match decision {
        Decision::Deny(_) => "deny",
        Decision::Ask(_) => "ask",
    });
    fields
        .with_field("permissionDecision", permission)
        .with_field("permissionDecisionReason", reply.get_decision_reason())
}

/// Adds the decision in `reply`, if any, as `"decision": "block"` and `reason`.
pub fn add_block_decision(fields: ReplyFields, reply: &HookResponse) -> ReplyFields {
    fields
        .with_field("decision", reply.get_decision_reason().map(|_| "block"))
        .with_field("reason", reply.get_decision_reason())
}
