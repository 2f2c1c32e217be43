//! `add`, `show`, `edit`, `history`, `revert`, `search` and `tree`, and personal items.

use serde_json::json;

use crate::mcp::client::get_field_values;
use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox, run_command};

#[test]
fn add_reads_front_matter_from_options_and_body_from_stdin() {
    let sandbox = Sandbox::new();
    sandbox.write_file("web/a.ts", "");
    let options = ["--path", ".", "--globs", "*.ts, *.tsx", "--forbid-text", r"console\.log\(", "--priority", "High"];
    let add_args = [&["-C", "web", "add", "rule", "--title", "No console"], &options[..]].concat();
    sandbox.run_with_stdin(&add_args, "\u{feff}Use log.\r\nAlways.\r\n").assert_success();
    let item = sandbox.run_json(&["show", "no-console"]);
    assert_eq!([&item["path"], &item["body"], &item["enforcement"]], ["/web", "Use log.\nAlways.", "strict"]);
    assert_eq!(
        (&item["globs"], &item["checks"]["forbid_text"][0]),
        (&json!(["*.ts", "*.tsx"]), &json!(r"console\.log\("))
    );
    sandbox.run_with_stdin(&add_args, "Again").assert_failure("pathrule edit no-console");

    sandbox.run_with_stdin(&["add", "skill", "--title", "Ship"], "---\nlicense: MIT\n---\nSteps\n").assert_success();
    assert_eq!(sandbox.read_file(".pathrule/skills/ship/SKILL.md"), "---\nlicense: MIT\nname: Ship\n---\nSteps\n");
    sandbox
        .run_pathrule(&["add", "rule", "--title", "Generated", "--path", "gen,out/**", "--read-only"])
        .assert_success();
    assert_eq!(sandbox.run_json(&["show", "generated"])["other_paths"], json!(["/out"]));
    sandbox.run_pathrule(&["add", "memory", "--title", "Empty"]).assert_failure("pipe it in");
    sandbox
        .run_with_stdin(&["add", "memory", "--title", "A", "--forbid-text", "x"], "Text")
        .assert_failure("no effect in a memory");
    sandbox
        .run_with_stdin(&["add", "memory", "--title", "A", "--path", ".."], "Text")
        .assert_failure("leaves the workspace");
    sandbox.run_with_stdin(&["add", "memory", "--title", " "], "Text").assert_failure("needs a title");
}

#[test]
fn generated_id_is_unique_without_supervisor() {
    let sandbox = Sandbox::new();
    sandbox.write_skill("API-Keys", "name: By hand", "Text");
    assert_eq!(sandbox.add_memory("API keys", &[]), "api-keys-2");
}

#[cfg(unix)]
#[test]
fn editor_opens_copy_and_rejected_draft_is_saved() {
    let sandbox = Sandbox::new();
    let run_with_editor = |script: &str, args: &[&str]| {
        run_command(
            sandbox
                .create_command(PATHRULE_EXECUTABLE)
                .env("EDITOR", script)
                .env("TMPDIR", &sandbox.home_directory)
                .args(args),
            "",
        )
    };
    run_with_editor("true", &["add", "memory", "--title", "Note"]).assert_failure("nothing was added");
    run_with_editor("echo First >>", &["add", "memory", "--title", "Note"]).assert_success();
    run_with_editor("echo Second >>", &["edit", "note"]).assert_success();
    let text = "---\ntitle: Note\n---\nFirst\nSecond\n";
    assert_eq!(sandbox.run_pathrule(&["show", "note"]).stdout, text);
    run_with_editor("false", &["edit", "note"]).assert_failure("nothing was changed");

    let conflict = run_with_editor("echo Theirs >> .pathrule/memories/note.md; echo Mine >>", &["edit", "note"]);
    let draft_path = conflict.stderr.split("saved in ").nth(1).unwrap().trim();
    assert_eq!(std::fs::read_to_string(draft_path).unwrap(), format!("{text}Mine\n"));
    assert_eq!(sandbox.read_file(".pathrule/memories/note.md"), format!("{text}Theirs\n"));
}

#[test]
fn invalid_or_unusually_named_file_can_be_shown_and_fixed() {
    let sandbox = Sandbox::new();
    sandbox.write_rule("broken", "path: src/*.ts", "Text");
    sandbox.write_file(".pathrule/memories/loud.MD", "Text\n");
    assert!(sandbox.run_pathrule(&["show", "broken"]).assert_success().stderr.contains("wildcard"));
    sandbox.run_pathrule(&["edit", "broken", "--path", "src", "--globs", "*.ts"]).assert_success();
    sandbox.run_pathrule(&["edit", "loud", "--append", "More"]).assert_success();
    assert_eq!(sandbox.read_file(".pathrule/memories/loud.MD"), "Text\n\nMore\n");
    assert_eq!(sandbox.run_json(&["list"])["problems"], json!([]));
    for command in ["show", "edit", "rm", "history", "revert"] {
        sandbox.run_pathrule(&[command, "borken"]).assert_failure("did you mean `broken`?");
    }
    sandbox.write_file("AGENTS.md", "Be brief.\n");
    sandbox.run_pathrule(&["rm", "AGENTS.md"]).assert_failure("not one of Pathrule's files");
}

#[test]
fn revision_has_author_and_diff_and_can_be_reverted() {
    let sandbox = Sandbox::new();
    let file = format!(".pathrule/memories/{}.md", sandbox.add_memory("Note", &[]));
    let original_text = sandbox.read_file(&file);
    run_command(sandbox.create_command(PATHRULE_EXECUTABLE).env("USER", "ada").args(["edit", "note"]), "Other")
        .assert_success();
    let history = sandbox.run_pathrule(&["history", "note", "-n", "1"]).stdout;
    assert!(history.contains("update memory note  by ada") && history.contains("-Text\n    +Other"), "{history}");
    sandbox.run_pathrule(&["revert", "note"]).assert_success();
    assert_eq!(sandbox.read_file(&file), original_text);

    sandbox.write_file(&file, "By hand");
    sandbox.run_pathrule(&["revert", "note"]).assert_failure("edited by hand");
    sandbox.run_pathrule(&["revert", "note", "2"]).assert_success();
    assert_eq!(sandbox.read_file(&file), original_text);
    sandbox.run_pathrule(&["revert", "note"]).assert_success();
    assert_eq!(sandbox.read_file(&file), "By hand");
}

#[test]
fn personal_items_are_stored_outside_repository_and_shared_by_worktrees() {
    let sandbox = Sandbox::new();
    sandbox.commit_all();
    let agent = sandbox.create_agent("s");
    agent.start_session("startup");
    assert_eq!(sandbox.add_memory("Mine", &["--personal", "--path", "web"]), "personal:mine");
    assert!(agent.send_read_call("web/a.ts").get_context().contains("personal:mine"));
    assert_eq!(sandbox.run_git(&["status", "--short", "--ignored"]), "");

    let [worktree, other_workspace] =
        ["worktree", "other"].map(|name| sandbox.home_directory.join(name).to_string_lossy().into_owned());
    sandbox.run_git(&["worktree", "add", "-q", &worktree]);
    std::fs::create_dir(&other_workspace).unwrap();
    sandbox.run_pathrule(&["-C", &other_workspace, "init"]).assert_success();
    assert_eq!(sandbox.add_memory("Mine", &["-C", &other_workspace, "--layer", "global"]), "personal:mine-2");
    let list_ids =
        |directory: &str| get_field_values(&sandbox.run_json(&["-C", directory, "list"])["items"], "id").join(" ");
    assert_eq!([list_ids(&worktree), list_ids(&other_workspace)], ["personal:mine-2 personal:mine", "personal:mine-2"]);
    sandbox.run_pathrule(&["rm", "personal:mine-2"]).assert_success();
    sandbox.run_pathrule(&["-C", &worktree, "restore", "personal:mine-2"]).assert_success();
    assert_eq!(list_ids(&other_workspace), "personal:mine-2");
}

#[cfg(unix)]
#[test]
fn writes_follow_symlinks_only_to_markdown_in_workspace() {
    use std::os::unix::fs::symlink;

    let sandbox = Sandbox::new();
    sandbox.write_rule("strict", "read_only: true", "Text");
    sandbox.write_file("docs/note.md", "Text\n");
    sandbox.write_file("build.sh", "true\n");
    std::fs::write(sandbox.home_directory.join("private.md"), "Private\n").unwrap();
    symlink(&sandbox.home_directory, sandbox.get_path(".pathrule/memories")).unwrap();
    for (name, target) in [("alias", "strict.md"), ("script", "../../build.sh"), ("note", "../../docs/note.md")] {
        symlink(target, sandbox.get_path(&format!(".pathrule/rules/{name}.md"))).unwrap();
    }
    sandbox.run_pathrule(&["show", "private"]).assert_failure("leads out of the workspace");
    sandbox.run_with_stdin(&["add", "memory", "--title", "New"], "Text").assert_failure("leads out of the workspace");
    for id in ["alias", "script"] {
        sandbox.run_pathrule(&["edit", id, "--append", "More"]).assert_failure("is a symlink");
    }
    sandbox.run_pathrule(&["edit", "note", "--append", "More"]).assert_success();
    assert_eq!(sandbox.read_file("docs/note.md"), "Text\n\nMore\n");
}

#[test]
fn search_tree_and_completions_print_expected_output() {
    let sandbox = Sandbox::new();
    for (title, path) in [("Retry webhooks", "a/b"), ("Money", "a/b"), ("Colours", "a-b")] {
        sandbox.add_memory(title, &["--path", path]);
    }
    assert_eq!(
        get_field_values(&sandbox.run_json(&["search", "webhook", "retries"])["items"], "id"),
        ["retry-webhooks"]
    );
    assert_eq!(sandbox.run_pathrule(&["tree"]).stdout, "/\n├── a\n│   └── b  2 memories\n└── a-b  1 memory\n");
    assert!(
        run_command(sandbox.create_command(PATHRULE_EXECUTABLE).env("CLICOLOR_FORCE", "1").arg("tree"), "")
            .stdout
            .contains("\u{1b}[")
    );
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(sandbox.run_pathrule(&["completions", shell]).assert_success().stdout.contains("forbid-command"));
    }
}

#[test]
fn add_fails_at_workspace_item_limit() {
    let sandbox = Sandbox::new();
    let get_memory_path = |number: usize| sandbox.get_path(&format!(".pathrule/memories/{number}.md"));
    for number in 1..pathrule_shared::limits::MAX_WORKSPACE_ITEMS {
        // A hard link is much faster to create than a file, so only the first of each 1,000 items is written.
        let batch_start = number - (number - 1) % 1000;
        if number == batch_start {
            sandbox.write_memory(&number.to_string(), "", "Text");
        } else {
            std::fs::hard_link(get_memory_path(batch_start), get_memory_path(number)).unwrap();
        }
    }
    assert_eq!(sandbox.add_memory("Last", &[]), "last");
    sandbox.run_with_stdin(&["add", "memory", "--title", "One more"], "Text").assert_failure("limit of 100000 items");
}

#[test]
fn show_piped_into_edit_changes_nothing() {
    let sandbox = Sandbox::new();
    let text = "---\r\ntitle: A\r\n---\r\nPage\u{c}two, in \u{1b}[31mred\r\n\r\n";
    sandbox.write_file(".pathrule/memories/a.md", text);
    let stdout = sandbox.run_pathrule(&["show", "a"]).assert_success().stdout;
    assert_eq!(stdout, text);
    assert_eq!(sandbox.run_with_stdin(&["edit", "a"], &stdout).assert_success().stdout, "Nothing changed.\n");
}
