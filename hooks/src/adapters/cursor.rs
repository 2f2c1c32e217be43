//! The adapter for Cursor.
//!
//! Before a tool call, the reply is a denial or empty: a reply without `permission` reportedly blocks the call, and
//! `allow` would approve it. Context is therefore delivered after the tool has run.

use std::path::PathBuf;

use pathrule_shared::event::{
    AgentId, Client, CommandOutput, FileEdit, HookName, HookResponse, McpToolName, ToolAction,
};
use pathrule_shared::ipc::HookOutput;

use super::claude::REPLACE_KEYS;
use super::client_adapter::ClientAdapter;
use super::lazy_json::LazyJsonObject;
use super::reply_fields::ReplyFields;
use super::unknown_tool;

/// The tools that cannot change a project's files, or that wait for the user or a subagent.
const NON_WRITING_TOOLS: &str = "Task AskQuestion TodoWrite CreatePlan SwitchMode Glob LS SemanticSearch ReadLints \
    WebFetch WebSearch Fetch Await AwaitShell ListMcpResources";

/// The adapter for Cursor.
pub struct CursorAdapter;

impl ClientAdapter for CursorAdapter {
    fn get_client(&self) -> Client {
        Client::Cursor
    }

    fn matches_payload(&self, payload: &LazyJsonObject, _: Client) -> bool {
        payload.contains_key("cursor_version") || payload.contains_key("workspace_roots")
    }

    fn parse_agent_id(&self, payload: &LazyJsonObject) -> Option<AgentId> {
        let session =
            payload.get_nonempty_string("conversation_id").or_else(|| payload.get_nonempty_string("session_id"))?;
        Some(AgentId { session, subagent: None })
    }

    /// Falls back to the first workspace root, because user-level hook processes run in `~/.cursor`.
    fn parse_cwd(&self, payload: &LazyJsonObject) -> Option<PathBuf> {
        let get_first_root = || payload.iter_strings("workspace_roots").next();
        let directory = payload.get_str("cwd").filter(|cwd| !cwd.is_empty()).or_else(get_first_root)?;
        // On Windows, a root is the path component of a URI, such as `/c:/project`.
        if cfg!(windows)
            && let Some(drive_path) = directory.strip_prefix('/')
            && drive_path.get(1..2) == Some(":")
        {
            return Some(drive_path.into());
        }
        Some(PathBuf::from(&*directory))
    }

    /// Accepts several argument names, because Cursor documents only the tool names and published payloads differ.
    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>> {
        // `preToolUse` has already reported this call's actions, but not its server.
        if payload.get_str("hook_event_name").is_some_and(|event| event == "beforeMCPExecution") {
            return Some(Vec::new());
        }
        let string_input = payload.get_str("tool_input");
        let input = string_input.as_deref().and_then(LazyJsonObject::parse_json);
        let input = input.unwrap_or_else(|| payload.get_object("tool_input"));
        let path_key = input.find_first_key(&["file_path", "path"]);
        Some(match &*payload.get_str("tool_name")? {
            "Read" => input.parse_read(path_key),
            "List" => input.parse_listing(path_key),
            "Grep" => input.append_content_search(input.parse_listing(path_key), path_key, "content"),
            "Write" | "Edit" | "StrReplace" if input.contains_key("edits") => {
                input.parse_multi_replace(path_key, REPLACE_KEYS)
            }
            "Write" | "Edit" | "StrReplace" if input.contains_key("new_string") => {
                input.parse_replace(path_key, REPLACE_KEYS)
            }
            "Write" => input.parse_write(path_key, input.find_first_key(&["content", "contents"])),
            "Delete" => input.parse_edit(path_key, || FileEdit::Delete),
            "Shell" => input.parse_shell_command("command", Some(input.find_first_key(&["working_directory", "cwd"]))),
            tool => unknown_tool::parse_other_tool(tool, &input, NON_WRITING_TOOLS),
        })
    }

    /// Parses `MCP:TOOL` from `preToolUse`, or the separate names from `beforeMCPExecution`.
    fn parse_mcp_tool(&self, payload: &LazyJsonObject) -> Option<McpToolName> {
        let (tool, server) = (payload.get_str("tool_name")?, payload.get_str("mcp_server_name"));
        match tool.strip_prefix("MCP:") {
            Some(tool) => Some(McpToolName::from_parts(&server.unwrap_or_default(), tool)),
            None => Some(McpToolName::from_parts(&server?, &tool)),
        }
    }

    fn parse_terminal_id(&self, payload: &LazyJsonObject) -> Option<String> {
        (payload.get_str("tool_name")? == "Shell" && payload.get_path("cwd").is_none()).then(String::new)
    }

    fn parse_tool_success(&self, payload: &LazyJsonObject) -> Option<bool> {
        if payload.get_str("tool_name")? != "Shell" {
            return None;
        }
        let output = payload.get_str("tool_output")?;
        LazyJsonObject::parse_json(&output)?.get_integer("exitCode").map(|exit_code| exit_code == 0)
    }

    fn parse_command_output(&self, payload: &LazyJsonObject) -> CommandOutput {
        let output = payload.get_str("tool_output").unwrap_or_default();
        match LazyJsonObject::parse_json(&output) {
            Some(result) => result.parse_output_fields(&["output", "stdout", "stderr"]),
            None => payload.parse_output_fields(&["tool_output"]),
        }
    }

    /// Also returns `true` for a turn that did not complete, such as one that the user aborted. It must not be blocked.
    fn is_stop_retry(&self, payload: &LazyJsonObject) -> bool {
        payload.get_integer("loop_count").is_some_and(|loop_count| loop_count > 0)
            || payload.get_str("status").is_some_and(|status| status != "completed")
    }

    fn supports_context(&self, hook: HookName, _: &LazyJsonObject) -> bool {
        matches!(hook, HookName::SessionStart | HookName::PromptSubmit | HookName::PostToolUse)
    }

    fn render_reply(&self, hook: HookName, reply: &HookResponse) -> HookOutput {
        let (fields, context, reason) = (ReplyFields::default(), reply.context.as_deref(), reply.get_decision_reason());
        match hook {
            HookName::PreToolUse => fields
                .with_field("permission", reason.map(|_| "deny"))
                .with_field("agent_message", reason)
                .with_field("user_message", reason),
            HookName::PromptSubmit => {
                fields.with_field("continue", context.map(|_| true)).with_field("additional_context", context)
            }
            HookName::Stop | HookName::SubagentStop => fields.with_field("followup_message", reason),
            _ => fields.with_field("additional_context", context),
        }
        .into_hook_output()
    }
}
