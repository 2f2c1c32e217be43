//! Conditions, and the message and tool checks, through the hook and the CLI.

use serde_json::json;

use super::{Checkout, VIOLATION};

fn is_denied(checkout: &Checkout, session: &str, command: &str) -> bool {
    checkout.create_agent(session).send_shell_call(command).get_reply_field("permissionDecision") == "deny"
}

#[test]
fn before_command_stays_due_across_turns_and_commits() {
    let checkout = Checkout::new(0);
    checkout.write_rule(
        "tested",
        "path: /src\nrequire_command: cargo test\nbefore_command: git push",
        "Run the tests.",
    );
    checkout.commit_all();
    assert!(!is_denied(&checkout, "a", "git push"));
    checkout.run_write("a", "src/lib.rs", "changed");
    checkout.assert_reported("a", &[]);
    checkout.commit_all();
    assert!(is_denied(&checkout, "a", "git push"));
    assert!(is_denied(&checkout, "b", "git push"));
    assert!(!is_denied(&checkout, "c", "cargo test && git push"));
    checkout.run_script("a", "cargo test", || {});
    checkout.assert_reported("a", &[]);
    checkout.run_pathrule(&["daemon", "stop"]);
    assert!(!is_denied(&checkout, "a", "git push"));
    checkout.run_write("a", "src/lib.rs", "changed again");
    assert!(is_denied(&checkout, "a", "git push"));
    checkout.run_script("a", "cargo test", || {});
    assert!(!is_denied(&checkout, "a", "git push"));
}

#[test]
fn when_branch_applies_at_turn_end_and_in_detached_check() {
    let checkout = Checkout::new(0);
    checkout.write_rule(
        "no-console",
        "path: /web\nforbid_text: 'console\\.log\\('\nwhen_branch: release/*",
        "Use the logger.",
    );
    checkout.commit_all();
    checkout.run_script("a", "./generate", || checkout.write_file("web/a.ts", VIOLATION));
    checkout.assert_reported("a", &[]);
    checkout.run_git_line("switch -qc release/1");
    checkout.run_script("a", "./generate", || checkout.write_file("web/b.ts", VIOLATION));
    checkout.assert_reported("a", &["web/b.ts:1"]);

    checkout.run_git_line("switch -q --detach");
    for (branch, expected_success) in [("release/2", false), ("topic", true)] {
        let mut command = checkout.create_command(env!("CARGO_BIN_EXE_pathrule"));
        let output = command.args(["check", "--since", "HEAD"]).env("GITHUB_HEAD_REF", branch).output().unwrap();
        assert_eq!(output.status.success(), expected_success, "{output:?}");
    }
}

#[test]
fn hook_and_why_report_messages_tools_and_exceptions() {
    let checkout = Checkout::new(0);
    checkout.write_rule("tools", "forbid_tool: github/merge_*", "Ask the user to merge.");
    checkout.write_rule("messages", "forbid_message: WIP", "Describe the change.");
    checkout.write_rule("utc", "forbid_command: yarn test\nexcept_command: TZ=UTC yarn test", "Set the time zone.");
    let get_decision =
        |tool| checkout.create_agent("a").send_tool_call(tool, json!({})).get_reply_field("permissionDecision");
    assert_eq!([get_decision("mcp__github__merge_pull_request"), get_decision("mcp__github__get_issue")], ["deny", ""]);
    assert!(is_denied(&checkout, "a", "git commit -m WIP"));
    for (command, expected) in [
        ("git commit -m WIP", "writes a commit message"),
        ("github/merge_pull_request", "uses the forbidden tool"),
        ("TZ=UTC yarn test", "exempts it"),
    ] {
        let explanation = checkout.run_json(&["why", "--command", command]).to_string();
        assert!(explanation.contains(expected), "{command}: {explanation}");
    }
}
