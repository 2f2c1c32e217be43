//! `pathrule doctor`: its findings for each client, the workspace and the state directory.

use serde_json::Value;

use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox, run_command};

/// Formats each finding of `report` for `subject` as a `level: message` line.
/// Asserts that a finding has a `fix` if and only if its level is not `ok`.
fn format_findings(report: &Value, subject: &str) -> String {
    let mut lines = String::new();
    for finding in report["findings"].as_array().unwrap().iter().filter(|finding| finding["subject"] == subject) {
        assert_eq!(finding["fix"].is_string(), finding["level"] != "ok", "{finding}");
        lines += &format!("{}: {}\n", finding["level"].as_str().unwrap(), finding["message"].as_str().unwrap());
    }
    lines
}

/// Creates a workspace and runs `install-hooks` for `clients`, a comma-separated list.
fn create_installed_sandbox(clients: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_pathrule(&["install-hooks", "--client", clients]).assert_success();
    sandbox
}

#[test]
fn doctor_distinguishes_installed_hooks_from_invoked_hooks() {
    assert_eq!(Sandbox::new().run_pathrule(&["doctor"]).status, Some(1));
    let sandbox = create_installed_sandbox("claude");
    for _ in 0..2 {
        let findings =
            format_findings(&sandbox.run_pathrule(&["doctor", "--json"]).assert_success().parse_json(), "Claude Code");
        assert!(
            findings.contains("responded to a probe: 9") && findings.contains("warning: its hooks have never fired"),
            "{findings}"
        );
    }
    sandbox.create_agent("s").start_session("startup");
    // The invocation is recorded after the reply, and stopping the supervisor waits for that.
    sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
    assert!(
        format_findings(&sandbox.run_json(&["doctor"]), "Claude Code").contains("ok: its hooks last fired just now")
    );
}

#[test]
fn doctor_reports_untrusted_project_and_hooks() {
    let sandbox = create_installed_sandbox("codex,copilot,gemini");
    sandbox.write_file("../home/.codex/config.toml", "");
    sandbox
        .write_file(".codex/hooks.json", sandbox.read_file(".codex/hooks.json").replacen('{', r#"{"version": 1,"#, 1));
    let report = sandbox.run_json(&["doctor"]);
    assert!(format_findings(&report, "Codex").contains("problem: these hooks are not trusted"));
    assert!(format_findings(&report, "Codex").contains("problem: it ignores"));
    for client in ["Codex", "Copilot CLI", "Gemini CLI"] {
        assert!(format_findings(&report, client).contains(" is not trusted"), "{report}");
    }
    let repository_json = Value::from(sandbox.repository.to_str());
    sandbox
        .write_file("../home/.copilot/config.json", format!("// Managed\n{{\"trustedFolders\": [{repository_json}]}}"));
    sandbox.write_file("../home/.gemini/trustedFolders.json", format!("{{{repository_json}: \"TRUST_FOLDER\"}}"));
    let report = sandbox.run_json(&["doctor"]);
    assert!(
        !(format_findings(&report, "Copilot CLI") + &format_findings(&report, "Gemini CLI")).contains("problem"),
        "{report}"
    );
}

#[test]
fn untrusted_client_that_is_not_installed_is_only_a_warning() {
    let sandbox = create_installed_sandbox("codex,copilot,gemini");
    let executable_directory = std::path::Path::new(PATHRULE_EXECUTABLE).parent().unwrap();
    let report = run_command(
        sandbox.create_command(PATHRULE_EXECUTABLE).env("PATH", executable_directory).args(["doctor", "--json"]),
        "",
    )
    .assert_success();
    assert!(format_findings(&report.parse_json(), "Codex").contains("warning: this project is not trusted"));
}

#[test]
fn probe_fails_if_hook_executable_is_not_on_path() {
    let sandbox = create_installed_sandbox("cursor");
    let report = run_command(
        sandbox.create_command(PATHRULE_EXECUTABLE).env("PATH", &sandbox.home_directory).args(["doctor", "--json"]),
        "",
    );
    assert_eq!(report.status, Some(1));
    assert!(
        format_findings(&report.parse_json(), "Cursor").contains("does not respond")
            && report.stdout.contains("to PATH")
    );
}

#[test]
fn doctor_never_executes_edited_hook_command() {
    let sandbox = create_installed_sandbox("cursor");
    sandbox.write_file(
        ".cursor/hooks.json",
        sandbox.read_file(".cursor/hooks.json").replace("cursor stop", "cursor stop; touch ran"),
    );
    assert!(format_findings(&sandbox.run_json(&["doctor"]), "Cursor").contains("was edited"));
    assert!(!sandbox.get_path("ran").exists());
}

#[test]
fn doctor_reports_client_config_with_invalid_json() {
    let sandbox = create_installed_sandbox("cursor");
    sandbox.write_file(".cursor/hooks.json", sandbox.read_file(".cursor/hooks.json") + "}");
    assert!(format_findings(&sandbox.run_json(&["doctor"]), "Cursor").contains("hooks.json: not valid JSON"));
}

#[test]
fn doctor_reports_unmatched_rules_invalid_items_and_unwritable_state_directory() {
    let sandbox = Sandbox::new();
    sandbox.write_file("web/deep/a.ts", "");
    sandbox.write_rule("fits", "path: /web\nglobs: '*.ts'", "Text");
    sandbox.write_rule("second-path-fits", "path: /gone, /web", "Text");
    sandbox.write_rule("moved", "path: /api", "Text");
    sandbox.write_rule("wrong-glob", "path: /web\nglobs: '*.tsx'", "Text");
    sandbox.write_rule("broken", "priority: urgent", "Text");
    let state_directory = sandbox.get_path("web/deep/a.ts/state");
    let report = run_command(
        sandbox.create_command(PATHRULE_EXECUTABLE).env("PATHRULE_HOME", state_directory).args(["doctor", "--json"]),
        "",
    )
    .parse_json();
    let findings = format_findings(&report, "Workspace");
    let unmatched: Vec<_> = findings.lines().filter_map(|line| line.strip_prefix("warning: rule ")).collect();
    assert_eq!(unmatched, ["moved matches no file: /api", "wrong-glob matches no file: /web *.tsx"]);
    assert!(findings.contains("problem: .pathrule/rules/broken.md:2"), "{findings}");
    assert!(format_findings(&report, "State directory").starts_with("problem: cannot write"));
}
