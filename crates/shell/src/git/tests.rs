//! Tests of branch and push resolution, on git files that the tests write. No command is executed.

use std::fs;
use std::path::Path;

use pathrule_shared::Deadline;
use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};
use tempfile::TempDir;

use crate::analyze_tool_call;
use crate::command::{Branch, SimpleCommand};
use crate::command_pattern::CommandPattern;

/// Creates a repository on `main`, with a linked worktree on `topic` and a nested repository on `trunk`.
fn create_repository(configuration: &str) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (path, text) in [
        (".pathrule/config.toml", "version = 1\n"),
        (".git/HEAD", "ref: refs/heads/main\n"),
        (".git/config", "[push]\n\tdefault = simple\n[include]\n\tpath = included\n"),
        (".git/included", configuration),
        (".git/refs/heads/main", "0\n"),
        (".git/packed-refs", "0 refs/heads/docs\n0 refs/heads/topic\n0 refs/tags/v1\n"),
        (".git/worktrees/linked/HEAD", "ref: refs/heads/topic\n"),
        (".git/worktrees/linked/commondir", "../..\n"),
        ("linked/.git", "gitdir: ../.git/worktrees/linked\n"),
        ("nested/.git/HEAD", "ref: refs/heads/trunk\n"),
        ("docs/a.md", "a\n"),
        ("src/a.rs", "a\n"),
    ] {
        let file = directory.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    directory
}

fn analyze_last_command(line: &str, directory: &Path) -> SimpleCommand {
    let action = ToolAction::Shell { command: line.into(), working_directory: None, dialect: ShellDialect::Posix };
    analyze_tool_call(&ToolCall { actions: vec![action], ..ToolCall::default() }, directory, Deadline::NEVER)
        .commands
        .pop()
        .unwrap()
}

#[test]
fn branch_follows_the_command_line() {
    let repository = create_repository("");
    for (line, expected) in [
        ("true", "main"),
        ("git switch -c x", "x"),
        ("(cd src && git -c a=b checkout -qb x origin/main)", "x"),
        ("git checkout topic", "topic"),
        ("git checkout docs", "docs"),
        ("git checkout -- docs", "main"),
        ("git checkout src", "main"),
        ("git checkout topic src/a.rs", "main"),
        ("git checkout deleted.rs", "main"),
        ("git checkout --track origin/a/b", "a/b"),
        ("git switch topic && git switch -", "main"),
        ("git branch -m renamed", "renamed"),
        ("git branch other", "main"),
        ("git checkout v1", "detached"),
        ("git checkout HEAD~1", "detached"),
        ("git switch --detach topic", "detached"),
        ("git switch \"$B\"", "unknown"),
        ("gh pr checkout 1", "unknown"),
        ("cd \"$D\"", "unknown"),
        ("cd linked", "topic"),
        ("git -C nested switch x", "main"),
        ("git switch x && cd nested", "trunk"),
        ("git worktree add -b x new", "main"),
        ("git worktree add -b x new && cd new", "x"),
    ] {
        let actual = match analyze_last_command(&format!("{line} && git commit"), repository.path()).resolve_branch() {
            Branch::Named(name) => name,
            Branch::Detached => "detached".into(),
            Branch::Unknown => "unknown".into(),
        };
        assert_eq!(actual, expected, "{line}");
    }
}

#[test]
fn push_matches_as_if_it_named_its_destination() {
    let upstream = "[branch \"topic\"]\n\tremote = fork\n\tmerge = refs/heads/main\n";
    let push_to_upstream = &*format!("{upstream}[Push]\n\tdefault = upstream # comment\n");
    for (configuration, source, line, expected) in [
        ("", "git push origin main", "git push", true),
        ("", "git push origin main", "git push -u origin HEAD", true),
        ("", "git push origin main", "git push origin topic HEAD:refs/heads/main", true),
        ("", "git push origin main", "git push origin \"$(git branch --show-current)\"", true),
        ("", "git push origin main", "git push fork", false),
        ("", "git push origin main", "git push origin main:topic", false),
        ("", "git push origin main", "git push --tags", false),
        ("", "git push origin main", "git push -n", false),
        ("", "git push origin main", "git push --help", false),
        ("", "git push origin main", "git switch -c x && git push", false),
        ("", "git push origin main", "cd linked && git push", false),
        ("", "git push origin main", "cd linked && git push --all", true),
        ("", "git push origin HEAD:main", "git push", true),
        ("", "git push main|release/*", "git switch -c release/1 && anything git push", true),
        ("", "git push * main", "git push fork", true),
        ("", "git push --force main", "git push origin +HEAD", true),
        ("", "git push --force main", "git push origin +topic main", false),
        ("", "git push --force main", "git switch topic && git push -f", false),
        ("", "git push --force main", "git push", false),
        ("", "git push --delete main", "git push origin :main", true),
        (upstream, "git push main", "git switch topic && git push", false),
        (upstream, "git push main", "git switch topic && git -c push.default=upstream push", true),
        (push_to_upstream, "git push fork main", "cd linked && git push", true),
        (push_to_upstream, "git push main", "git push fork topic", true),
        ("[push]\ndefault = nothing\n", "git push main", "git push", false),
        ("[remote \"origin\"]\npush = HEAD:refs/heads/live\n", "git push live", "git push", true),
    ] {
        let repository = create_repository(configuration);
        let command = analyze_last_command(line, repository.path());
        let actual = CommandPattern::parse_pattern(source).unwrap().matches_command(&command);
        assert_eq!(actual, expected, "`{source}` on `{line}`");
    }
}

#[test]
fn wildcard_matches_moved_file_by_its_workspace_path() {
    let repository = create_repository("");
    let pattern = CommandPattern::parse_pattern("mv src/*").unwrap();
    assert!(pattern.matches_command(&analyze_last_command("cd src && mv a.rs b.rs", repository.path())));
    assert!(!pattern.matches_command(&analyze_last_command("cd docs && mv a.md b.md", repository.path())));
}

#[test]
fn head_is_read_from_reftable() {
    let repository = create_repository("");
    let git_directory = repository.path().join(".git");
    fs::create_dir(git_directory.join("reftable")).unwrap();
    fs::write(git_directory.join("HEAD"), "ref: refs/heads/.invalid\n").unwrap();
    fs::write(git_directory.join("reftable/tables.list"), "a.ref\n").unwrap();
    // The start of the table that `git init --ref-format=reftable -b topic` writes.
    let table =
        b"REFT\x01\0\x10\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x01r\0\09\0#HEAD\0\x10refs/heads/topic\0\0\x1c\0\x01";
    for (length, expected) in [(table.len(), Branch::Named("topic".into())), (30, Branch::Unknown)] {
        fs::write(git_directory.join("reftable/a.ref"), &table[..length]).unwrap();
        assert_eq!(analyze_last_command("git commit", repository.path()).resolve_branch(), expected);
    }
}
