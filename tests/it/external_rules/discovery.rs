//! Discovery of external rule files: which ones are loaded, and when a change becomes visible.

use std::fs;
use std::time::Duration;

use super::{EMPTY, extract_markers, get_item_ids};
use crate::sandbox::{Sandbox, wait_until};

/// Returns a Cursor rule file with `alwaysApply: true` and the body `text`.
fn build_always_rule(text: &str) -> String {
    format!("---\nalwaysApply: true\n---\n{text}")
}

/// Waits until the stamps of new files are stable, then sends reads of `file`, so that the supervisor relies on its
/// cached stamps and its watches.
fn warm_up_supervisor(sandbox: &Sandbox, file: &str) {
    std::thread::sleep(Duration::from_millis(30));
    for _ in 0..3 {
        sandbox.create_agent("warm-up").send_read_call(file);
    }
}

#[test]
fn next_hook_sees_file_created_changed_or_removed_at_any_depth() {
    // A rule directory with few files is polled, and a larger one is watched.
    for extra_rule_count in [0, 12] {
        let sandbox = Sandbox::new();
        sandbox.write_file("a/b/c/x.ts", "");
        for index in 0..extra_rule_count {
            sandbox.write_file(&format!("a/.cursor/rules/{index}.mdc"), "Manual");
        }
        let mut session_number = 0;
        let mut assert_delivered = |expected: &[&str]| {
            session_number += 1;
            assert_eq!(
                extract_markers(
                    &sandbox.create_agent(&session_number.to_string()).send_read_call("a/b/c/x.ts").get_context()
                ),
                expected
            );
            warm_up_supervisor(&sandbox, "a/b/c/x.ts");
        };
        assert_delivered(&[]);
        sandbox.write_file("a/b/c/GEMINI.md", "SAYS_DEEP");
        sandbox.write_file("a/.cursor/rules/new/r.mdc", build_always_rule("SAYS_ONE"));
        assert_delivered(&["DEEP", "ONE"]);
        sandbox.write_file("a/b/c/GEMINI.md", "SAYS_PEED");
        assert_delivered(&["ONE", "PEED"]);
        sandbox.write_file("a/.cursor/rules/new/r.mdc", build_always_rule("SAYS_TWO"));
        assert_delivered(&["PEED", "TWO"]);
        fs::rename(sandbox.get_path("a"), sandbox.get_path("moved")).unwrap();
        assert_delivered(&[]);
        fs::rename(sandbox.get_path("moved"), sandbox.get_path("a")).unwrap();
        assert_delivered(&["PEED", "TWO"]);
        fs::remove_dir_all(sandbox.get_path("a/.cursor")).unwrap();
        for index in 0..=extra_rule_count {
            sandbox.write_file(&format!("a/.cursor/rules/{index}.mdc"), "Manual");
        }
        assert_delivered(&["PEED"]);
        sandbox.write_file("a/.cursor/rules/0.mdc", build_always_rule("SAYS_BACK"));
        assert_delivered(&["BACK", "PEED"]);
        sandbox.write_file(".gitignore", "b/\n");
        assert_delivered(&["BACK"]);
        sandbox.write_file(".gitignore", "z/\n");
        assert_delivered(&["BACK", "PEED"]);
    }
}

#[test]
fn queries_and_prompts_include_directories_that_no_agent_accessed() {
    let sandbox = Sandbox::new();
    let build_rule =
        |text: &str| format!("---\ndescription: Invoices ledger\n---\nPost invoices to the ledger. {text}");
    sandbox.write_file("a/b/.cursor/rules/r.mdc", build_rule("SAYS_ONE"));
    let submit_prompt = || {
        sandbox.create_agent(&fastrand::u64(..).to_string()).submit_prompt("post invoices to the ledger").get_context()
    };
    wait_until("background discovery finds the rule", || !submit_prompt().is_empty());
    sandbox.write_file("a/b/.cursor/rules/r.mdc", build_rule("SAYS_TWO"));
    assert_eq!(extract_markers(&submit_prompt()), ["TWO"]);

    sandbox.write_file("c/GEMINI.md", "SAYS_NAMED");
    assert_eq!(extract_markers(&sandbox.create_agent("s").submit_prompt("write c/new.ts").get_context()), ["NAMED"]);
    sandbox.write_file("d/e/AGENTS.md", "New");
    fs::remove_dir_all(sandbox.get_path("a")).unwrap();
    assert_eq!(get_item_ids(&sandbox.run_json(&["list"])), ["c/GEMINI.md", "d/e/AGENTS.md"]);
}

#[test]
fn ignored_vendored_and_nested_repository_directories_are_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write_file(".gitignore", "/build\r\nout*\r\n");
    sandbox.write_file("web/.gitignore", "gen/\n!outline\n");
    sandbox.write_file("module/.git", "gitdir: elsewhere");
    let directories =
        ["build/x", "web/out", "web/gen", "node_modules/a", "web/vendor/a", "module/a", ".claude/worktrees/a"];
    for directory in directories {
        sandbox.write_file(&format!("{directory}/GEMINI.md"), "SAYS_NO");
        assert_eq!(
            extract_markers(&sandbox.create_agent(directory).send_read_call(&format!("{directory}/a")).get_context()),
            EMPTY,
            "{directory}"
        );
    }
    sandbox.write_file("web/outline/GEMINI.md", "Yes");
    assert_eq!(get_item_ids(&sandbox.run_json(&["list"])), ["web/outline/GEMINI.md"]);
}

#[cfg(unix)]
#[test]
fn symlinks_and_imports_are_followed_only_to_markdown_in_workspace() {
    let sandbox = Sandbox::new();
    let create_symlink = |target: &str, name: &str| std::os::unix::fs::symlink(target, sandbox.get_path(name)).unwrap();
    sandbox.write_file("../outside/a.md", "SAYS_OUTSIDE");
    sandbox.write_file(".env", "SAYS_SECRET");
    sandbox.write_file("docs/shared.md", "SAYS_SHARED @../../outside/a.md @../.env @env.md @out/a.md");
    create_symlink("../.env", "docs/env.md");
    create_symlink("../../outside", "docs/out");
    create_symlink("docs/shared.md", ".windsurfrules");
    sandbox.write_file("GEMINI.md", "@docs/shared.md");
    create_symlink(".env", ".cursorrules");
    create_symlink("../outside", ".clinerules");
    sandbox.write_file(".cursor/rules/a.mdc", "Manual");
    create_symlink("..", ".cursor/rules/loop");
    crate::sandbox::run_command(sandbox.create_command("mkfifo").arg("AGENTS.md"), "").assert_success();
    assert_eq!(extract_markers(&sandbox.create_agent("s").start_session("startup").get_context()), ["SHARED"]);
    let diagnostics = super::list_diagnostics(&sandbox);
    for expected in ["not a Markdown file", "outside the workspace", "not a regular file"] {
        assert!(diagnostics.contains(expected), "{expected} in {diagnostics}");
    }
    warm_up_supervisor(&sandbox, "a");
    sandbox.write_file("docs/shared.md", "SAYS_CHANGED");
    assert_eq!(extract_markers(&sandbox.create_agent("t").send_read_call("a").get_context()), ["CHANGED"]);
}

#[cfg(target_os = "linux")]
#[test]
fn tool_hook_scans_only_ancestor_directories_and_watch_count_is_bounded() {
    let sandbox = Sandbox::new();
    for package in 0..250 {
        for rule in 0..4 {
            sandbox.write_file(
                &format!("p{package}/.cursor/rules/{rule}.mdc"),
                build_always_rule(&format!("SAYS_P{package}R{rule}")),
            );
        }
    }
    warm_up_supervisor(&sandbox, "p0/a");
    let get_status = || sandbox.run_json(&["daemon", "status"]);
    while !get_status()["pid"].is_number() {
        warm_up_supervisor(&sandbox, "p0/a");
    }
    warm_up_supervisor(&sandbox, "p0/a");
    assert_eq!(get_status()["workspaces"][0]["items"], 4, "{}", get_status());

    let rule_paths: Vec<_> = (0..250).map(|package| format!("p{package}/.cursor/rules/0.mdc")).collect();
    for _ in 0..3 {
        sandbox.create_agent("s").send_shell_call(&format!("cat {}", rule_paths.join(" ")));
    }
    let watch_count = sandbox.count_supervisor_watches();
    assert!((100..450).contains(&watch_count), "{watch_count}");
    sandbox.write_file("p249/.cursor/rules/0.mdc", build_always_rule("SAYS_UNWATCHED"));
    assert!(sandbox.create_agent("t").send_read_call("p249/a").get_context().contains("SAYS_UNWATCHED"));
}
