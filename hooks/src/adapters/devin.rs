//! The adapter for Devin Local, Windsurf's default agent. Its hooks only enforce strict rules, and its rule file
//! instructs it to request context over MCP.

use pathrule_shared::event::{Client, CommandOutput, HookName, HookResponse, ToolAction};
use pathrule_shared::ipc::HookOutput;

use super::client_adapter::ClientAdapter;
use super::lazy_json::LazyJsonObject;
use super::reply_fields::ReplyFields;
use super::{claude, unknown_tool};

/// The tools that cannot change a project's files, or that wait for the user or a subagent.
const NON_WRITING_TOOLS: &str = "glob find_file_by_name notebook_read get_output kill_shell webfetch \
    web_search todo_write ask_user_question exit_plan_mode request_scope skill run_subagent read_subagent \
    mcp_list_servers mcp_list_tools mcp_read_resource";

/// The adapter for Windsurf's Devin Local agent.
pub struct DevinAdapter;

impl ClientAdapter for DevinAdapter {
    fn get_client(&self) -> Client {
        Client::Windsurf
    }

    /// Detects Devin by the absence of a transcript path and a working directory, or by its lowercase tool names.
    fn matches_payload(&self, payload: &LazyJsonObject, configured_client: Client) -> bool {
        let is_devin_tool = |tool: &str| matches!(tool, "read" | "write" | "edit" | "exec" | "apply_patch");
        configured_client == Client::Claude
            && !payload.contains_key("transcript_path")
            && !payload.contains_key("timestamp")
            && (payload.contains_key("prompt_id") && !payload.contains_key("cwd")
                || payload.get_str("tool_name").is_some_and(|tool| is_devin_tool(&tool)))
    }

    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>> {
        let input = payload.get_object("tool_input");
        Some(match &*payload.get_str("tool_name")? {
            "read" => input.parse_read("file_path"),
            "grep" => input.append_content_search(Vec::new(), "path", "content"),
            "write" => input.parse_write("file_path", "content"),
            "edit" => input.parse_replace("file_path", claude::REPLACE_KEYS),
            "notebook_edit" => input.parse_cell_edit(
                input.find_first_key(&["notebook_path", "file_path"]),
                ["edit_mode", "cell_id", "new_source"],
            ),
            "apply_patch" => input.parse_patch(input.find_first_key(&["patch", "raw_patch", "input", "command"])),
            "exec" => input.parse_shell_command("command", Some("workdir")),
            tool => unknown_tool::parse_other_tool(tool, &input, NON_WRITING_TOOLS),
        })
    }

    fn parse_terminal_id(&self, payload: &LazyJsonObject) -> Option<String> {
        if payload.get_str("tool_name")? != "exec" {
            return None;
        }
        payload.get_object("tool_input").get_nonempty_string("shell_id")
    }

    /// Reports only failures, because it is undocumented whether `success` reflects a command's exit code.
    fn parse_tool_success(&self, payload: &LazyJsonObject) -> Option<bool> {
        (payload.get_object("tool_response").get_raw_value("success") == Some("false")).then_some(false)
    }

    fn parse_command_output(&self, payload: &LazyJsonObject) -> CommandOutput {
        payload.get_object("tool_response").parse_output_fields(&["output"])
    }

    fn supports_context(&self, _: HookName, _: &LazyJsonObject) -> bool {
        false
    }

    fn render_reply(&self, _: HookName, reply: &HookResponse) -> HookOutput {
        claude::add_block_decision(ReplyFields::default(), reply).into_hook_output()
    }
}
