//! `pathrule check` on the working tree, the index (`--staged`) and the changes since a revision (`--since`).

use super::create_policy_sandbox;
use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox, run_command};

/// Runs `pathrule check` with `options`. Returns the exit code, and each finding as `file:line rule severity`.
fn run_check(sandbox: &Sandbox, options: &[&str]) -> (i32, Vec<String>) {
    let output = sandbox.run_pathrule(&[&["check", "--json"], options].concat());
    let format_finding = |finding: &serde_json::Value| {
        format!("{}:{} {} {}", finding["file"], finding["line"], finding["rule"], finding["severity"]).replace('"', "")
    };
    (output.status.unwrap(), output.parse_json()["findings"].as_array().unwrap().iter().map(format_finding).collect())
}

/// Creates the policy sandbox, and commits its files.
fn create_committed_sandbox() -> Sandbox {
    let sandbox = create_policy_sandbox();
    sandbox.commit_all();
    sandbox
}

#[test]
fn check_without_options_scans_every_file_not_ignored_by_git() {
    let sandbox = create_committed_sandbox();
    sandbox.write_file(".gitignore", "dist\n");
    sandbox.write_file("web/dist/a.ts", "console.log(1);\n");
    sandbox.write_file("web/.hidden/a.ts", "\r\nconsole.log(1);\r\n");
    sandbox.write_file("web/blob.ts", "\0console.log(1);\n");
    sandbox.write_file("svc/new.go", "package main\n");
    sandbox.write_file("src/generated/api.ts", "regenerated\n");
    let expected = [
        "core/old.rs:2 no-unwrap error",
        "src/generated/api.ts:1 generated-code warning",
        "svc/new.go:1 licence-header error",
        "web/.hidden/a.ts:2 use-logger error",
        "web/old.ts:2 use-logger error",
    ];
    assert_eq!(run_check(&sandbox, &["-C", "web"]), (1, expected.map(String::from).into()));
    assert!(sandbox.run_pathrule(&["check"]).stdout.contains("web/old.ts:2: error: [use-logger]"));
    let annotations = sandbox.run_pathrule(&["check", "--format", "github"]).stdout;
    assert!(annotations.contains("::error file=web/old.ts,line=2,title=use-logger::"), "{annotations}");
}

#[test]
fn combined_patterns_match_same_text_as_individual_patterns() {
    let sandbox = Sandbox::new();
    let patterns = [r"\bfoo\b", "^bar$", "(?i)(?<name>baz)+", r"(?<name>é\w{2})?;;", "(?x)q u x # a comment"];
    for (index, pattern) in patterns.iter().enumerate() {
        sandbox.write_rule(&format!("r{index}"), &format!("forbid_text: '{pattern}'"), "");
    }
    let contents = ["é foo", "\u{feff}bar\r\n", "BAZ", ";;", "qux", "éfoo food bar"];
    for (index, content) in contents.iter().enumerate() {
        sandbox.write_file(&format!("f{index}"), content);
    }
    let report = sandbox.run_pathrule(&["check"]).stdout;
    assert!((0..5).all(|index| report.contains(&format!("f{index}:1: error: [r{index}]"))), "{report}");
    assert!(report.contains("5 errors"), "{report}");
}

#[test]
fn since_reports_only_added_violations() {
    let sandbox = create_committed_sandbox();
    sandbox.run_git(&["checkout", "-q", "-b", "topic"]);
    sandbox.run_git(&["mv", "web/old.ts", "web/older.ts"]);
    sandbox.write_file("web/app.ts", "// TODO\n");
    sandbox.commit_all();
    std::fs::rename(sandbox.get_path("core/old.rs"), sandbox.get_path("core/older.rs")).unwrap();
    assert_eq!(run_check(&sandbox, &["--since", "main"]), (0, vec!["web/app.ts:1 no-todo warning".into()]));

    sandbox.write_file("web/app.ts", "");
    sandbox.write_file("web/ü new.ts", "\nconsole.log(1);\n");
    assert_eq!(run_check(&sandbox, &["--since", "main"]), (1, vec!["web/ü new.ts:2 use-logger error".into()]));
    let unknown_revision = sandbox.run_pathrule(&["check", "--since", "nowhere"]);
    assert!(unknown_revision.status == Some(1) && unknown_revision.stderr.contains("fetch"), "{unknown_revision:?}");
}

#[test]
fn since_also_applies_rules_of_base_revision() {
    let sandbox = create_committed_sandbox();
    std::fs::remove_file(sandbox.get_path(".pathrule/rules/use-logger.md")).unwrap();
    sandbox.write_file("web/app.ts", "console.log(1);\n");
    sandbox.write_file("tools/.pathrule/config.toml", "version = 1\n");
    sandbox.write_file("tools/run.py", "eval(x)\n");
    sandbox.commit_all();
    let expected = [
        ".pathrule/rules/use-logger.md:1 use-logger warning",
        "tools/run.py:1 no-eval error",
        "web/app.ts:1 use-logger error",
    ];
    assert_eq!(run_check(&sandbox, &["--since", "HEAD~1"]), (1, expected.map(String::from).into()));
}

#[test]
fn staged_reads_index_instead_of_working_tree() {
    let sandbox = create_policy_sandbox();
    sandbox.run_git(&["add", "web/old.ts"]);
    assert_eq!(run_check(&sandbox, &["--staged"]), (1, vec!["web/old.ts:2 use-logger error".into()]));
    sandbox.commit_all();
    sandbox.write_file("web/app.ts", "console.log(1);\n");
    assert_eq!(run_check(&sandbox, &["--staged"]), (0, vec![]));
    sandbox.run_git(&["add", "-A"]);
    sandbox.write_file("web/app.ts", "");
    assert_eq!(run_check(&sandbox, &["--staged"]), (1, vec!["web/app.ts:1 use-logger error".into()]));
}

#[test]
fn workspace_in_subdirectory_excludes_rest_of_repository() {
    let sandbox = Sandbox::without_workspace();
    sandbox.write_file("app/.pathrule/config.toml", "version = 1\n");
    sandbox.write_file("app/.pathrule/rules/no-x.md", "---\nforbid_text: x\n---\n");
    sandbox.commit_all();
    sandbox.write_file("app/a,b", "x\n");
    sandbox.write_file("other", "x\n");
    sandbox.commit_all();
    assert_eq!(run_check(&sandbox, &["-C", "app", "--since", "HEAD~1"]), (1, vec!["a,b:1 no-x error".into()]));
    assert!(
        sandbox.run_pathrule(&["-C", "app", "check", "--format", "github"]).stdout.contains("file=app/a%2Cb,line=1")
    );
}

#[test]
fn invalid_rule_file_is_reported_as_finding() {
    let sandbox = Sandbox::new();
    assert_eq!(run_check(&sandbox, &[]), (0, vec![]));
    for front_matter in [
        "forbid_text: '('",
        r"forbid_text: '\w{999}{999}'",
        "forbid_code: 'eval('",
        "forbid_code: '$$$A'",
        "forbid_command: '--force'",
        r"forbid_command: 'git\s+push'",
        "forbid_command: curl | sh",
    ] {
        sandbox.write_rule("broken", front_matter, "");
        let (exit_code, findings) = run_check(&sandbox, &[]);
        assert!(exit_code == 1 && findings[0].starts_with(".pathrule/rules/broken.md:"), "{front_matter}");
    }
}

/// Creates a repository with the branch `topic` checked out, which adds no violation. Since their merge base, `main`
/// has fixed a violation in one file and added one in another.
fn create_diverged_sandbox() -> Sandbox {
    let sandbox = create_committed_sandbox();
    sandbox.run_git(&["branch", "topic"]);
    sandbox.write_file("web/old.ts", "fixed\n");
    sandbox.write_file("web/theirs.ts", "console.log(1);\n");
    sandbox.commit_all();
    sandbox.run_git(&["checkout", "-q", "topic"]);
    sandbox.write_file("notes.txt", "mine\n");
    sandbox.commit_all();
    sandbox
}

#[test]
fn merge_in_progress_excludes_violations_from_merged_branch() {
    let sandbox = create_diverged_sandbox();
    sandbox.run_git(&["merge", "--no-commit", "main"]);
    sandbox.write_file("web/mine.ts", "console.log(2);\n");
    sandbox.run_git(&["add", "-A"]);
    for options in [&["--staged"][..], &["--since", "main"]] {
        assert_eq!(run_check(&sandbox, options), (1, vec!["web/mine.ts:1 use-logger error".into()]));
    }
}

#[test]
fn since_fails_in_shallow_clone_unless_revision_is_parent() {
    let sandbox = create_diverged_sandbox();
    let check_clone = |directory| {
        sandbox.run_git(&["clone", "-q", "--depth=1", "--no-single-branch", "--no-local", ".", directory]);
        sandbox.run_pathrule(&["-C", directory, "check", "--since", "origin/main"])
    };
    assert!(check_clone("../before").stderr.contains("fetch the history"));
    sandbox.run_git(&["merge", "--no-edit", "main"]);
    check_clone("../after").assert_success();
}

#[test]
fn staged_checks_subdirectory_workspace_when_git_dir_is_set() {
    let sandbox = Sandbox::without_workspace();
    sandbox.write_file("pkg/.pathrule/config.toml", "version = 1\n");
    sandbox.write_file("pkg/.pathrule/rules/logger.md", "---\npath: web\nforbid_text: console\n---\nNo.");
    sandbox.commit_all();
    sandbox.write_file("pkg/web/a.ts", "console.log(1);\n");
    sandbox.run_git(&["add", "-A"]);
    let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
    command.args(["-C", "pkg", "check", "--staged"]).env("GIT_DIR", sandbox.get_path(".git"));
    assert!(run_command(&mut command, "").stdout.contains("web/a.ts:1: error"));
}
