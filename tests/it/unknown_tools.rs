//! Rule enforcement for MCP tools, persistent terminals and corrected paths. Commands are only payload text.

use serde_json::{Value, json};

use crate::sandbox::{ProcessOutput, Sandbox};

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("generated", "path: /gen\nread_only: true", "Run the generator.");
    sandbox.write_rule("no-console", "path: /web\nforbid_text: 'console\\.log\\('", "Use the logger.");
    sandbox.write_rule("no-force", "forbid_command: git push --force|-f", "Do not rewrite history.");
    sandbox.write_file("gen/a.ts", "old\n");
    sandbox.write_file("web/app.ts", "old\nconsole.log(existing)\n");
    sandbox.commit_all();
    sandbox
}

fn send_event(sandbox: &Sandbox, client: &str, event: &str, tool: &str, input: &Value) -> ProcessOutput {
    let payload = json!({ "session_id": "s", "cwd": sandbox.repository, "tool_name": tool, "tool_input": input });
    sandbox.run_hook(client, event, &payload)
}

/// Asserts that the call is denied by the rule `expected_rule`, or passes if that is empty.
#[track_caller]
fn assert_decision(sandbox: &Sandbox, client: &str, tool: &str, input: &Value, expected_rule: &str) {
    let stdout = send_event(sandbox, client, "pre-tool-use", tool, input).stdout;
    let is_denied = stdout.contains(r#""deny""#);
    assert_eq!(is_denied, !expected_rule.is_empty(), "{tool} {input}: {stdout}");
    assert!(!is_denied || stdout.contains(&format!("[rule {expected_rule};")), "{tool} {input}: {stdout}");
}

#[test]
fn denies_mcp_call_whose_arguments_show_violation() {
    let sandbox = create_sandbox();
    let edits = json!([{ "oldText": "old", "newText": "console.log(1)" }]);
    let build_symbol_edit = |path, body| json!({ "name_path": "f", "relative_path": path, "body": body });
    for (tool, input, expected_rule) in [
        ("fs__write_file", json!({ "path": "gen/a.ts", "content": "x" }), "generated"),
        ("fs__write_file", json!({ "path": "web/b.ts", "content": "x" }), ""),
        ("fs__edit_file", json!({ "path": "web/app.ts", "edits": edits }), "no-console"),
        ("fs__edit_file", json!({ "path": "web/app.ts", "edits": edits, "dryRun": true }), ""),
        ("fs__move_file", json!({ "source": "gen/a.ts", "destination": "a.ts" }), "generated"),
        ("fs__copy_file", json!({ "source": "gen/a.ts", "destination": "web" }), ""),
        ("fs__apply_patch", json!({ "patch": "--- a/gen/a.ts\n+++ b/gen/a.ts\n@@\n-old\n+new\n" }), "generated"),
        ("serena__replace_symbol_body", build_symbol_edit("gen/a.ts", "old"), "generated"),
        ("serena__replace_symbol_body", build_symbol_edit("web/app.ts", "console.log(1)"), "no-console"),
        ("serena__replace_symbol_body", build_symbol_edit("web/app.ts", "new\nconsole.log(existing)"), ""),
        ("shell__run_command", json!({ "command": "git push -f" }), "no-force"),
        ("github__create_or_update_file", json!({ "owner": "o", "repo": "r", "path": "gen/a.ts", "content": "x" }), ""),
    ] {
        assert_decision(&sandbox, "claude", &format!("mcp__{tool}"), &input, expected_rule);
    }
    let agent = sandbox.create_agent("moved").with_field("cwd", sandbox.get_path("web"));
    let reply = agent.send_tool_call("mcp__fs__write_file", json!({ "path": "gen/b.ts", "content": "x" }));
    assert_eq!(reply.get_reply_field("permissionDecision"), "deny");
    let reply = agent.send_tool_call("mcp__fs__delete_file", json!({ "path": ".pathrule/rules/generated.md" }));
    assert_eq!(reply.get_reply_field("permissionDecision"), "ask");
}

#[test]
fn mcp_read_delivers_items() {
    let sandbox = create_sandbox();
    let reply = send_event(&sandbox, "claude", "pre-tool-use", "mcp__fs__read_file", &json!({ "path": "web/app.ts" }));
    assert!(reply.get_context().contains("Use the logger."), "{reply:?}");
}

#[test]
fn blocks_stop_after_write_that_arguments_do_not_show() {
    let background_command = json!({ "command": "./generate", "run_in_background": true });
    // Codex sends no after-event while a session is open.
    for (client, tool, input, events_before_write, events_after_write) in [
        ("claude", "mcp__x__codemod", json!({}), &["pre-tool-use"][..], &["post-tool-use"][..]),
        ("claude", "Bash", background_command, &["pre-tool-use", "post-tool-use"], &[]),
        ("codex", "Bash", json!({ "command": "bash" }), &["pre-tool-use"], &[]),
    ] {
        let sandbox = create_sandbox();
        for event in events_before_write {
            send_event(&sandbox, client, event, tool, &input);
        }
        sandbox.write_file("web/b.ts", "console.log(1)\n");
        for event in events_after_write {
            send_event(&sandbox, client, event, tool, &input);
        }
        let stdout = send_event(&sandbox, client, "stop", "", &Value::Null).stdout;
        assert!(stdout.contains(r#""block""#) && stdout.contains("web/b.ts"), "{client} {tool}: {stdout}");
    }
}

#[test]
fn vscode_terminal_retains_directory_of_finished_call() {
    let sandbox = create_sandbox();
    let run_to_completion = |command: &str| {
        for event in ["pre-tool-use", "post-tool-use"] {
            send_event(&sandbox, "copilot", event, "run_in_terminal", &json!({ "command": command }));
        }
    };
    let assert_write = |is_background: bool, expected_rule| {
        let input = json!({ "command": "echo x > a.ts", "isBackground": is_background });
        assert_decision(&sandbox, "copilot", "run_in_terminal", &input, expected_rule);
    };
    run_to_completion("cd gen");
    assert_write(false, "generated");
    assert_write(true, "");
    run_to_completion("cd absent");
    assert_write(false, "generated");
    run_to_completion("cd ..");
    assert_write(false, "");
    // The user declines this call, so no after-event follows.
    assert_decision(&sandbox, "copilot", "run_in_terminal", &json!({ "command": "cd gen" }), "");
    assert_write(false, "");
}

#[test]
fn denies_command_in_vscode_terminal_input_and_task() {
    let sandbox = create_sandbox();
    let task = json!({ "label": "Push", "type": "shell", "command": "git", "args": ["push", "-f"] });
    assert_decision(
        &sandbox,
        "copilot",
        "send_to_terminal",
        &json!({ "id": "1", "command": "git push -f" }),
        "no-force",
    );
    let input = json!({ "workspaceFolder": sandbox.repository, "task": task });
    assert_decision(&sandbox, "copilot", "create_and_run_task", &input, "no-force");
}

#[test]
fn checks_path_that_gemini_corrects() {
    let sandbox = create_sandbox();
    sandbox.write_file("web/twice.ts", "old\n");
    sandbox.write_file("api/twice.ts", "old\n");
    sandbox.write_file("@web/index.ts", "");
    for (tool, path, expected_rule) in [
        ("replace", "app.ts", "no-console"),
        ("replace", "@a.ts", "generated"),
        ("replace", "twice.ts", ""),
        ("write_file", "app.ts", ""),
        ("write_file", "@gen/b.ts", "generated"),
        ("write_file", "@/gen/b.ts", "generated"),
        ("write_file", "%67en/b.ts", "generated"),
        ("write_file", "g\0en/b.ts", "generated"),
        ("write_file", "@web/b.ts", ""),
    ] {
        let text = "console.log(1)";
        let input = json!({ "file_path": path, "old_string": "old", "new_string": text, "content": text });
        assert_decision(&sandbox, "gemini", tool, &input, expected_rule);
    }
}

#[cfg(unix)]
#[test]
fn upgraded_cursor_command_reads_piped_and_heredoc_payload() {
    let sandbox = create_sandbox();
    let old_hooks = json!({ "preToolUse": [{ "command": "pathrule-hook cursor pre-tool-use; exit 0", "timeout": 7 }] });
    sandbox.write_file(".cursor/hooks.json", json!({ "version": 1, "hooks": old_hooks }).to_string());
    sandbox.run_pathrule(&["install-hooks", "--client", "cursor"]).assert_success();
    let settings: Value = serde_json::from_str(&sandbox.read_file(".cursor/hooks.json")).unwrap();
    let [handler] = &settings["hooks"]["preToolUse"].as_array().unwrap()[..] else { panic!("{settings}") };
    assert_eq!(handler["timeout"], 7);

    let command = handler["command"].as_str().unwrap();
    let payload =
        json!({ "cursor_version": "3", "tool_name": "Delete", "tool_input": { "path": "gen/a.ts" } }).to_string();
    for (script, stdin) in [(command.into(), &*payload), (format!("{command} <<'EOF'\n{payload}\nEOF"), "")] {
        let reply = crate::sandbox::run_command(sandbox.create_command("sh").args(["-c", &script]), stdin);
        assert_eq!(reply.parse_json()["permission"], "deny", "{script}");
    }
}

#[test]
fn doctor_and_hook_detect_each_project_switch() {
    for (client, file, text, key) in [
        ("claude", ".claude/settings.json", r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "features.hooks"),
        ("copilot", ".github/copilot/settings.json", r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, "hooksConfig.enabled"),
        ("vscode", ".vscode/settings.json", r#"{"chat.useHooks": false}"#, "chat.useHooks"),
    ] {
        let sandbox = create_sandbox();
        sandbox.run_pathrule(&["install-hooks", "--user", "--client", client]).assert_success();
        let reply = sandbox.create_agent("s").send_write_call(file, text);
        assert_eq!(reply.get_reply_field("permissionDecision"), "ask", "{client}");

        sandbox.write_file(file, text);
        let report = sandbox.run_json(&["doctor"]);
        let is_expected = |finding: &Value| {
            finding["level"] == "problem" && finding["message"].as_str().unwrap().contains(&format!("by `{key}` in"))
        };
        assert!(report["findings"].as_array().unwrap().iter().any(is_expected), "{client}: {report}");
    }
}
