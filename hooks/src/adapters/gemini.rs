//! The adapter for Gemini CLI. It accepts a tool call's context only after the tool has run, and it identifies
//! neither subagents nor compaction.

use pathrule_shared::event::{Client, CommandOutput, HookName, HookResponse, McpToolName, PathConvention, ToolAction};
use pathrule_shared::ipc::HookOutput;

use super::client_adapter::ClientAdapter;
use super::lazy_json::LazyJsonObject;
use super::reply_fields::ReplyFields;
use super::unknown_tool;

/// The tools that cannot change a project's files, or that wait for the user or a subagent.
const NON_WRITING_TOOLS: &str = "invoke_agent complete_task ask_user enter_plan_mode exit_plan_mode write_todos \
    update_topic activate_skill google_web_search web_fetch get_internal_docs list_mcp_resources \
    read_mcp_resource list_background_processes read_background_output tracker_create_task tracker_update_task \
    tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize";

/// The adapter for Gemini CLI.
pub struct GeminiAdapter;

impl ClientAdapter for GeminiAdapter {
    fn get_client(&self) -> Client {
        Client::Gemini
    }

    /// Strips the session start context that Gemini prepends, which would otherwise be ranked as user input.
    fn parse_prompt(&self, payload: &LazyJsonObject) -> Option<String> {
        let prompt = payload.get_str("prompt")?;
        match prompt.strip_prefix("<hook_context>").and_then(|rest| rest.split_once("</hook_context>")) {
            Some((_, user_input)) => Some(user_input.trim_start().into()),
            None => Some(prompt.into_owned()),
        }
    }

    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>> {
        let input = payload.get_object("tool_input");
        Some(match &*payload.get_str("tool_name")? {
            tool if payload.contains_key("mcp_context") => unknown_tool::infer_actions(tool, &input),
            "read_file" => input.parse_read("file_path"),
            "read_many_files" => input.append_content_search(input.parse_read("include"), "dir_path", "content"),
            "glob" | "list_directory" => input.parse_listing("dir_path"),
            "grep_search" | "search_file_content" => {
                input.append_content_search(input.parse_listing("dir_path"), "dir_path", "content")
            }
            "write_file" => input.parse_write("file_path", "content"),
            "replace" => input.parse_replace("file_path", ["old_string", "new_string", "allow_multiple"]),
            "run_shell_command" => input.parse_shell_command("command", Some("dir_path")),
            tool => unknown_tool::parse_other_tool(tool, &input, NON_WRITING_TOOLS),
        })
    }

    fn parse_mcp_tool(&self, payload: &LazyJsonObject) -> Option<McpToolName> {
        let context = payload.get_object("mcp_context");
        if let Some((server, tool)) = context.get_str("server_name").zip(context.get_str("tool_name")) {
            return Some(McpToolName::from_parts(&server, &tool));
        }
        McpToolName::from_joined_name(payload.get_str("tool_name")?.strip_prefix("mcp_")?, "_")
    }

    fn get_path_convention(&self) -> PathConvention {
        PathConvention::Gemini
    }

    /// Parses a command's exit code from the last lines of its output, where it appears only if it is nonzero.
    fn parse_tool_success(&self, payload: &LazyJsonObject) -> Option<bool> {
        let response = payload.get_object("tool_response");
        if response.contains_key("error") {
            return Some(false);
        }
        if payload.get_str("tool_name")? != "run_shell_command" {
            return Some(true);
        }
        let is_failure = |line: &str| {
            line.starts_with("Signal: ") || line.strip_prefix("Exit Code: ").is_some_and(|code| code != "0")
        };
        Some(!parse_finished_output(&response)?.lines().rev().take(5).any(is_failure))
    }

    fn parse_command_output(&self, payload: &LazyJsonObject) -> CommandOutput {
        let tail = parse_finished_output(&payload.get_object("tool_response")).unwrap_or_default();
        CommandOutput { tail, process_id: None }
    }

    /// Also detects a command that the user moved to the background.
    fn continues_in_background(&self, payload: &LazyJsonObject) -> bool {
        payload.get_object("tool_input").has_background_flag()
            || get_result_start(&payload.get_object("tool_response")).starts_with("Command moved to background")
    }

    fn supports_context(&self, hook: HookName, _: &LazyJsonObject) -> bool {
        matches!(hook, HookName::SessionStart | HookName::PromptSubmit | HookName::PostToolUse)
    }

    fn render_reply(&self, hook: HookName, reply: &HookResponse) -> HookOutput {
        let event_name = match hook {
            HookName::SessionStart => "SessionStart",
            HookName::PromptSubmit => "BeforeAgent",
            _ => "AfterTool",
        };
        let context = if hook == HookName::PreToolUse { None } else { reply.context.as_deref() };
        ReplyFields::default()
            .with_field("systemMessage", reply.notice.as_deref())
            .with_field("decision", reply.get_decision_reason().map(|_| "deny"))
            .with_field("reason", reply.get_decision_reason())
            .with_hook_specific_output(event_name, ReplyFields::default().with_field("additionalContext", context))
            .into_hook_output()
    }
}

/// Returns the undecoded text of a tool's `response`, after the tag that encloses it.
fn get_result_start<'a>(response: &LazyJsonObject<'a>) -> &'a str {
    let json = response.get_raw_value("llmContent").unwrap_or_default().trim_start_matches('"');
    json.strip_prefix(r"<untrusted_context>\n").unwrap_or(json)
}

/// Returns the tail of a shell command's `response`, or `None` if the command was cancelled or is still running.
fn parse_finished_output(response: &LazyJsonObject) -> Option<String> {
    if get_result_start(response).starts_with("Command ") {
        return None;
    }
    let tail = response.get_tail("llmContent")?;
    let output = tail.trim_start_matches("<untrusted_context>\n");
    Some(output.strip_prefix("Output: ").unwrap_or(output).into())
}
