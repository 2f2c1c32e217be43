//! Parses the tools of VS Code's built-in agent, which runs Copilot's hooks.

use std::collections::BTreeMap;

use pathrule_shared::event::{FileEdit, McpToolName, ShellDialect, ToolAction};

use super::lazy_json::LazyJsonObject;
use super::tool_input::ReplaceKeys;
use super::unknown_tool;

const REPLACE_KEYS: ReplaceKeys = ["oldString", "newString", "replaceAll"];

/// VS Code truncates the server name in an MCP tool's name to this length.
const MAX_SERVER_NAME_LENGTH: usize = 13;
/// The tools that cannot change a project's files, or that wait for the user or a subagent.
const NON_WRITING_TOOLS: &str = "file_search semantic_search test_search search_workspace_symbols \
    list_code_usages vscode_listCodeUsages get_errors get_changed_files get_search_view_results test_failure \
    testFailure view_image read_project_structure create_directory get_terminal_output await_terminal kill_terminal \
    terminal_selection terminal_last_command get_task_output copilot_getNotebookSummary read_notebook_cell_output \
    fetch_webpage github_repo github_text_search open_simple_browser get_vscode_api vscode_searchExtensions_internal \
    manage_todo_list memory think tool_search ask_questions vscode_askQuestions vscode_get_confirmation switch_agent \
    runSubagent search_subagent execution_subagent";

/// Returns the actions of the tool named `tool`, whose arguments are `input`, or `None` if it is not one of VS Code's.
pub fn parse_tool_actions(tool: &str, input: &LazyJsonObject) -> Option<Vec<ToolAction>> {
    Some(match tool {
        "read_file" => input.parse_read("filePath"),
        "list_dir" => input.parse_listing("path"),
        "grep_search" => input.append_content_search(Vec::new(), "path", "content"),
        "create_file" => input.parse_write("filePath", "content"),
        "replace_string_in_file" => input.parse_replace("filePath", REPLACE_KEYS),
        "multi_replace_string_in_file" => parse_multi_file_replace(input),
        // A second model merges the snippet into the file, so only the added text is known.
        "insert_edit_into_file" => {
            input.parse_edit("filePath", || FileEdit::Fragment(input.get_string("code").unwrap_or_default()))
        }
        "edit_notebook_file" => input.parse_cell_edit("filePath", ["editType", "cellId", "newCode"]),
        "editFiles" => {
            let actions = input
                .iter_strings("files")
                .map(|file| ToolAction::Edit((*file).into(), FileEdit::Fragment(String::new())));
            actions.collect()
        }
        "apply_patch" => input.parse_patch("input"),
        "run_in_terminal" => input.parse_shell_command("command", None),
        // The text may be input for a program that is running in the terminal.
        "send_to_terminal" => unknown_tool::mark_unknown(tool, input, input.parse_shell_command("command", None)),
        "create_and_run_task" => unknown_tool::mark_unknown(tool, input, parse_task(input).into_iter().collect()),
        _ if NON_WRITING_TOOLS.split_ascii_whitespace().any(|name| name == tool) => Vec::new(),
        _ => return None,
    })
}

/// Parses `tool` as `mcp_SERVER_TOOL`.
pub fn parse_mcp_tool(tool: &str) -> Option<McpToolName> {
    Some(McpToolName::from_joined_name(tool.strip_prefix("mcp_")?, "_")?.with_max_server_length(MAX_SERVER_NAME_LENGTH))
}

/// Returns whether `tool` returns before its command has finished, although `input` has no background flag.
pub fn continues_in_background(tool: &str, input: &LazyJsonObject, payload: &LazyJsonObject) -> bool {
    match tool {
        "send_to_terminal" | "run_task" => true,
        "create_and_run_task" => input.get_object("task").has_background_flag(),
        "run_in_terminal" => {
            let response = payload.get_raw_value("tool_response").unwrap_or_default();
            ["still be running", "still running", "to the background"].iter().any(|text| response.contains(text))
        }
        _ => false,
    }
}

/// Detects a failed command. VS Code reports only a nonzero exit code, and only with shell integration.
pub fn parse_tool_success(payload: &LazyJsonObject) -> Option<bool> {
    if payload.get_str("tool_name")? != "run_in_terminal" {
        return None;
    }
    let output = payload.get_tail("tool_response")?;
    let exit_code = output.lines().rev().take(4).find_map(|line| line.strip_prefix("Command exited with code "))?;
    (exit_code != "0").then_some(false)
}

/// Returns the terminal that `tool` uses. Foreground commands share one, and each background command gets a new one.
pub fn parse_terminal_id(tool: &str, payload: &LazyJsonObject) -> Option<String> {
    let get_input = || payload.get_object("tool_input");
    match tool {
        "run_in_terminal" if !get_input().has_background_flag() => Some(String::new()),
        "send_to_terminal" => {
            let input = get_input();
            Some(input.get_raw_value(input.find_first_key(&["id", "terminalId"])).unwrap_or_default().into())
        }
        _ => None,
    }
}

/// Returns the command of the task in `input`.
fn parse_task(input: &LazyJsonObject) -> Option<ToolAction> {
    let task = input.get_object("task");
    let mut working_directory = input.get_path("workspaceFolder").unwrap_or_default();
    if let Some(directory) = task.get_object("options").get_str("cwd") {
        working_directory.push(directory.replace("${workspaceFolder}", "."));
    }
    let command = unknown_tool::parse_command_line(&task)?;
    Some(ToolAction::Shell {
        command,
        working_directory: Some(working_directory),
        dialect: ShellDialect::PLATFORM_DEFAULT,
    })
}

/// Returns one edit for each file, with that file's replacements in order.
fn parse_multi_file_replace(input: &LazyJsonObject) -> Vec<ToolAction> {
    if input.is_truncated() {
        return vec![ToolAction::TooLarge];
    }
    let mut replacements_by_file = BTreeMap::<_, Vec<_>>::new();
    for edit in input.iter_objects("replacements") {
        if let Some(file) = edit.get_path("filePath") {
            replacements_by_file.entry(file).or_default().push(edit.parse_replacement(REPLACE_KEYS));
        }
    }
    replacements_by_file
        .into_iter()
        .map(|(file, replacements)| ToolAction::Edit(file, FileEdit::Replace(replacements)))
        .collect()
}
