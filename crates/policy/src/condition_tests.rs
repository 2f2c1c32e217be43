//! Tests of the command, message and tool checks and of the conditions. Command lines are analyzed, never executed.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use pathrule_format::config::Config;
use pathrule_format::parse::parse_item;
use pathrule_shared::event::{McpToolName, ShellDialect, ToolAction, ToolCall};
use pathrule_shared::{Deadline, Item, Kind, WorkspacePath, files};
use pathrule_workspace::git::Git;
use tempfile::TempDir;

use crate::audit::{AuditTarget, find_branch_name, run_audit};
use crate::context::PolicyContext;
use crate::rules::Rules;
use crate::sample::{RuleSample, evaluate_sample};
use crate::tool_call::evaluate_tool_call;
use crate::turn::find_unmet_prerequisites;

/// A clean repository on `main`, with one commit.
struct TestRepository {
    root: PathBuf,
    rules: Rules,
    config: Config,
    _directory: TempDir,
}

fn parse_rule(id: &str, keys: &str) -> Item {
    let parsed = parse_item(Kind::Rule, id, &format!(".pathrule/rules/{id}.md"), &format!("---\n{keys}\n---\nText"));
    assert_eq!(parsed.diagnostics, []);
    parsed.item.unwrap()
}

impl TestRepository {
    fn new(rule_keys: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let items: Vec<_> = rule_keys
            .iter()
            .enumerate()
            .map(|(index, keys)| Arc::new(parse_rule(&format!("r{index}"), keys)))
            .collect();
        let root = files::resolve_path(directory.path());
        let repository =
            Self { root, rules: Rules::from_items(&items), config: Config::default(), _directory: directory };
        repository.run_git(&["init", "-q", "-b", "main"]);
        for (item, keys) in items.iter().zip(rule_keys) {
            repository.write_file(&item.file, &format!("---\n{keys}\n---\nText"));
        }
        repository.write_file(".pathrule/config.toml", "");
        repository.write_file(".gitignore", "*.log\n");
        repository.write_file("docs/a.md", "a\n");
        repository.commit_file("src/a.rs", "initial");
        repository
    }

    fn run_git(&self, arguments: &[&str]) {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
        Git::from_root(&self.root).run_for_text(&[&identity[..], arguments].concat()).unwrap();
    }

    fn write_file(&self, file: &str, text: &str) {
        let file = self.root.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn commit_file(&self, file: &str, message: &str) {
        self.write_file(file, message);
        self.run_git(&["add", "-A"]);
        self.run_git(&["commit", "-qm", message]);
    }

    fn get_context(&self) -> PolicyContext<'_> {
        let find_item = Box::new(|id: &str| self.rules.get_rule(id).map(|rule| &*rule.item));
        PolicyContext { root: &self.root, config: &self.config, rules: &self.rules, find_item }
    }

    fn has_findings(&self, call: &ToolCall) -> bool {
        let mut effects = pathrule_shell::analyze_tool_call(call, &self.root, Deadline::NEVER);
        !evaluate_tool_call(&self.get_context(), &mut effects).is_empty()
            || !find_unmet_prerequisites(&self.root, &self.rules, &effects, Vec::new).is_empty()
    }

    #[track_caller]
    fn assert_decisions(&self, denied_lines: &[&str], allowed_lines: &[&str]) {
        let is_denied = |line: &str| {
            let actions =
                vec![ToolAction::Shell { command: line.into(), working_directory: None, dialect: ShellDialect::Posix }];
            self.has_findings(&ToolCall { actions, ..ToolCall::default() })
        };
        let missed: Vec<_> = denied_lines.iter().filter(|line| !is_denied(line)).collect();
        let wrongly_denied: Vec<_> = allowed_lines.iter().filter(|line| is_denied(line)).collect();
        assert!(missed.is_empty() && wrongly_denied.is_empty(), "missed {missed:?}, wrongly denied {wrongly_denied:?}");
    }

    fn list_audit_messages(&self, target: AuditTarget) -> Vec<String> {
        let findings = run_audit(&self.get_context(), target, Vec::new()).unwrap().findings;
        findings.iter().map(|finding| format!("{}:{}: {}", finding.file, finding.line, finding.message)).collect()
    }
}

#[test]
fn message_checks_deny_only_certain_violations() {
    let repository =
        TestRepository::new(&[r"require_message: '\A(feat|fix)(\([^)]+\))?: '", r"forbid_message: '\bLFE-\d+'"]);
    repository.write_file("good.log", "fix: a\n");
    repository.write_file("bad.log", "fix: a\n\nLFE-1\n");
    repository.assert_decisions(
        &[
            "git commit -m update",
            "git commit -sam update -m 'fix: a'",
            "git commit -m \"update $(date)\"",
            "git commit -m 'fix: a' --trailer Refs=LFE-1",
            "git commit -m \"$(cat <<'EOF'\nfix: a\n\nLFE-1\nEOF\n)\"",
            "git add -A && git commit -F bad.log",
            "cargo test && git commit -F - <<< update",
            "gh pr create -t update -b 'fix: a'",
            "gh pr create -t 'fix: a' --body \"$(cat bad.log)\"",
            "gh pr edit 1 --title update",
            "gh pr edit 1 -F bad.log",
        ],
        &[
            "git commit -m 'fix(web): a' -m b",
            "git commit -m \"$MESSAGE\"",
            "git commit -m \"fix($SCOPE): a LFE-$NUMBER\"",
            "git commit -F good.log",
            "./generate && git commit -F bad.log",
            "git commit --amend --no-edit",
            "git commit -m 'fixup! update'",
            "gh pr create --fill",
            "gh pr edit 1 --body text",
            "git log --grep LFE-1",
        ],
    );
    let repository = TestRepository::new(&["require_message: '^Signed-off-by: .+'"]);
    repository.assert_decisions(&["git commit -m a"], &["git commit -sm a", "git commit -m a -m \"$(./sign)\""]);
}

#[test]
fn scoped_message_check_applies_to_commits_that_change_scope() {
    let repository = TestRepository::new(&["path: /src\nforbid_message: WIP"]);
    repository.write_file("src/a.rs", "changed");
    repository.write_file("docs/a.md", "changed");
    repository.assert_decisions(
        &["git commit -am WIP", "git add src && git commit -m WIP", "git commit -m WIP src/a.rs"],
        &["git add docs && git commit -m WIP", "git commit -am done"],
    );
    repository.run_git(&["restore", "src"]);
    repository.run_git(&["switch", "-qc", "topic"]);
    repository.commit_file("docs/b.md", "WIP docs");
    repository.assert_decisions(&[], &["gh pr create -t WIP"]);
    assert_eq!(repository.list_audit_messages(AuditTarget::Since("main")), [""; 0]);
    repository.commit_file("src/b.rs", "WIP source");
    repository.assert_decisions(&["gh pr create -t WIP"], &[]);
    assert_eq!(repository.list_audit_messages(AuditTarget::Since("main")).len(), 1);
}

#[test]
fn audit_reads_commit_messages_except_merges_and_fixups() {
    let repository = TestRepository::new(&[r"require_message: '\Afix: '"]);
    repository.run_git(&["branch", "topic"]);
    repository.commit_file("main.txt", "only on main");
    repository.run_git(&["switch", "-q", "topic"]);
    repository.commit_file("a", "fix: a");
    repository.commit_file("b", "fixup! fix: a");
    repository.run_git(&["merge", "-q", "--no-commit", "main"]);
    repository.assert_decisions(&[], &["git commit -m Merge"]);
    repository.run_git(&["commit", "-qm", "Merge"]);
    assert_eq!(repository.list_audit_messages(AuditTarget::Since("main")), [""; 0]);
    repository.commit_file("c", "update");
    let messages = repository.list_audit_messages(AuditTarget::Since("main"));
    assert!(matches!(&messages[..], [only] if only.contains("without a match of the required")), "{messages:?}");
}

#[test]
fn forbid_tool_matches_server_and_tool() {
    let repository = TestRepository::new(&["forbid_tool: github/merge_*\nwhen_branch: main"]);
    let is_denied = |server, tool| {
        repository
            .has_findings(&ToolCall { mcp_tool: Some(McpToolName::from_parts(server, tool)), ..ToolCall::default() })
    };
    assert_eq!(
        [is_denied("GitHub", "merge-pr"), is_denied("github", "get_pr"), is_denied("db", "merge_x")],
        [true, false, false]
    );
    repository.run_git(&["switch", "-qc", "topic"]);
    assert!(!is_denied("github", "merge_pr"));
}

#[test]
fn except_command_exempts_only_matching_command() {
    let repository = TestRepository::new(&[
        "forbid_command: yarn test\nexcept_command: TZ=UTC yarn test",
        "forbid_command: gh pr create\nexcept_command: gh pr create --draft|-d",
        "forbid_command: just test\nexcept_command: just test -p",
        "forbid_command: apt install\nexcept_command: sudo apt install",
    ]);
    repository.assert_decisions(
        &[
            "yarn test",
            "TZ=CET yarn test",
            "TZ=UTC yarn test; yarn test",
            "gh pr create -f",
            "just test",
            "apt install a",
        ],
        &[
            "TZ=UTC yarn run test",
            "export TZ=UTC; yarn test",
            "gh pr create -fd",
            "just test -p core",
            "sudo apt install a",
        ],
    );
}

#[test]
fn when_branch_follows_command_line_for_commands_and_files() {
    let repository =
        TestRepository::new(&["forbid_command: git commit\nforbid_text: TODO\nwhen_branch: main, release/*"]);
    repository.assert_decisions(
        &["git commit", "git switch -c release/1 && git commit", "echo TODO > b", "echo TODO > b; git switch -c x"],
        &["git switch -c x && git commit", "git switch -c x && echo TODO > b", "git switch \"$NAME\" && git commit"],
    );
    repository.run_git(&["switch", "-qc", "topic"]);
    repository.assert_decisions(&["git checkout main && git commit"], &["git commit", "echo TODO > b"]);
    let repository = TestRepository::new(&["forbid_command: git commit\nwhen_branch: '!agent/**'"]);
    repository.assert_decisions(&["git commit"], &["git switch -c agent/a/b && git commit"]);
}

#[test]
fn audit_resolves_branch_of_detached_checkout() {
    let repository = TestRepository::new(&["forbid_text: TODO\nwhen_branch: release/*"]);
    let root = [WorkspacePath::new_root()];
    repository.commit_file("a", "TODO");
    assert_eq!(repository.list_audit_messages(AuditTarget::Tree(&root)), [""; 0]);
    repository.run_git(&["branch", "-m", "release/1"]);
    assert_eq!(repository.list_audit_messages(AuditTarget::Tree(&root)), ["a:1: matches the forbidden `TODO`"]);
    repository.run_git(&["switch", "-q", "--detach"]);
    let find_branch = |variable: &str, value: &str| {
        find_branch_name(&repository.root, |name| (name == variable).then(|| value.into()))
    };
    assert_eq!(find_branch("", "").as_deref(), Some("release/1"));
    repository.commit_file("b", "detached");
    assert_eq!(find_branch("", ""), None);
    assert_eq!(find_branch("GITHUB_HEAD_REF", "topic").as_deref(), Some("topic"));
    assert_eq!(find_branch("GITHUB_REF", "refs/heads/main").as_deref(), Some("main"));
}

#[test]
fn when_dirty_follows_command_line() {
    let repository = TestRepository::new(&["forbid_command: git reset --hard\nwhen_dirty: true"]);
    repository.assert_decisions(
        &["echo b > src/a.rs; git reset --hard", "touch new; git reset --hard", "git stash pop; git reset --hard"],
        &["git reset --hard", "echo a > a.log; git reset --hard", "touch new; rm new; git reset --hard"],
    );
    repository.write_file("src/a.rs", "changed");
    repository.assert_decisions(
        &["git reset --hard", "git commit -m a; git reset --hard", "git reset --hard; git stash"],
        &["git stash && git reset --hard", "git commit -am a && git reset --hard", "git restore . && git reset --hard"],
    );
    repository.write_file("new", "");
    repository.assert_decisions(
        &["git stash && git reset --hard", "git add src && git commit -m a && git reset --hard"],
        &["git stash -u && git reset --hard", "git add -A && git commit -m a && git reset --hard"],
    );
}

#[test]
fn before_command_requires_success_earlier_on_line() {
    let repository = TestRepository::new(&["path: /src\nrequire_command: cargo test\nbefore_command: git commit"]);
    repository.write_file("docs/a.md", "changed");
    repository
        .assert_decisions(&["echo b > src/b.rs && git commit"], &["git commit", "echo b > src/b.log && git commit"]);
    repository.write_file("src/a.rs", "changed");
    repository.assert_decisions(
        &[
            "git commit",
            "cargo test; git commit",
            "cargo test | tail && git commit",
            "cargo test || git commit",
            "git commit && cargo test",
            "cargo test --no-run && git commit",
            "cargo test && echo b > src/b.rs && git commit",
        ],
        &[
            "git status",
            "git commit --dry-run",
            "cargo test && git add -A && git commit",
            "timeout 9 cargo test > src/output && env A=1 git commit",
            "set -e; cargo test; git commit",
            "if cargo test; then git commit; fi",
            "echo b > src/b.rs && cargo test && git commit",
        ],
    );
}

#[test]
fn sample_assumes_conditions_that_line_leaves_open() {
    let working_directory = &WorkspacePath::new_root();
    for (keys, command, expected_count) in [
        ("forbid_command: git commit\nwhen_branch: main\nwhen_dirty: true", "git commit", 1),
        ("forbid_command: git commit\nwhen_branch: main", "git switch -c x && git commit", 0),
        ("forbid_message: WIP", "git commit -m WIP", 1),
        ("forbid_tool: db/drop_*", "db/drop_table", 1),
        ("forbid_tool: db/drop_*", "mcp__db__drop_table", 1),
        ("forbid_tool: db/drop_*", "db/query", 0),
        ("require_command: tsc\nbefore_command: git push", "git push", 1),
        ("require_command: tsc\nbefore_command: git push", "tsc && git push", 0),
    ] {
        let findings = evaluate_sample(parse_rule("id", keys), RuleSample::Command { working_directory, command });
        assert_eq!(findings.len(), expected_count, "{keys}: {command}");
    }
}

#[test]
fn audit_reports_contradictory_rules_with_overlapping_scopes() {
    for (forbidding_scope, is_reported) in [
        ("path: /", true),
        ("globs: '*.md'", true),
        ("path: /src", false),
        ("globs: '*.rs'", false),
        ("globs: '!docs/**'", false),
    ] {
        let forbidding = format!("{forbidding_scope}\nforbid_text: x");
        let repository = TestRepository::new(&["path: /docs\nglobs: '*.md'\nrequire_text: x", &forbidding]);
        let messages = repository.list_audit_messages(AuditTarget::Staged);
        let expected = ".pathrule/rules/r0.md:4: `require_text: x` contradicts `forbid_text` of the rule `r1`";
        assert_eq!(
            messages.iter().any(|message| message.starts_with(expected)),
            is_reported,
            "{forbidding}: {messages:?}"
        );
    }
}

#[test]
fn before_command_requires_change() {
    let repository = TestRepository::new(&["path: /src\nrequire_change: docs/**\nbefore_command: git commit"]);
    repository.assert_decisions(&["echo b > src/b.rs && git commit"], &["git commit"]);
    repository.write_file("src/a.rs", "changed");
    repository
        .assert_decisions(&["git commit", "git commit; echo b > docs/b.md"], &["echo b > docs/b.md && git commit"]);
    repository.write_file("docs/b.md", "new");
    repository.assert_decisions(&[], &["git commit"]);
}
