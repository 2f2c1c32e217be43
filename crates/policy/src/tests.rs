//! Tests of which files the checks cover, on temporary git repositories.

mod file_checks;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use pathrule_format::config::Config;
use pathrule_format::parse::parse_item;
use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};
use pathrule_shared::{Deadline, Kind, WorkspacePath, files};
use pathrule_shell::effects::FileOperation;
use pathrule_workspace::git::Git;
use tempfile::TempDir;

use crate::audit::{AuditReport, AuditTarget, Severity, run_audit};
use crate::context::PolicyContext;
use crate::overlay::{FileOverlay, Relevance};
use crate::rules::Rules;
use crate::turn::evaluate_required_runs;

/// Git does not expand the braces in the last pattern, but the `ignore` crate does.
const GITIGNORE: &str = "dist/\n*.log\n*.{js,map}\n";
const TRACKED_FILES: [&str; 4] = ["dist/deep/tracked.ts", "src/app.js", "src/main.ts", "src/tracked.log"];
const IGNORED_FILES: [&str; 2] = ["dist/deep/untracked.ts", "src/untracked.log"];

/// A repository in which each of [`TRACKED_FILES`] and [`IGNORED_FILES`] contains `TODO`.
struct TestRepository {
    root: PathBuf,
    _directory: TempDir,
}

impl TestRepository {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let repository = Self { root: files::resolve_path(directory.path()), _directory: directory };
        repository.run_git(&["init", "-q"]);
        repository.write_file(".gitignore", GITIGNORE);
        for file in TRACKED_FILES.into_iter().chain(IGNORED_FILES) {
            repository.write_file(file, "TODO\n");
        }
        repository.run_git(&[&["add", "--force"][..], &TRACKED_FILES].concat());
        repository
    }

    fn run_git(&self, arguments: &[&str]) {
        Git::from_root(&self.root).run_for_text(arguments).unwrap();
    }

    fn write_file(&self, file: &str, text: &str) {
        let file = self.root.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    /// Audits `path` in the workspace at the subdirectory `workspace`, under a rule that forbids `TODO`.
    fn audit_path(&self, workspace: &str, path: &str) -> AuditReport {
        let rule = parse_item(Kind::Rule, "id", "id.md", "---\nforbid_text: TODO\n---\n").item.unwrap();
        let context = PolicyContext {
            root: &parse_test_path(workspace).to_absolute_path(&self.root),
            config: &Config::default(),
            rules: &Rules::from_items([&Arc::new(rule)]),
            find_item: Box::new(|_| None),
        };
        run_audit(&context, AuditTarget::Tree(&[parse_test_path(path)]), Vec::new()).unwrap()
    }
}

fn parse_test_path(input: &str) -> WorkspacePath {
    WorkspacePath::parse_path(input).unwrap()
}

fn list_reported_files(report: &AuditReport) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.file.as_str()).collect()
}

#[test]
fn tree_audit_checks_tracked_files_that_match_gitignore() {
    let repository = TestRepository::new();
    let report = repository.audit_path("/", "/");
    assert_eq!(list_reported_files(&report), TRACKED_FILES);
    assert_eq!(report.files_checked, TRACKED_FILES.len() + 1, "each file, and .gitignore, is read once");
    assert_eq!(list_reported_files(&repository.audit_path("/", "dist")), ["dist/deep/tracked.ts"]);
    assert_eq!(list_reported_files(&repository.audit_path("src", "/")), ["app.js", "main.ts", "tracked.log"]);
}

#[test]
fn tree_audit_skips_tracked_files_that_are_deleted_or_in_nested_workspace() {
    let repository = TestRepository::new();
    fs::remove_file(repository.root.join("src/tracked.log")).unwrap();
    repository.write_file("dist/deep/.pathrule/config.toml", "");
    assert_eq!(list_reported_files(&repository.audit_path("/", "/")), ["src/app.js", "src/main.ts"]);
}

#[cfg(unix)]
#[test]
fn tree_audit_does_not_follow_tracked_symlink() {
    let repository = TestRepository::new();
    std::os::unix::fs::symlink("../src/main.ts", repository.root.join("dist/link.ts")).unwrap();
    repository.run_git(&["add", "--force", "dist/link.ts"]);
    assert_eq!(list_reported_files(&repository.audit_path("/", "/")), TRACKED_FILES);
}

#[test]
fn tree_audit_fails_if_git_cannot_list_tracked_files() {
    let repository = TestRepository::new();
    repository.write_file(".git/index", "corrupt");
    let report = repository.audit_path("/", "/");
    assert_eq!(list_reported_files(&report), [".git", ".git", "src/main.ts"]);
    assert_eq!(report.findings[0].severity, Severity::Error);
    assert!(report.findings[1].message.starts_with("cannot list the tracked files: git ls-files failed"));
}

#[test]
fn overlay_lists_tracked_files_in_ignored_directory() {
    let repository = TestRepository::new();
    let operations = [FileOperation::Delete(repository.root.join("dist"))];
    let overlay = FileOverlay::from_operations(&repository.root, &operations, Deadline::NEVER, |_| Relevance::Content);
    assert_eq!(overlay.files.into_keys().collect::<Vec<_>>(), [repository.root.join("dist/deep/tracked.ts")]);
}

#[test]
fn ignored_path_query_omits_tracked_files() {
    let repository = TestRepository::new();
    let git = Git::from_root(&repository.root);
    let (tracked, ignored) = (TRACKED_FILES.map(parse_test_path), IGNORED_FILES.map(parse_test_path));
    assert_eq!(git.query_ignored_paths(tracked.iter().chain(&ignored)).unwrap(), ignored);
    assert_eq!(git.query_ignored_paths(tracked.iter()).unwrap(), []);
}

#[test]
fn required_command_counts_only_in_directory_related_to_scope() {
    let repository = TestRepository::new();
    for directory in ["worker/src/jobs", "worker/src2", "web", "api"] {
        fs::create_dir_all(repository.root.join(directory)).unwrap();
    }
    let text = "---\npath: [/worker/src, /api]\nrequire_command: pnpm test\n---\n";
    let rules = Rules::from_items([&Arc::new(parse_item(Kind::Rule, "id", "id.md", text).item.unwrap())]);
    for (command, expected_count) in [
        ("pnpm test", 1),
        ("cd worker && pnpm test", 1),
        ("cd worker/src && pnpm test", 1),
        ("cd worker/src/jobs && pnpm test", 1),
        ("cd api && pnpm test", 1),
        ("cd web && cd $(select-directory) && pnpm test", 1),
        ("cd web && pnpm test", 0),
        ("pnpm -C web test", 0),
        ("cd worker/src2 && pnpm test", 0),
    ] {
        let actions =
            vec![ToolAction::Shell { command: command.into(), working_directory: None, dialect: ShellDialect::Posix }];
        let call = ToolCall { actions, ..ToolCall::default() };
        let effects = pathrule_shell::analyze_tool_call(&call, &repository.root, Deadline::NEVER);
        let runs = evaluate_required_runs(&repository.root, &rules, &effects, || Some(true), "");
        assert_eq!(runs.len(), expected_count, "{command}");
    }
}
