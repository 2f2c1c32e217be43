//! The hook adapters: each client's payloads are parsed, and each reply has that client's format.

#[path = "../clients/payloads.rs"]
mod payloads;

use pathrule_shared::ipc::USER_FLAG;
use pathrule_shared::limits;
use serde_json::{Value, json};

use self::payloads::{SENDERS, Sender};
use crate::sandbox::{HOOK_EXECUTABLE, ProcessOutput, Sandbox, run_command};

/// The kinds of payload that change a file.
const WRITE_PAYLOAD_KINDS: [&str; 5] = ["edit", "edits", "insert", "patch", "write"];

/// Creates a workspace that contains the file that the sample payloads refer to.
fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_file("src/app.txt", "hello\n");
    sandbox
}

fn find_sender(name: &str) -> &'static Sender {
    SENDERS.iter().find(|sender| sender.name == name).unwrap()
}

impl Sender {
    /// Sends the sample payload of `kind` to this client's hook. Returns `None` if the client has no such payload.
    fn send_payload(&self, sandbox: &Sandbox, kind: &str) -> Option<ProcessOutput> {
        self.send_modified_payload(sandbox, self.client, kind, |payload| payload)
    }

    /// Applies `modify` to the sample payload of `kind`, and sends it to the hook installed for `hook_client`.
    /// Each pair of sender and `hook_client` uses its own session.
    fn send_modified_payload(
        &self,
        sandbox: &Sandbox,
        hook_client: &str,
        kind: &str,
        modify: impl Fn(String) -> String,
    ) -> Option<ProcessOutput> {
        let (event, payload) =
            self.build_payload(kind, &sandbox.repository, &format!("{}-{hook_client}", self.name))?;
        Some(run_command(sandbox.create_command(HOOK_EXECUTABLE).args([hook_client, event]), modify(payload)))
    }

    /// Returns the text of `reply` that this client adds to the model's context, or an empty string.
    fn get_context(&self, reply: &ProcessOutput) -> String {
        let pointer = match self.name {
            "copilot" | "copilot-pascal-case" => "/additionalContext",
            "cursor" => "/additional_context",
            _ => "/hookSpecificOutput/additionalContext",
        };
        get_string_field(reply, pointer).unwrap_or_default()
    }

    /// Returns the reason if this client interprets `reply` as a denial of the tool call.
    fn get_denial_reason(&self, reply: &ProcessOutput) -> Option<String> {
        let (decision_pointer, deny_value, reason_pointer) = match self.name {
            "cascade" => return (reply.status == Some(2)).then(|| reply.stderr.clone()),
            "copilot" => ("/permissionDecision", "deny", "/permissionDecisionReason"),
            "cursor" => ("/permission", "deny", "/agent_message"),
            "gemini" => ("/decision", "deny", "/reason"),
            "devin" => ("/decision", "block", "/reason"),
            _ => ("/hookSpecificOutput/permissionDecision", "deny", "/hookSpecificOutput/permissionDecisionReason"),
        };
        let is_denied = get_string_field(reply, decision_pointer).as_deref() == Some(deny_value);
        if is_denied { get_string_field(reply, reason_pointer) } else { None }
    }

    /// Returns the reason if this client interprets `reply` as blocking the stop event.
    fn get_stop_block_reason(&self, reply: &ProcessOutput) -> Option<String> {
        match self.name {
            "cursor" => get_string_field(reply, "/followup_message"),
            "vscode" => get_string_field(reply, "/hookSpecificOutput/decision")
                .and(get_string_field(reply, "/hookSpecificOutput/reason")),
            _ => get_string_field(reply, "/decision").and(get_string_field(reply, "/reason")),
        }
    }
}

/// Asserts that the hook exited with code 0, and returns the string at the JSON `pointer` in `reply`, if any.
fn get_string_field(reply: &ProcessOutput, pointer: &str) -> Option<String> {
    assert_eq!(reply.status, Some(0), "{reply:?}");
    let json = if reply.stdout.is_empty() { Value::Null } else { reply.parse_json() };
    json.pointer(pointer)?.as_str().map(String::from)
}

#[test]
fn each_item_is_delivered_once_on_event_that_supports_context() {
    let sandbox = create_sandbox();
    sandbox.write_rule("root", "title: Root", "ROOT-TEXT");
    sandbox.write_rule("src", "title: Source\npath: /src", "SRC-TEXT");
    for sender in SENDERS.iter().filter(|sender| sender.client != "windsurf") {
        let delivered = ["start", "read", "after_read", "read", "after_read"].map(|kind| {
            let context = sender.get_context(&sender.send_payload(&sandbox, kind).unwrap());
            ["ROOT-TEXT", "SRC-TEXT"].into_iter().filter(|text| context.contains(text)).collect::<String>()
        });
        let expected = match sender.name {
            "cursor" | "gemini" => ["ROOT-TEXT", "", "SRC-TEXT", "", ""],
            _ => ["ROOT-TEXT", "SRC-TEXT", "", "", ""],
        };
        assert_eq!(delivered, expected, "{}", sender.name);
    }
}

#[test]
fn prompt_gets_context_only_in_clients_that_support_it() {
    let sandbox = create_sandbox();
    sandbox.write_rule("src", "title: Source\npath: /src", "SRC-TEXT");
    sandbox.write_memory("quoted", "title: Zebra quokka\npath: /zoo", "ZOO-TEXT");
    for sender in SENDERS.iter().filter(|sender| sender.name != "cascade") {
        let insert_quoted_text = |payload: String| payload.replace("Sample text", "Zebra quokka in zoo/a.txt");
        let context = sender
            .get_context(&sender.send_modified_payload(&sandbox, sender.client, "prompt", insert_quoted_text).unwrap());
        assert_eq!(context.contains("SRC-TEXT"), sender.name != "devin", "{}", sender.name);
        assert!(!context.contains("ZOO-TEXT"), "{}", sender.name);
    }
}

#[test]
fn allowed_call_gets_no_permission_decision() {
    let sandbox = create_sandbox();
    sandbox.write_rule("text", "forbid_text: forbidden\nforbid_command: git push", "No.");
    for sender in SENDERS {
        for reply in
            WRITE_PAYLOAD_KINDS.iter().chain(&["shell", "read"]).filter_map(|kind| sender.send_payload(&sandbox, kind))
        {
            let stdout = reply.assert_success().stdout;
            assert!(!stdout.contains("ecision") && !stdout.contains("permission"), "{}: {stdout}", sender.name);
            assert!(sender.name != "cursor" || stdout.is_empty(), "{stdout}");
        }
    }
}

#[test]
fn every_write_and_command_payload_is_denied_with_reason() {
    for front_matter in
        ["forbid_text: goodbye|fresh", "read_only: true\npath: /src", "forbid_text: goodbye|fresh\npath: /src"]
    {
        let sandbox = create_sandbox();
        sandbox.write_rule("files", front_matter, "Do it differently.");
        sandbox.write_rule("commands", "forbid_command: ls", "Do it differently.");
        for sender in SENDERS {
            let mut hook_clients = vec![sender.client];
            // These clients also run the hooks in Claude Code's configuration.
            if matches!(sender.name, "copilot-pascal-case" | "vscode" | "cursor" | "devin") {
                hook_clients.push("claude");
            }
            for kind in WRITE_PAYLOAD_KINDS.iter().chain(&["shell"]) {
                for hook_client in &hook_clients {
                    let prepend_bom = |payload| format!("\u{feff}{payload}");
                    let Some(reply) = sender.send_modified_payload(&sandbox, hook_client, kind, prepend_bom) else {
                        continue;
                    };
                    let reason = sender.get_denial_reason(&reply).unwrap_or_default();
                    assert!(
                        reason.contains("Do it differently."),
                        "{} {kind} via {hook_client}, {front_matter}: {reply:?}",
                        sender.name
                    );
                }
            }
        }
    }
}

#[test]
fn ask_decision_is_sent_only_to_clients_that_support_it() {
    let sandbox = create_sandbox();
    sandbox.write_rule("ask", "forbid_command: ls\nenforcement: confirm", "Ask first.");
    for sender in SENDERS {
        let reply = sender.send_payload(&sandbox, "shell").unwrap();
        let can_prompt_user = matches!(sender.client, "claude" | "copilot");
        assert_eq!(
            (reply.stdout.contains(r#":"ask""#), sender.get_denial_reason(&reply).is_none()),
            (can_prompt_user, can_prompt_user),
            "{reply:?}"
        );
    }
}

#[test]
fn must_read_rule_denies_only_first_write() {
    let sandbox = create_sandbox();
    sandbox.write_rule("first", "path: /src\nenforcement: strict", "READ-ME");
    for sender in SENDERS {
        let denials = [(); 2].map(|()| sender.get_denial_reason(&sender.send_payload(&sandbox, "edit").unwrap()));
        assert_eq!(
            denials.map(|reason| reason.map(|text| text.contains("READ-ME"))),
            [Some(true), None],
            "{}",
            sender.name
        );
    }
}

#[test]
fn stop_event_is_blocked_until_required_command_succeeds() {
    let sandbox = create_sandbox();
    sandbox.write_rule("listed", "path: /src\nrequire_command: ls", "List it.");
    let exit_status_markers = [
        ("copilot", "exit code 0", "exit code 1"),
        ("copilot-pascal-case", "exit code 0", "exit code 1"),
        ("gemini", r"\nProcess Group", r"\nExit Code: 1\nProcess Group"),
        ("cursor", r#"exitCode\":0"#, r#"exitCode\":1"#),
    ];
    for (name, success_marker, failure_marker) in exit_status_markers.into_iter().chain([
        ("vscode", "", ""),
        ("devin", "", ""),
        ("claude", "", ""),
        ("codex", "", ""),
    ]) {
        let sender = find_sender(name);
        for is_failing in [false, true] {
            sandbox.write_file("src/app.txt", "hello\n");
            let send_event = |event: Option<&str>, kind: &str| {
                let (default_event, payload) =
                    sender.build_payload(kind, &sandbox.repository, &format!("{name}-{is_failing}")).unwrap();
                // These clients report no successful exit status, so the command prints it.
                let payload = if matches!(name, "codex" | "vscode" | "devin") && kind.ends_with("shell") {
                    let mut payload: serde_json::Value = serde_json::from_str(&payload).unwrap();
                    payload["tool_input"]["command"] = "ls; echo \"exit code: $?\"".into();
                    let output = format!("exit code: {}", u8::from(is_failing));
                    payload["tool_response"] =
                        if name == "devin" { serde_json::json!({ "output": output }) } else { output.into() };
                    payload.to_string()
                } else {
                    payload
                };
                let payload = if is_failing { payload.replace(success_marker, failure_marker) } else { payload };
                run_command(
                    sandbox.create_command(HOOK_EXECUTABLE).args([sender.client, event.unwrap_or(default_event)]),
                    payload,
                )
            };
            send_event(None, "edit");
            sandbox.write_file("src/app.txt", "goodbye\n");
            send_event(Some("post-tool-use"), "edit");
            // Claude Code reports a failure as another event, so its failing case omits the command.
            if !(is_failing && name == "claude") {
                send_event(None, "shell");
                send_event(None, "after_shell");
            }
            let reply = send_event(None, "stop");
            assert_eq!(sender.get_stop_block_reason(&reply).is_some(), is_failing, "{name}: {reply:?}");
        }
    }
}

#[test]
fn copilot_subagent_is_blocked_on_subagent_stop_only() {
    let (sandbox, sender) = (create_sandbox(), find_sender("copilot-pascal-case"));
    sandbox.write_rule("listed", "path: /src\nrequire_command: ls", "List it.");
    let send_event = |event, kind| {
        let payload =
            sender.build_payload(kind, &sandbox.repository, "s").unwrap().1.replacen('{', r#"{"agent_id":"a","#, 1);
        run_command(sandbox.create_command(HOOK_EXECUTABLE).args(["copilot", event]), payload)
    };
    send_event("pre-tool-use", "edit");
    sandbox.write_file("src/app.txt", "goodbye\n");
    send_event("post-tool-use", "edit");
    assert_eq!(
        ["stop", "subagent-stop"].map(|event| sender.get_stop_block_reason(&send_event(event, "stop")).is_some()),
        [false, true]
    );
}

#[test]
fn payload_with_invalid_unicode_is_still_checked() {
    let (sandbox, claude) = (create_sandbox(), find_sender("claude"));
    sandbox.write_rule("text", "forbid_text: fresh", "No.");
    let (_, payload) = claude.build_payload("write", &sandbox.repository, "s").unwrap();
    let (head, tail) = payload.split_once("fresh").unwrap();
    for invalid_sequence in [&br"\ud83d"[..], b"\xff"] {
        let payload = [head.as_bytes(), invalid_sequence, b" fresh", tail.as_bytes()].concat();
        let reply = run_command(sandbox.create_command(HOOK_EXECUTABLE).args(["claude", "pre-tool-use"]), payload);
        assert!(claude.get_denial_reason(&reply).is_some());
    }
}

#[test]
fn oversized_write_is_denied_only_if_check_applies() {
    let sandbox = create_sandbox();
    sandbox.write_rule("text", "path: /src\nforbid_text: forbidden", "No.");
    let oversized_content = "x".repeat(limits::MAX_MESSAGE_BYTES);
    let copilot = find_sender("copilot");
    for (directory, is_denied) in [("/src/", true), ("/docs/", false)] {
        let enlarge = |payload: String| payload.replace("/src/", directory).replace("fresh", &oversized_content);
        let reply = copilot.send_modified_payload(&sandbox, "copilot", "write", enlarge).unwrap();
        assert_eq!(copilot.get_denial_reason(&reply).is_some(), is_denied, "{reply:?}");
    }
}

#[test]
fn patch_is_evaluated_for_every_file_and_move_destination() {
    let (sandbox, codex) = (create_sandbox(), find_sender("codex"));
    sandbox.write_rule("generated", "path: /gen\nread_only: true", "Run the generator.");
    sandbox.write_file("gen/b.ts", "old\n");
    let update = "*** Update File: src/app.txt\n";
    let hunk = "@@\n-hello\n+goodbye\n";
    for body in [
        format!("{update}{hunk}*** Update File: gen/b.ts\n@@\n-old\n+new\n"),
        format!("{update}*** Move to: gen/a.txt\n{hunk}"),
    ] {
        let patch = format!("*** Begin Patch\n{body}*** End Patch\n");
        let payload = json!({ "session_id": "s", "tool_name": "apply_patch", "tool_input": { "command": patch } });
        assert!(codex.get_denial_reason(&sandbox.run_hook("codex", "pre-tool-use", &payload)).is_some(), "{patch}");
    }
}

#[test]
fn event_sent_through_two_hooks_is_delivered_and_logged_once() {
    for (name, second_client) in [("cursor", "claude"), ("copilot-pascal-case", "claude"), ("codex", "codex")] {
        let (sender, sandbox) = (find_sender(name), create_sandbox());
        sandbox.write_rule("root", "title: Root", "ROOT-TEXT");
        sandbox.write_rule("advice", "forbid_text: goodbye\nenforcement: advisory\npath: /src", "ADVICE-TEXT");
        sandbox.write_rule("ban", "forbid_command: ls", "No.");
        let send_to_both_hooks = |event: Option<&str>, kind| {
            let (default_event, payload) = sender.build_payload(kind, &sandbox.repository, "s").unwrap();
            let payload = payload.replace(r#""source":"startup""#, r#""source":"compact""#);
            let flag = (second_client == sender.client).then_some(USER_FLAG);
            [(sender.client, None), (second_client, flag)].map(|(hook_client, flag)| {
                run_command(
                    sandbox
                        .create_command(HOOK_EXECUTABLE)
                        .args([hook_client, event.unwrap_or(default_event)])
                        .args(flag),
                    &payload,
                )
            })
        };
        let count_replies_containing = |text: &str, replies: &[ProcessOutput]| {
            replies.iter().filter(|reply| sender.get_context(reply).contains(text)).count()
        };
        assert_eq!(count_replies_containing("ROOT-TEXT", &send_to_both_hooks(None, "start")), 1, "{name}");
        for _ in 0..2 {
            let (before, after) = (send_to_both_hooks(None, "edit"), send_to_both_hooks(Some("post-tool-use"), "edit"));
            assert_eq!(
                count_replies_containing("Pathrule warning", &before)
                    + count_replies_containing("Pathrule warning", &after),
                1,
                "{name}"
            );
        }
        assert!(send_to_both_hooks(None, "shell").iter().all(|reply| sender.get_denial_reason(reply).is_some()));
        // The log is written after the reply.
        sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
        let log = sandbox.run_pathrule(&["log"]).assert_success().stdout;
        assert_eq!(log.lines().filter(|line| line.contains("ban")).count(), 1, "{name}: {log}");
    }
}
