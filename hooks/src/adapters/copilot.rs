//! The adapter for GitHub Copilot, in the CLI and in VS Code. They share one hook file, so a reply has both formats.
//!
//! For Claude Code's event names, the CLI sends snake_case keys and Claude Code's tool names with its own arguments.
//! For its own event names, and at the start of a subagent, it sends camelCase keys.

use pathrule_shared::event::{
    AgentId, Client, CommandOutput, HookName, HookResponse, McpToolName, ShellDialect, ToolAction,
};
use pathrule_shared::ipc::HookOutput;

use super::client_adapter::ClientAdapter;
use super::lazy_json::LazyJsonObject;
use super::reply_fields::ReplyFields;
use super::{claude, unknown_tool, vscode};

/// The tools that cannot change a project's files, or that wait for the user or a subagent.
const NON_WRITING_TOOLS: &str = "task ask_user report_intent update_todo exit_plan_mode task_complete skill sql \
    session_store_sql store_memory web_fetch web_search fetch_copilot_cli_documentation read_agent write_agent \
    list_agents read_bash stop_bash list_bash read_powershell stop_powershell list_powershell tool_search_tool";

/// The adapter for GitHub Copilot.
pub struct CopilotAdapter;

impl ClientAdapter for CopilotAdapter {
    fn get_client(&self) -> Client {
        Client::Copilot
    }

    fn matches_payload(&self, payload: &LazyJsonObject, configured_client: Client) -> bool {
        configured_client == Client::Claude && payload.contains_key("timestamp")
    }

    /// Prefers the parent's id as the session, because a subagent reports its own session id in only some events.
    fn parse_agent_id(&self, payload: &LazyJsonObject) -> Option<AgentId> {
        let find_first_value = |keys: &[&str]| keys.iter().find_map(|key| payload.get_nonempty_string(key));
        let session = find_first_value(&["parent_agent_id", "parentAgentId", "session_id", "sessionId"])?;
        Some(AgentId { session, subagent: find_first_value(&["agent_id", "agentId"]) })
    }

    /// Ignores a subagent's prompt, which starts with the injected start context and would be ranked as user input.
    /// Also ignores its `Stop`, whose reply is discarded. The `SubagentStop` that follows can be blocked.
    fn is_event_ignored(&self, hook: HookName, payload: &LazyJsonObject) -> bool {
        matches!(hook, HookName::PromptSubmit | HookName::Stop)
            && (payload.contains_key("agent_id") || payload.contains_key("agentId"))
    }

    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>> {
        let (tool_key, arguments_key) = get_tool_keys(payload);
        let tool = payload.get_str(tool_key)?;
        // A patch is passed as a string. Some releases also pass the arguments of other tools as a JSON string.
        let string_arguments = payload.get_str(arguments_key);
        let input = match string_arguments.as_deref().map(LazyJsonObject::parse_json) {
            Some(Some(input)) => input,
            Some(None) if matches!(&*tool, "apply_patch" | "Edit") => return Some(payload.parse_patch(arguments_key)),
            None if payload.is_truncated()
                && payload
                    .get_raw_value(arguments_key)
                    .is_none_or(|raw_value| raw_value.trim_start().starts_with('"')) =>
            {
                return Some(vec![ToolAction::TooLarge]);
            }
            _ => payload.get_object(arguments_key),
        };
        Some(match &*tool {
            // These are Claude Code's arguments, which would be routed here if its payload gained a `timestamp`.
            _ if input.contains_key("file_path") => claude::parse_tool_actions(&tool, &input),
            "view" | "Read" => input.parse_read("path"),
            "glob" | "Glob" => input.parse_listing(input.find_first_key(&["paths", "path"])),
            "grep" | "rg" | "Grep" => {
                let paths_key = input.find_first_key(&["paths", "path"]);
                input.append_content_search(input.parse_listing(paths_key), paths_key, "files_with_matches")
            }
            "create" | "Write" => input.parse_write("path", "file_text"),
            "edit" | "Edit" => input.parse_replace("path", ["old_str", "new_str", "replace_all"]),
            "bash" => input.parse_command_as(ShellDialect::Posix, "command", None),
            "powershell" | "PowerShell" => input.parse_command_as(ShellDialect::PowerShell, "command", None),
            "Bash" => input.parse_shell_command("command", None),
            tool @ ("write_bash" | "write_powershell") => {
                let dialect = if tool == "write_bash" { ShellDialect::Posix } else { ShellDialect::PowerShell };
                unknown_tool::mark_unknown(tool, &input, input.parse_command_as(dialect, "input", None))
            }
            tool if NON_WRITING_TOOLS.split_ascii_whitespace().any(|name| name == tool) => Vec::new(),
            tool => {
                vscode::parse_tool_actions(tool, &input).unwrap_or_else(|| claude::parse_tool_actions(tool, &input))
            }
        })
    }

    /// Parses VS Code's `mcp_SERVER_TOOL`, or the CLI's `SERVER-TOOL`. No built-in tool has a `-` in its name.
    fn parse_mcp_tool(&self, payload: &LazyJsonObject) -> Option<McpToolName> {
        let tool = payload.get_str(get_tool_keys(payload).0)?;
        if let Some(name) = tool.strip_prefix("mcp__") {
            return McpToolName::from_joined_name(name, "__");
        }
        vscode::parse_mcp_tool(&tool).or_else(|| McpToolName::from_joined_name(&tool, "-"))
    }

    /// Also detects a command that outlasted the CLI's wait, whose result ends with a status but no exit code.
    fn continues_in_background(&self, payload: &LazyJsonObject) -> bool {
        let (tool_key, arguments_key) = get_tool_keys(payload);
        let string_arguments = payload.get_str(arguments_key);
        let input = string_arguments.as_deref().and_then(LazyJsonObject::parse_json);
        let input = input.unwrap_or_else(|| payload.get_object(arguments_key));
        input.has_background_flag()
            || match &*payload.get_str(tool_key).unwrap_or_default() {
                "write_bash" | "write_powershell" => true,
                "bash" | "powershell" | "Bash" => {
                    let result = payload.get_object(payload.find_first_key(&["tool_result", "toolResult"]));
                    let output = result.get_raw_value(result.find_similar_key("textresultforllm")).unwrap_or_default();
                    output.rsplit_once('<').is_some_and(|(_, status)| status.contains("still running"))
                }
                tool => vscode::continues_in_background(tool, &input, payload),
            }
    }

    /// Returns only VS Code's terminals. The CLI starts each command in a new shell.
    fn parse_terminal_id(&self, payload: &LazyJsonObject) -> Option<String> {
        vscode::parse_terminal_id(&payload.get_str("tool_name")?, payload)
    }

    /// Parses a command's exit code from its output, which is the only field that reports it.
    fn parse_tool_success(&self, payload: &LazyJsonObject) -> Option<bool> {
        match split_status_line(payload) {
            Some((_, status)) => status.rsplit_once("with exit code ").map(|(_, exit_code)| exit_code == "0"),
            None => vscode::parse_tool_success(payload),
        }
    }

    fn parse_command_output(&self, payload: &LazyJsonObject) -> CommandOutput {
        let Some((tail, status)) = split_status_line(payload) else {
            return payload.parse_output_fields(&["tool_response"]);
        };
        CommandOutput { tail, process_id: parse_shell_id(&status).filter(|_| !status.contains("with exit code")) }
    }

    /// Parses the result of reading a background shell's output.
    fn parse_succeeded_processes(&self, _: HookName, payload: &LazyJsonObject) -> Vec<String> {
        if !matches!(payload.get_str(get_tool_keys(payload).0).as_deref(), Some("read_bash" | "read_powershell")) {
            return Vec::new();
        }
        let status = split_status_line(payload).map(|(_, status)| status).unwrap_or_default();
        if status.ends_with("with exit code 0") { Vec::from_iter(parse_shell_id(&status)) } else { Vec::new() }
    }

    fn supports_confirmation(&self) -> bool {
        true
    }

    fn render_reply(&self, hook: HookName, reply: &HookResponse) -> HookOutput {
        let fields = claude::build_reply_fields(hook, reply);
        match hook {
            HookName::Stop | HookName::SubagentStop => fields.with_hook_specific_output(
                hook.get_claude_event_name(),
                claude::add_block_decision(ReplyFields::default(), reply),
            ),
            HookName::PreToolUse => {
                claude::add_permission_decision(fields, reply).with_field("additionalContext", reply.context.as_deref())
            }
            _ => fields.with_field("additionalContext", reply.context.as_deref()),
        }
        .into_hook_output()
    }
}

/// Splits the result of the CLI's shell tools into the output's tail and the final `<status>`, without its brackets.
fn split_status_line(payload: &LazyJsonObject) -> Option<(String, String)> {
    let result = payload.get_object(payload.find_first_key(&["tool_result", "toolResult"]));
    let text = result.get_tail(result.find_first_key(&["text_result_for_llm", "textResultForLlm"]))?;
    let (tail, status) = text.strip_suffix('>')?.rsplit_once('<')?;
    Some((tail.into(), status.into()))
}

fn parse_shell_id(status: &str) -> Option<String> {
    status.split_once("shellId: ")?.1.split(' ').next().map(Into::into)
}

/// Returns the keys of the tool's name and of its arguments in `payload`.
fn get_tool_keys(payload: &LazyJsonObject) -> (&'static str, &'static str) {
    if payload.contains_key("toolName") { ("toolName", "toolArgs") } else { ("tool_name", "tool_input") }
}
