//! Rule enforcement through the hook and `pathrule check`.
//!
//! A shell command in these tests is only text in a hook payload, and is never executed.

mod check;
mod commands;
mod deadline;
mod edits;
mod file_checks;
mod file_conversions;
mod inactive_rules;
mod levels;
mod powershell;
mod read_only;
mod why;

use serde_json::Value;

use crate::sandbox::{ProcessOutput, Sandbox};

/// Parses `cases.json`, which contains `rules`, `files`, and `cases`: tool calls with their expected decisions.
fn load_fixture() -> Value {
    serde_json::from_str(include_str!("cases.json")).unwrap()
}

/// Creates a workspace with the rules and files of `cases.json`.
fn create_policy_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let fixture = load_fixture();
    for (id, fields) in fixture["rules"].as_object().unwrap() {
        let lines: Vec<_> = fields.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}")).collect();
        sandbox.write_rule(id, &lines.join("\n"), &format!("What to do instead of breaking {id}."));
    }
    for (path, content) in fixture["files"].as_object().unwrap() {
        sandbox.write_file(path, content.as_str().unwrap());
    }
    sandbox
}

/// Runs `check` with `options`, and returns each finding as `file:line rule severity`.
fn list_check_findings(sandbox: &Sandbox, options: &[&str]) -> Vec<String> {
    let report = sandbox.run_pathrule(&[&["check", "--json"], options].concat()).parse_json();
    let format_finding = |finding: &Value| {
        format!("{}:{} {} {}", finding["file"], finding["line"], finding["rule"], finding["severity"]).replace('"', "")
    };
    report["findings"].as_array().unwrap().iter().map(format_finding).collect()
}

impl ProcessOutput {
    /// Returns the reason for a `deny` or `ask` decision, or an empty string if the reply has none.
    fn get_decision_reason(&self) -> String {
        self.get_reply_field("permissionDecisionReason")
    }

    /// Returns the decision of this hook reply: `deny`, `ask`, `warn` or `pass`.
    fn get_decision(&self) -> String {
        let decision = self.get_reply_field("permissionDecision");
        if !decision.is_empty() {
            decision
        } else if self.get_context().contains("Pathrule warning") {
            "warn".into()
        } else {
            "pass".into()
        }
    }

    /// Describes how this reply differs from `expected`, or returns `None` if it matches.
    ///
    /// `expected` is `pass`, `ask`, `warn`, or the id of a rule that must deny the call.
    fn describe_mismatch(&self, expected: &str) -> Option<String> {
        let decision = self.get_decision();
        let reason = self.get_decision_reason();
        let is_match = match expected {
            "pass" | "ask" | "warn" => decision == expected,
            rule_id => decision == "deny" && reason.contains(&format!("[rule {rule_id};")),
        };
        if is_match { None } else { Some(format!("expected {expected}, got {decision} {reason:.300}")) }
    }

    /// Asserts that this reply matches `expected`, as defined by [`Self::describe_mismatch`].
    #[track_caller]
    fn assert_decision(&self, expected: &str) {
        assert_eq!(self.describe_mismatch(expected), None);
    }
}

/// Asserts that `mismatches` is empty. The panic message lists all of them.
#[track_caller]
fn assert_no_mismatches(mismatches: impl IntoIterator<Item = String>) {
    let mismatches: Vec<_> = mismatches.into_iter().collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n\n"));
}

/// Sends every `step`th case of `cases.json` to the hook and asserts its decision. Calls `before_each` before each.
fn run_cases(sandbox: &Sandbox, step: usize, before_each: impl Fn()) {
    let repository_json = serde_json::to_string(&sandbox.repository).unwrap();
    let cases_json = load_fixture()["cases"].to_string().replace("{repo}", repository_json.trim_matches('"'));
    let cases: Vec<Value> = serde_json::from_str(&cases_json).unwrap();
    let mut mismatches = Vec::new();
    for case in cases.iter().step_by(step) {
        before_each();
        let agent = sandbox.create_agent("s").with_field("cwd", sandbox.get_path(case["cwd"].as_str().unwrap_or(".")));
        let reply = agent.send_tool_call(case["tool_name"].as_str().unwrap(), case["tool_input"].clone());
        let expected = &case[if case["expect"] == "deny" { "rule" } else { "expect" }];
        if let Some(mismatch) = reply.describe_mismatch(expected.as_str().unwrap()) {
            mismatches.push(format!("{case}: {mismatch}"));
        }
    }
    assert_no_mismatches(mismatches);
}

#[test]
fn hook_returns_expected_decision_for_every_case() {
    run_cases(&create_policy_sandbox(), 1, || {});
}

#[test]
fn decisions_are_unchanged_with_supervisor_stopped() {
    let sandbox = create_policy_sandbox();
    run_cases(&sandbox, 1, || _ = sandbox.run_pathrule(&["daemon", "stop"]));
}

#[test]
fn decisions_are_unchanged_without_state_directory_or_socket() {
    let sandbox = create_policy_sandbox();
    std::fs::write(&sandbox.state_directory, "not a directory").unwrap();
    run_cases(&sandbox, 1, || {});
}

#[cfg(unix)]
#[test]
fn decisions_are_unchanged_with_supervisor_hung() {
    let sandbox = create_policy_sandbox();
    sandbox.create_agent("s").start_session("startup");
    sandbox.signal_supervisor(libc::SIGSTOP).resume_after(|| run_cases(&sandbox, 4, || {}));
}
