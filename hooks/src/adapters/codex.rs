//! The adapter for Codex. It accepts Claude Code's reply format, but discards a reply with an unknown key, and
//! ignores the `ask` decision.

use pathrule_shared::event::{Client, HookName, HookResponse, ToolAction};
use pathrule_shared::ipc::HookOutput;

use super::client_adapter::ClientAdapter;
use super::lazy_json::LazyJsonObject;
use super::{claude, unknown_tool};

/// The tools that cannot change a project's files, or that wait for the user or a subagent.
/// Codex prefixes a tool's name with its namespace, without a separator.
const NON_WRITING_TOOLS: &str = "update_plan request_user_input request_user_input_async send_message_to_user_async \
    request_permissions list_agent_models web_search tool_search wait sleep clocksleep spawn_agent send_input \
    send_message followup_task wait_agent resume_agent interrupt_agent close_agent list_agents get_goal create_goal \
    update_goal list_mcp_resources list_mcp_resource_templates read_mcp_resource";

/// The adapter for Codex.
pub struct CodexAdapter;

impl ClientAdapter for CodexAdapter {
    fn get_client(&self) -> Client {
        Client::Codex
    }

    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>> {
        let input = payload.get_object("tool_input");
        Some(match &*payload.get_str("tool_name")? {
            "apply_patch" => input.parse_patch("command"),
            // The tool has this name on Windows too, where it runs PowerShell.
            "Bash" => input.parse_shell_command("command", None),
            "view_image" => input.parse_read("path"),
            tool if is_non_writing_tool(tool) => Vec::new(),
            "write_stdin" => {
                unknown_tool::mark_unknown("write_stdin", &input, input.parse_shell_command("chars", None))
            }
            tool => claude::parse_tool_actions(tool, &input),
        })
    }

    /// Any command can become a session that receives input through `write_stdin`, which fires no hook, and the
    /// payload does not show whether it will. The after-event is sent only once the process has exited.
    fn continues_in_background(&self, payload: &LazyJsonObject) -> bool {
        payload.get_str("tool_name").is_some_and(|tool| tool == "Bash") && !payload.contains_key("tool_response")
    }

    fn parse_tool_success(&self, _: &LazyJsonObject) -> Option<bool> {
        None
    }

    fn render_reply(&self, hook: HookName, reply: &HookResponse) -> HookOutput {
        claude::build_reply_fields(hook, reply).into_hook_output()
    }
}

fn is_non_writing_tool(tool: &str) -> bool {
    let name = tool.strip_prefix("collaboration").unwrap_or(tool);
    NON_WRITING_TOOLS.split_ascii_whitespace().any(|known_name| known_name == name)
}
