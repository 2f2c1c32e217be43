//! Rules that cannot fire as written, and rules that a move or a git command takes out of effect.

use super::{assert_no_mismatches, list_check_findings};
use crate::sandbox::Sandbox;

fn create_web_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("logger", "path: web\nforbid_text: console", "Use the logger.");
    for file in ["web/a.ts", "web/b.ts", "web/lib/c.ts", "docs/a.md"] {
        sandbox.write_file(file, format!("// {file}\n"));
    }
    sandbox.commit_all();
    sandbox
}

#[track_caller]
fn assert_decisions(sandbox: &Sandbox, expected: &str, commands: &[&str]) {
    assert_no_mismatches(commands.iter().filter_map(|command| {
        let mismatch = sandbox.create_agent("s").send_shell_call(command).describe_mismatch(expected)?;
        Some(format!("{command}: {mismatch}"))
    }));
}

#[test]
fn ineffective_rule_is_reported_by_every_command_and_rejected_on_write() {
    for (expected_message, front_matter, options) in [
        ("/regex/", "forbid_text: /debugger/i", &["--forbid-text", "/debugger/i"][..]),
        ("language", "globs: '*.sql'\nforbid_code: drop($X)", &["--globs", "*.sql", "--forbid-code", "drop($X)"]),
        (
            "relative",
            "path: web\nglobs: web/**\nforbid_text: a",
            &["--path", "web", "--globs", "web/**", "--forbid-text", "a"],
        ),
    ] {
        let sandbox = Sandbox::new();
        let output = sandbox.run_pathrule(&[&["add", "rule", "--title", "Ineffective"], options].concat());
        assert!(output.status == Some(1) && output.stderr.contains(expected_message), "{output:?}");
        assert!(!sandbox.get_path(".pathrule/rules/ineffective.md").exists());

        sandbox.write_rule("ineffective", front_matter, "Text.");
        let mut outputs = vec![sandbox.create_agent("s").start_session("startup")];
        outputs.extend(["list", "check", "doctor"].map(|command| sandbox.run_pathrule(&[command])));
        for output in outputs {
            assert!(output.stdout.contains(".pathrule/rules/ineffective.md:"), "{front_matter}: {output:?}");
        }
    }
}

#[test]
fn nfc_path_applies_to_nfd_directory() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("logger", "path: caf\u{e9}\nforbid_text: console", "Use the logger.");
    sandbox.write_file("cafe\u{301}/a.ts", "console\n");
    let agent = sandbox.create_agent("s");
    assert!(agent.send_read_call("cafe\u{301}/a.ts").get_context().contains("Use the logger."));
    agent.send_write_call("cafe\u{301}/b.ts", "console").assert_decision("logger");
    assert_eq!(list_check_findings(&sandbox, &[]), ["cafe\u{301}/a.ts:1 logger error"]);
}

#[test]
fn moving_or_removing_scope_directory_asks_user() {
    let sandbox = create_web_sandbox();
    let commands =
        ["git mv web frontend", "mv web/* docs/", "mv web/lib lib", "rm -r web", "cp -r web ui && git rm -r web"];
    assert_decisions(&sandbox, "ask", &commands);
    let commands =
        ["mv web/a.ts docs/", "mv web/lib web/util", "rm -r web/lib", "mv docs manual", "mv web x && mv x web"];
    assert_decisions(&sandbox, "pass", &commands);
}

#[test]
fn git_command_that_removes_uncommitted_rule_asks_user() {
    let sandbox = create_web_sandbox();
    let (cleaning, discarding) =
        (["git clean -fd", "git clean -f .", "git stash -u"], ["git stash", "git reset --hard"]);
    assert_decisions(&sandbox, "pass", &[&cleaning[..], &discarding].concat());

    sandbox.write_rule("new", "forbid_text: debugger", "");
    assert_decisions(&sandbox, "ask", &cleaning);
    assert_decisions(&sandbox, "pass", &discarding);
    let commands = [
        "git clean -fdn",
        "git clean -fdX",
        "git clean -fd web",
        "cd web && git clean -fd",
        "git clean -fd -e .pathrule",
    ];
    assert_decisions(&sandbox, "pass", &commands);

    sandbox.run_git(&["add", "-A"]);
    assert_decisions(&sandbox, "ask", &discarding);
    assert_decisions(&sandbox, "pass", &["git clean -fd", "git stash push web", "git stash list", "git restore ."]);
}

#[test]
fn sparse_checkout_without_rules_is_reported() {
    let sandbox = create_web_sandbox();
    assert_decisions(
        &sandbox,
        "ask",
        &["git sparse-checkout set web", "git sparse-checkout set --no-cone '/*' '!/.pathrule'"],
    );
    assert_decisions(&sandbox, "pass", &["git sparse-checkout set web .pathrule", "git sparse-checkout add docs"]);

    sandbox.run_git(&["sparse-checkout", "set", "web"]);
    let output = sandbox.run_pathrule(&["check"]);
    assert!(output.status == Some(1) && output.stderr.contains("`logger`"), "{output:?}");
    assert!(sandbox.create_agent("s").start_session("startup").stdout.contains("`logger`"));

    sandbox.run_git(&["sparse-checkout", "set", "--no-cone", "/*", "!/.pathrule/rules"]);
    assert_eq!(list_check_findings(&sandbox, &[]), [".pathrule/rules/logger.md:1 logger error"]);
}

#[test]
fn check_names_rule_whose_path_was_renamed() {
    let sandbox = create_web_sandbox();
    sandbox.write_rule("future", "path: mobile\nforbid_text: console", "");
    let expected = [".pathrule/rules/logger.md:1 logger error"];
    std::fs::rename(sandbox.get_path("web"), sandbox.get_path("frontend")).unwrap();
    assert_eq!(list_check_findings(&sandbox, &[]), expected);
    sandbox.commit_all();
    assert_eq!(list_check_findings(&sandbox, &["--since", "HEAD~1"]), expected);
    sandbox.write_rule("logger", "path: web, frontend\nforbid_text: console", "");
    assert_eq!(list_check_findings(&sandbox, &[]), [""; 0]);
}

#[test]
fn uninitialized_rule_submodule_is_reported_until_checked_out() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".gitmodules", "[submodule \"shared\"]\n\tpath = .pathrule/rules/shared\n");
    std::fs::create_dir_all(sandbox.get_path(".pathrule/rules/shared")).unwrap();
    assert!(sandbox.create_agent("s").start_session("startup").stdout.contains("not initialized"));
    assert_eq!(list_check_findings(&sandbox, &[]), [".pathrule/rules/shared:1 null error"]);
    sandbox.write_rule("shared/logger", "forbid_text: console", "");
    assert_eq!(list_check_findings(&sandbox, &[]), [""; 0]);
}
