//! Tests of the tool calls that the adapters parse.

use pathrule_shared::event::{EventKind, FileEdit, ToolAction, ToolCall};
use pathrule_shared::ipc::HookCall;
use serde_json::{Value, json};

fn parse_call(client: &str, payload: &Value) -> ToolCall {
    let payload = payload.to_string();
    let (event, payload) = ("pre-tool-use", payload.as_bytes());
    let call = HookCall { client, event, cwd: "/repo".into(), payload, ..HookCall::default() };
    let EventKind::BeforeTool(call) = super::parse_event(&call).unwrap().0.kind else { panic!("not a tool call") };
    call
}

fn parse_tool(client: &str, tool: &str, input: &Value) -> ToolCall {
    parse_call(client, &json!({ "tool_name": tool, "tool_input": input }))
}

fn describe_action(action: &ToolAction) -> String {
    let description = match action {
        ToolAction::Read(path) => format!("read {}", path.display()),
        ToolAction::List(path) => format!("list {}", path.display()),
        ToolAction::Search(search) => {
            format!("search {} {}", search.path.display(), search.pattern.as_deref().unwrap_or_default())
        }
        ToolAction::Edit(path, FileEdit::Write(text)) => format!("write {} {text}", path.display()),
        ToolAction::Edit(path, FileEdit::Fragment(text)) => format!("fragment {} {text}", path.display()),
        ToolAction::Edit(path, FileEdit::Replace(edits)) => {
            format!("replace {} {}>{}", path.display(), edits[0].old_text, edits[0].new_text)
        }
        ToolAction::Edit(path, FileEdit::Delete) => format!("delete {}", path.display()),
        ToolAction::Move { from, to } => format!("move {} {}", from.display(), to.display()),
        ToolAction::Copy { from, to } => format!("copy {} {}", from.display(), to.display()),
        ToolAction::Shell { command, .. } => format!("shell {command}"),
        ToolAction::Patch(_) => "patch".into(),
        other => format!("{other:?}"),
    };
    description.trim_end().replace('\\', "/")
}

/// Each line has an MCP tool, its arguments and the expected actions after `Unknown`.
const INFERENCE_CASES: &str = r#"
filesystem__write_file | {"path":"a.ts","content":"x"} | write a.ts x
filesystem__edit_file | {"path":"a.ts","edits":[{"oldText":"o","newText":"n"}],"dryRun":false} | replace a.ts o>n
filesystem__edit_file | {"path":"a.ts","edits":[{"oldText":"o","newText":"n"}],"dryRun":true} | read a.ts
filesystem__move_file | {"source":"a","destination":"b"} | move a b
filesystem__read_text_file | {"path":"a.ts"} | read a.ts
filesystem__read_multiple_files | {"paths":["a","b"]} | read a, read b
filesystem__create_directory | {"path":"gen"} | list gen
filesystem__search_files | {"path":"src","pattern":"x"} | list src
filesystem__get_file_info | {"path":"a.ts"} | list a.ts
serena__search_for_pattern | {"relative_path":"src","substring_pattern":"x"} | list src, search src (?i)x
serena__create_text_file | {"relative_path":"a.ts","content":"x"} | write a.ts x
serena__replace_symbol_body | {"name_path":"f","relative_path":"a.ts","body":"x"} | fragment a.ts x
serena__insert_after_symbol | {"name_path":"f","relative_path":"a.ts","body":"x"} | fragment a.ts x
serena__replace_content | {"relative_path":"a.ts","needle":"o","repl":"n","mode":"literal"} | replace a.ts o>n
serena__replace_content | {"relative_path":"a.ts","needle":"o.*","repl":"n","mode":"regex"} | fragment a.ts n
serena__delete_lines | {"relative_path":"a.ts","start_line":1,"end_line":2} | fragment a.ts
serena__find_symbol | {"name_path":"f","relative_path":"a.ts"} | read a.ts
serena__execute_shell_command | {"command":"git push -f"} | shell git push -f
serena__write_memory | {"memory_name":"a.md","content":"x"} |
desktop-commander__write_file | {"path":"a.ts","content":"x","mode":"append"} | replace a.ts >x
desktop-commander__write_file | {"path":"a.ts","content":"x","mode":"rewrite"} | write a.ts x
desktop-commander__edit_block | {"file_path":"a.ts","old_string":"o","new_string":"n"} | replace a.ts o>n
desktop-commander__start_process | {"command":"ls","timeout_ms":1} | shell ls
desktop-commander__interact_with_process | {"pid":1,"input":"ls"} | shell ls
jetbrains__create_new_file | {"pathInProject":"a.ts","text":"x","projectPath":"/p"} | write /p/a.ts x
jetbrains__replace_text_in_file | {"pathInProject":"a.ts","oldText":"o","newText":"n"} | replace a.ts o>n
jetbrains__execute_terminal_command | {"command":"ls"} | shell ls
jetbrains__get_file_text_by_path | {"pathInProject":"a.ts"} | read a.ts
x__str_replace_editor | {"command":"view","path":"a.ts"} | read a.ts
x__str_replace_editor | {"command":"str_replace","path":"a.ts","old_str":"o","new_str":"n"} | replace a.ts o>n
x__writeFiles | {"files":[{"filePath":"a","content":"x"},{"filePath":"b","content":"y"}]} | write a x, write b y
x__delete_file | {"path":"a"} | delete a
x__copy_file | {"src":"a","dest":"b"} | copy a b
x__apply_patch | {"patch":"--- a/a\n+++ b/a\n@@\n+x"} | patch
x__apply_diff | {"path":"a.ts","diff":"@@\n-o\n+n"} | fragment a.ts n
x__run | {"command":["git","push"],"args":["-f"]} | shell 'git' 'push' '-f'
debugger__remove_breakpoint | {"file":"a.ts","line":1} |
review__create_comment | {"path":"a.ts","body":"x"} |
http__delete | {"path":"/users/1"} |
github__create_or_update_file | {"owner":"o","repo":"r","path":"a.ts","content":"x"} |
work__delete_file | {"owner":"o","repo":"r","path":"a.ts"} |
postgres__execute | {"command":"rm -rf gen"} |
x__run_command | {"host":"h","command":"rm -rf gen"} |
"#;

#[test]
fn infers_actions_of_mcp_tool_from_name_and_arguments() {
    let mut mismatches = Vec::new();
    for case in INFERENCE_CASES.trim().lines() {
        let [tool, input, expected] = case.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{case}") };
        let call = parse_tool("claude", &format!("mcp__{tool}"), &serde_json::from_str(input).unwrap());
        assert!(matches!(call.actions[0], ToolAction::Unknown { .. }), "{case}");
        let actual = call.actions[1..].iter().map(describe_action).collect::<Vec<_>>().join(", ");
        if actual != expected {
            mismatches.push(format!("{case}\n  actual: {actual}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn every_client_spelling_yields_same_mcp_tool_and_write() {
    let input = json!({ "path": "a.ts", "content": "x" });
    let context = json!({ "server_name": "my-fs", "tool_name": "write_file" });
    let tool_info = json!({ "mcp_server_name": "my-fs", "mcp_tool_name": "write_file", "mcp_tool_arguments": input });
    for call in [
        parse_tool("claude", "mcp__my-fs__write_file", &input),
        parse_tool("codex", "mcp__my_fs__write_file", &input),
        parse_tool("copilot", "my-fs-write_file", &input),
        parse_tool("copilot", "mcp_my-fs_write_file", &input),
        parse_tool("windsurf", "mcp__my-fs__write_file", &input),
        parse_call("copilot", &json!({ "toolName": "my-fs-write_file", "toolArgs": input.to_string() })),
        parse_call("gemini", &json!({ "tool_name": "write_file", "tool_input": input, "mcp_context": context })),
        parse_call(
            "cursor",
            &json!({ "tool_name": "MCP:write_file", "tool_input": input, "mcp_server_name": "my-fs" }),
        ),
        parse_call("windsurf", &json!({ "agent_action_name": "pre_mcp_tool_use", "tool_info": tool_info })),
    ] {
        let tool = call.mcp_tool.as_ref().unwrap();
        assert!(tool.matches_pattern("my-fs/write_file") && !tool.matches_pattern("fs/*"), "{call:?}");
        assert_eq!(describe_action(&call.actions[1]), "write a.ts x");
    }
}

#[test]
fn only_unlisted_tool_has_unknown_action() {
    for (client, tools) in [
        ("claude", "TodoWrite Agent AskUserQuestion mcp__pathrule__pathrule_write_rule"),
        ("codex", "update_plan collaborationspawn_agent"),
        ("copilot", "task WebFetch manage_todo_list runSubagent pathrule-pathrule_get_context"),
        ("cursor", "Task MCP:pathrule_get_context"),
        ("gemini", "invoke_agent write_todos mcp_pathrule_pathrule_get_context"),
        ("windsurf", "todo_write"),
    ] {
        for tool in tools.split(' ') {
            assert_eq!(parse_tool(client, tool, &json!({})).actions, [], "{client} {tool}");
        }
        let [first, second] = [1, 2].map(|value| parse_tool(client, "NewTool", &json!({ "value": value })).actions);
        assert!(matches!(first[..], [ToolAction::Unknown { .. }]) && first != second, "{client}");
    }
}

#[test]
fn detects_call_that_continues_in_background() {
    let still_running =
        json!({ "text_result_for_llm": "<command with shellId: 0 is still running after 30 seconds.>" });
    for (client, tool, extra_input, (result_key, result), expected) in [
        ("claude", "Bash", json!({}), ("tool_response", json!({})), false),
        ("claude", "Bash", json!({ "run_in_background": true }), ("", json!(null)), true),
        ("claude", "Bash", json!({}), ("tool_response", json!({ "backgroundTaskId": "1" })), true),
        ("claude", "Agent", json!({ "run_in_background": true }), ("", json!(null)), false),
        ("codex", "Bash", json!({}), ("", json!(null)), true),
        ("codex", "Bash", json!({}), ("tool_response", json!("")), false),
        ("copilot", "Bash", json!({ "mode": "async" }), ("", json!(null)), true),
        ("copilot", "Bash", json!({}), ("tool_result", still_running), true),
        ("copilot", "run_in_terminal", json!({ "isBackground": true }), ("", json!(null)), true),
        ("copilot", "run_in_terminal", json!({ "isBackground": false }), ("", json!(null)), false),
        ("copilot", "send_to_terminal", json!({}), ("", json!(null)), true),
        ("gemini", "run_shell_command", json!({ "is_background": true }), ("", json!(null)), true),
    ] {
        let mut payload = json!({ "tool_name": tool, "tool_input": extra_input, result_key: result });
        payload["tool_input"]["command"] = "make".into();
        assert_eq!(parse_call(client, &payload).continues_in_background, expected, "{client} {payload}");
    }
}
