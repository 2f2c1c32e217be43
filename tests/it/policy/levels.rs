//! Enforcement levels (`strict`, `confirm` and `advisory`), and how a denial is rendered and logged.

use serde_json::json;

use super::create_policy_sandbox;
use crate::sandbox::{Sandbox, wait_until};

/// Creates a workspace whose only rule is strict and has no check, so an agent must receive it before a write.
fn create_must_read_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("hooks", "path: src/hooks/**\nenforcement: strict", "Name hooks useSomething.");
    sandbox
}

#[test]
fn strict_rule_without_check_denies_write_until_delivered() {
    let sandbox = create_must_read_sandbox();
    let agent = sandbox.create_agent("s");
    agent.send_write_call("src/other.ts", "").assert_decision("pass");
    assert!(agent.send_write_call("src/hooks/new.ts", "").get_decision_reason().contains("Name hooks useSomething."));
    assert_eq!(agent.send_write_call("src/hooks/new.ts", "").stdout, "");

    agent.with_field("agent_id", "sub").send_shell_call("echo > src/hooks/new.ts").assert_decision("hooks");
    agent.start_session("compact");
    agent.send_write_call("src/hooks/new.ts", "").assert_decision("hooks");

    let reader = sandbox.create_agent("reader");
    reader.send_read_call("src/hooks/old.ts").assert_decision("pass");
    reader.send_write_call("src/hooks/new.ts", "").assert_decision("pass");
}

#[test]
fn must_read_rule_is_advisory_without_delivery_log() {
    let sandbox = create_must_read_sandbox();
    sandbox
        .create_agent("s")
        .with_field("session_id", ())
        .send_write_call("src/hooks/new.ts", "")
        .assert_decision("pass");
    sandbox.run_pathrule(&["daemon", "stop"]);
    std::fs::remove_dir_all(&sandbox.state_directory).unwrap();
    std::fs::write(&sandbox.state_directory, "not a directory").unwrap();
    let reply = sandbox.create_agent("s").send_write_call("src/hooks/new.ts", "");
    reply.assert_decision("pass");
    assert!(reply.get_context().contains("Name hooks useSomething."));
}

#[test]
fn advisory_rule_warns_on_every_match() {
    let sandbox = create_policy_sandbox();
    for _ in 0..2 {
        let reply = sandbox.create_agent("s").send_write_call("web/a.ts", "// TODO");
        reply.assert_decision("warn");
        assert_eq!(reply.get_context().matches("What to do instead of breaking no-todo.").count(), 1);
    }
}

#[test]
fn warning_is_deferred_to_event_whose_reply_supports_context() {
    let sandbox = create_policy_sandbox();
    let tool_input = json!({ "file_path": "web/a.ts", "content": "// TODO" });
    let payload =
        json!({ "session_id": "s", "cwd": sandbox.repository, "tool_name": "write_file", "tool_input": tool_input });
    assert!(!sandbox.run_hook("gemini", "pre-tool-use", &payload).stdout.contains("warning"));
    sandbox.run_hook("gemini", "post-tool-use", &payload).assert_decision("warn");
}

#[test]
fn confirm_rule_prompts_user_or_denies_if_client_cannot_prompt() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("apply", "enforcement: confirm\nforbid_command: terraform apply", "Plan first.");
    sandbox.write_rule("destroy", "forbid_command: terraform destroy", "");
    sandbox.create_agent("s").send_shell_call("terraform apply").assert_decision("ask");
    sandbox.create_agent("s").send_shell_call("terraform apply; terraform destroy").assert_decision("destroy");
    let tool_input = json!({ "command": "terraform apply" });
    let payload =
        json!({ "session_id": "s", "cwd": sandbox.repository, "tool_name": "Bash", "tool_input": tool_input });
    let reply = sandbox.run_hook("codex", "pre-tool-use", &payload);
    reply.assert_decision("apply");
    assert!(reply.get_decision_reason().contains("cannot ask"));
}

#[test]
fn denial_is_within_reply_size_limit() {
    let sandbox = Sandbox::new();
    for index in 0..40 {
        sandbox.write_rule(&format!("r{index:02}"), "forbid_text: x", &"é\"\n".repeat(300));
    }
    sandbox.write_rule("huge", "forbid_text: x", &"word ".repeat(5000));
    let reply = sandbox.create_agent("s").send_write_call("a", &"x\n".repeat(1000));
    assert!(reply.stdout.len() < 10_000 && reply.get_decision_reason().contains("and 995 more"), "{reply:?}");
    assert!(
        reply.get_decision_reason().contains("Read .pathrule/rules/huge.md")
            && reply.get_decision_reason().contains("more rules apply")
    );
}

#[test]
fn log_lists_denial_without_command_text() {
    let sandbox = create_policy_sandbox();
    sandbox
        .create_agent("s")
        .send_shell_call("git push -f https://token@example.com/repo")
        .assert_decision("no-force-push");
    // The denial is logged after the reply is written.
    wait_until("the denial is logged", || sandbox.run_pathrule(&["log"]).stdout.contains("denied by"));
    sandbox.create_agent("s").send_shell_call("git push").assert_decision("pass");
    let log = sandbox.run_pathrule(&["log"]).stdout;
    assert!(log.matches("denied by no-force-push").count() == 1 && !log.contains("token"), "{log}");
}
