//! When a change makes a required command due, and when an earlier run still counts.

use serde_json::{Value, json};

use super::{Checkout, run_in_both_sizes};

#[test]
fn command_must_succeed_after_last_change() {
    run_in_both_sizes(|checkout| {
        checkout.run_write("a", "docs/a.md", "out of scope");
        checkout.run_script("a", "echo x > src/a.log", || checkout.write_file("src/a.log", "x"));
        checkout.assert_reported("a", &[]);
        for (index, (command, is_satisfied)) in [
            ("cd src && cargo +stable test -q", true),
            ("cd /elsewhere && cargo test", false),
            ("dotenvx run -- cargo test", true),
            ("unknown-wrapper cargo t", true),
            ("echo cargo test", false),
            ("cd missing && cargo test", false),
            ("cargo test || true", false),
            ("cargo test --no-run", false),
            ("git stash && cargo test && git stash pop", false),
            ("set -o pipefail; cargo test | tail", true),
            ("cargo test; sed -i s/a/b/ src/lib.rs", false),
            ("sed -i s/a/b/ src/lib.rs && cargo test", true),
        ]
        .into_iter()
        .enumerate()
        {
            checkout.run_write("a", "src/lib.rs", &format!("a{index}"));
            checkout.run_script("a", command, || {
                if command.contains("sed") {
                    checkout.write_file("src/lib.rs", format!("b{index}"));
                }
            });
            assert_eq!(checkout.stop_agent("a").is_empty(), is_satisfied, "{command}");
        }
        checkout.run_script("a", "cargo test", || {});
        checkout.run_script("a", "./generate", || checkout.write_file("src/new.rs", ""));
        checkout.assert_reported("a", &["src/new.rs"]);
    });
}

#[test]
fn failed_command_does_not_count_and_cancels_earlier_success() {
    let checkout = Checkout::new(0);
    checkout.run_write("a", "src/lib.rs", "changed");
    checkout.run_script("a", "cargo test one_case", || {});
    checkout.create_agent("a").send_shell_call("cargo test");
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "cargo test" } });
    checkout.create_agent("a").send_event("post-tool-failure", call);
    checkout.assert_reported("a", &["src/lib.rs"]);
}

/// Sends the events of a shell call whose result is `tool_response`. Returns the reply to the second.
fn run_with_response(checkout: &Checkout, command: &str, tool_response: Value) -> String {
    let mut call = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
    checkout.create_agent("a").send_event("pre-tool-use", call.clone());
    call["tool_response"] = tool_response;
    checkout.create_agent("a").send_event("post-tool-use", call).stdout
}

#[test]
fn output_decides_when_pipe_hides_exit_status() {
    let checkout = Checkout::new(0);
    let instruction = "run it in the foreground";
    assert!(!run_with_response(&checkout, "cargo test | tail", json!({})).contains(instruction), "it is not due");
    for (index, (response, is_satisfied, is_instructed)) in [
        (json!({ "stdout": "test result: ok. 1 passed; 0 failed" }), true, false),
        (json!({ "stdout": "test result: FAILED. 0 passed; 1 failed" }), false, false),
        (json!({ "stdout": "Compiling app" }), false, true),
        (json!({ "stdout": "test result: ok. 1 passed; 0 failed", "interrupted": true }), false, true),
        (json!({ "stdout": "test result: ok. 1 passed; 0 failed", "backgroundTaskId": "b" }), false, true),
    ]
    .into_iter()
    .enumerate()
    {
        checkout.run_write("a", "src/lib.rs", &index.to_string());
        let reply = run_with_response(&checkout, "cargo test | tail", response.clone());
        assert_eq!(reply.contains(instruction), is_instructed, "{response}: {reply}");
        assert_eq!(checkout.stop_agent("a").contains(instruction), !is_satisfied, "{response}");
    }
}

#[test]
fn background_run_counts_once_its_success_is_reported() {
    let checkout = Checkout::new(0);
    for (index, (id, summary, is_edited, is_satisfied)) in [
        ("b", "completed (exit code 0)", false, true),
        ("b", "failed with exit code 1", false, false),
        ("other", "completed (exit code 0)", false, false),
        ("b", "completed (exit code 0)", true, false),
    ]
    .into_iter()
    .enumerate()
    {
        checkout.run_write("a", "src/lib.rs", &index.to_string());
        run_with_response(&checkout, "cargo test", json!({ "backgroundTaskId": "b" }));
        if is_edited {
            checkout.run_write("a", "src/lib.rs", "edited during the run");
        }
        let prompt = format!("<task-notification><task-id>{id}</task-id><summary>{summary}</summary>");
        checkout.create_agent("a").send_event("prompt-submit", json!({ "prompt": prompt }));
        assert_eq!(checkout.stop_agent("a").is_empty(), is_satisfied, "case {index}");
    }
}

#[test]
fn edit_without_start_event_makes_command_due() {
    let checkout = Checkout::new(0);
    for (path, expected) in [("src/a.log", &[][..]), ("src/lib.rs", &["src/lib.rs"])] {
        checkout.write_file(path, "edited");
        let call = json!({ "tool_name": "Write", "tool_input": { "file_path": path, "content": "edited" } });
        checkout.create_agent("a").send_event("post-tool-use", call);
        checkout.assert_reported("a", expected);
    }
}

#[test]
fn run_counts_while_files_have_tested_content() {
    run_in_both_sizes(|checkout| {
        let original = checkout.read_file("src/lib.rs");
        checkout.run_write("a", "src/lib.rs", "undone");
        checkout.run_write("a", "src/lib.rs", &original);
        checkout.assert_reported("a", &[]);

        checkout.run_write("a", "src/lib.rs", "tested");
        checkout.run_script("a", "cargo test", || {});
        checkout.run_script("a", "cargo fmt", || checkout.write_file("src/lib.rs", "tested"));
        checkout.run_script("a", "git stash && cargo bench; git stash pop", || {
            checkout.run_git_line("stash -q");
            checkout.run_git_line("stash pop -q");
        });
        checkout.run_write("a", "src/lib.rs", "with a debug line");
        checkout.run_write("a", "src/lib.rs", "tested");
        checkout.assert_reported("a", &[]);
    });
}

#[test]
fn subagents_run_counts_for_main_agent() {
    let checkout = Checkout::new(0);
    checkout.run_write("a", "src/lib.rs", "changed");
    let subagent = checkout.create_agent("a").with_field("agent_id", "tester");
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "cargo test" } });
    subagent.send_event("pre-tool-use", call.clone());
    subagent.send_event("post-tool-use", call);
    assert_eq!(subagent.send_event("subagent-stop", json!({})).stdout, "");
    checkout.assert_reported("a", &[]);
}
