//! Tests that each file check gives the same result before a call, at the end of a turn and in an audit. Commands are
//! analyzed as text and never executed.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pathrule_format::config::Config;
use pathrule_format::parse::parse_item;
use pathrule_shared::event::{ContentSearch, FileEdit, ShellDialect, ToolAction, ToolCall};
use pathrule_shared::{Deadline, Kind, WorkspacePath, files};
use pathrule_shell::analyze_tool_call;
use pathrule_shell::effects::Effects;
use pathrule_workspace::git::Git;
use tempfile::TempDir;

use crate::audit::{AuditTarget, run_audit};
use crate::base::{ChangeRequirement, evaluate_change_requirement};
use crate::context::PolicyContext;
use crate::finding::Check;
use crate::rules::Rules;
use crate::sample::{RuleSample, evaluate_sample};
use crate::tool_call::evaluate_tool_call;
use crate::turn::{Baseline, CallWindow, FileSystemTime, find_outstanding_violations};

/// A repository with one rule, on a branch that starts at the only commit of `main`.
struct RuleRepository {
    root: PathBuf,
    rules: Rules,
    config: Config,
    _directory: TempDir,
}

impl RuleRepository {
    fn new(front_matter: &str, committed_files: &[(&str, &str)]) -> Self {
        let parsed = parse_item(Kind::Rule, "id", "id.md", &format!("---\n{front_matter}\n---\nText\n"));
        assert!(parsed.diagnostics.is_empty(), "{:?}", parsed.diagnostics);
        let directory = tempfile::tempdir().unwrap();
        let repository = Self {
            root: files::resolve_path(directory.path()),
            rules: Rules::from_items([&Arc::new(parsed.item.unwrap())]),
            config: Config::default(),
            _directory: directory,
        };
        repository.run_git("init -q -b main");
        repository.write_file(".pathrule/config.toml", "version = 1\n");
        for (path, text) in committed_files {
            repository.write_file(path, text);
        }
        repository.commit_all();
        repository.run_git("switch -q -c topic");
        repository
    }

    fn run_git(&self, arguments: &str) {
        let arguments = format!("-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false {arguments}");
        Git::from_root(&self.root).run_for_text(&arguments.split(' ').collect::<Vec<_>>()).unwrap();
    }

    fn commit_all(&self) {
        self.run_git("add -A");
        self.run_git("commit -q --no-verify -m change");
    }

    fn write_file(&self, path: &str, text: &str) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn get_context(&self) -> PolicyContext<'_> {
        PolicyContext { root: &self.root, config: &self.config, rules: &self.rules, find_item: Box::new(|_| None) }
    }

    fn analyze_action(&self, action: ToolAction) -> Effects {
        analyze_tool_call(&ToolCall { actions: vec![action], ..ToolCall::default() }, &self.root, Deadline::NEVER)
    }

    fn evaluate_action(&self, action: ToolAction) -> Vec<Check> {
        let findings = evaluate_tool_call(&self.get_context(), &mut self.analyze_action(action));
        let mut checks: Vec<_> = findings.iter().map(|finding| finding.check).collect();
        checks.dedup();
        checks
    }

    /// Asserts that each of the newline-separated `commands` violates exactly the `expected` checks.
    #[track_caller]
    fn assert_commands(&self, commands: &str, expected: &[Check]) {
        let evaluate_command = |command: &str| {
            let action =
                ToolAction::Shell { command: command.into(), working_directory: None, dialect: ShellDialect::Posix };
            self.evaluate_action(action)
        };
        let mismatches: Vec<_> =
            commands.lines().map(str::trim).filter(|command| evaluate_command(command) != expected).collect();
        assert!(mismatches.is_empty(), "expected {expected:?} for {mismatches:#?}");
    }

    fn audit_target(&self, target: AuditTarget) -> Vec<Check> {
        let report = run_audit(&self.get_context(), target, Vec::new()).unwrap();
        report.findings.iter().filter_map(|finding| finding.check).collect()
    }

    /// Calls `change_files` as the script of a turn, and returns the checks that are violated at its end.
    fn run_turn(&self, change_files: impl FnOnce()) -> Vec<Check> {
        let (root, rules) = (&self.root, &self.rules);
        // Separates the change times of earlier writes from the call window on a file system with a coarse clock.
        std::thread::sleep(Duration::from_millis(20));
        let baseline = Baseline::default().observe_checkout(root, rules, || Ok(Vec::new())).unwrap().baseline;
        let mut window =
            CallWindow::open_for_call(root, rules, &self.analyze_action(ToolAction::Unknown { call_hash: 0 })).unwrap();
        change_files();
        window.ended_at = Some(FileSystemTime::read_clock(root).earliest_future);
        let observation = baseline.observe_checkout(root, rules, || Ok(vec![window.clone()])).unwrap();
        let events: Vec<_> = observation.events.iter().map(|(_, event)| event).collect();
        let findings = find_outstanding_violations(root, rules, &events, Deadline::NEVER);
        findings.iter().map(|outstanding| outstanding.finding.check).collect()
    }
}

#[test]
fn every_entry_point_agrees_on_one_write() {
    const EXISTING: &str = "path: /src\nread_only: existing";
    const CREATE: &str = "path: /src\nforbid_create: true";
    const LINES: &str = "path: /src\nmax_lines: 2";
    const IMPORT: &str = "path: /src\nwhen_text: assert_eq\nrequire_text: pretty";
    let committed_files =
        [(".gitignore", "*.log\n"), ("src/short", "a\n"), ("src/long", "a\nb\nc\nd\n"), ("src/test", "assert_eq\n")];
    for (front_matter, path, text, expected) in [
        (EXISTING, "src/short", "b\n", Some(Check::ReadOnly)),
        (EXISTING, "src/new", "b\n", None),
        (CREATE, "src/new", "b\n", Some(Check::ForbidCreate)),
        (CREATE, "src/short", "b\n", None),
        (CREATE, "src/ignored.log", "b\n", None),
        (LINES, "src/short", "a\nb\n", None),
        (LINES, "src/short", "a\nb\nc", Some(Check::MaxLines)),
        (LINES, "src/new", "a\nb\nc\nd\n", Some(Check::MaxLines)),
        (LINES, "src/long", "a\nb\nc\n", None),
        (LINES, "src/long", "w\nx\ny\nz\n", None),
        (LINES, "src/long", "a\nb\nc\nd\ne\n", Some(Check::MaxLines)),
        (IMPORT, "src/new", "a\n", None),
        (IMPORT, "src/new", "assert_eq\nassert_eq b\n", Some(Check::RequireText)),
        (IMPORT, "src/short", "assert_eq\n", Some(Check::RequireText)),
        (IMPORT, "src/short", "pretty\nassert_eq\n", None),
        (IMPORT, "src/test", "assert_eq\nb\n", None),
        ("when_text: DROP\nread_only: true", "src/short", "DROP\n", Some(Check::ReadOnly)),
        ("when_text: DROP\nread_only: true", "src/short", "b\n", None),
        ("when_text: class\nforbid_create: true", "src/new", "class\n", Some(Check::ForbidCreate)),
        ("when_text: class\nforbid_create: true", "src/new", "b\n", None),
        ("when_text: client\nforbid_text: secret", "src/new", "client\nsecret\n", Some(Check::ForbidText)),
        ("when_text: client\nforbid_text: secret", "src/new", "secret\n", None),
        ("when_text: fn\nmax_lines: 2", "src/long", "a\nb\nc\nd\nfn\n", Some(Check::MaxLines)),
        ("when_text: fn\nmax_lines: 2", "src/long", "a\nb\nc\nd\ne\n", None),
    ] {
        let repository = RuleRepository::new(front_matter, &committed_files);
        let before_call = repository.evaluate_action(ToolAction::Edit(path.into(), FileEdit::Write(text.into())));
        let turn_end = repository.run_turn(|| repository.write_file(path, text));
        let since = repository.audit_target(AuditTarget::Since("main"));
        repository.run_git("add -A");
        let staged = repository.audit_target(AuditTarget::Staged);
        let expected = Vec::from_iter(expected);
        assert_eq!([&before_call, &turn_end, &since, &staged], [&expected; 4], "{front_matter}: {path} {text:?}");
        if !path.ends_with(".log") {
            let old_text = committed_files.iter().find(|(name, _)| *name == path).map(|(_, text)| *text);
            let sample = RuleSample::File { path: &WorkspacePath::parse_path(path).unwrap(), old_text, new_text: text };
            let findings = evaluate_sample((*repository.rules.get_rule("id").unwrap().item).clone(), sample);
            assert_eq!(
                findings.iter().map(|finding| finding.check).collect::<Vec<_>>(),
                expected,
                "{front_matter}: {path}"
            );
        }
    }
}

#[test]
fn read_only_existing_allows_files_added_on_branch() {
    let repository = RuleRepository::new("path: /db\nread_only: existing", &[("db/1.sql", "a\n")]);
    repository.write_file("db/next/2.sql", "a\n");
    repository.commit_all();
    repository
        .assert_commands("echo b >> db/next/2.sql\nrm -r db/next\ncp db/1.sql db/3.sql\necho > db/$(date).sql", &[]);
    repository
        .assert_commands("rm db/1.sql\nmv db/1.sql db/4.sql\nmv db/next/2.sql db/1.sql\nrm -r db", &[Check::ReadOnly]);
    assert_eq!(repository.run_turn(|| repository.write_file("db/next/2.sql", "b\n")), []);
    let root_paths = [WorkspacePath::new_root()];
    assert_eq!(repository.audit_target(AuditTarget::Tree(&root_paths)), []);
    repository.run_git("add -A");
    assert_eq!(repository.audit_target(AuditTarget::Staged), []);
    assert_eq!(repository.run_turn(|| fs::remove_file(repository.root.join("db/1.sql")).unwrap()), [Check::ReadOnly]);
    assert_eq!(repository.audit_target(AuditTarget::Tree(&root_paths)), [Check::ReadOnly]);
    repository.run_git("branch -f main HEAD");
    repository.assert_commands("echo c > db/next/2.sql", &[Check::ReadOnly]);
}

#[test]
fn forbid_create_denies_staging() {
    let repository =
        RuleRepository::new("globs: '*.env'\nforbid_create: true", &[(".gitignore", "a.env\n"), ("example", "")]);
    repository.write_file("a.env", "x\n");
    repository
        .assert_commands("cp example a.env\ngit add -A\ngit add .\ngit add -f example\nsed -i s/a/b/ ./$NAME.env", &[]);
    repository.assert_commands(
        "git add -f a.env\ngit add --force .\ncp example b.env\nmv example b.env",
        &[Check::ForbidCreate],
    );
    repository.write_file("b.env", "x\n");
    repository.assert_commands("git add -A\ngit add '*.env'", &[Check::ForbidCreate]);
    repository.assert_commands("git add -u\ngit add example\nrm b.env", &[]);
    assert_eq!(repository.audit_target(AuditTarget::Tree(&[WorkspacePath::new_root()])), [Check::ForbidCreate]);
    repository.run_git("add -f a.env");
    assert_eq!(repository.audit_target(AuditTarget::Staged), [Check::ForbidCreate]);
}

#[test]
fn require_change_is_due_until_required_file_differs_from_base() {
    let front_matter = "path: /schema\nrequire_change: [db/**, '!*.md']\nwhen_text: column";
    let repository = RuleRepository::new(front_matter, &[("schema", "column a\n"), ("db/1.sql", "a\n")]);
    let assert_state = |expected: &[Check]| {
        let rule = repository.rules.get_rule("id").unwrap();
        match evaluate_change_requirement(&repository.root, rule, "HEAD", &|_| true, Deadline::NEVER) {
            ChangeRequirement::Unmet(finding) => assert_eq!([finding.check], expected),
            ChangeRequirement::NotDue | ChangeRequirement::Met => assert_eq!(expected, []),
        }
        assert_eq!(repository.audit_target(AuditTarget::Since("main")), expected);
        assert_eq!(repository.audit_target(AuditTarget::Tree(&[WorkspacePath::new_root()])), []);
        repository.run_git("add -A");
        assert_eq!(repository.audit_target(AuditTarget::Staged), expected);
    };
    repository.assert_commands("echo column b >> schema", &[]);
    assert_eq!(repository.run_turn(|| repository.write_file("schema", "column a\n# note\n")), []);
    assert_state(&[]);
    assert_eq!(repository.run_turn(|| repository.write_file("schema", "column a\ncolumn b\n")), [Check::RequireChange]);
    repository.write_file("db/notes.md", "b\n");
    assert_state(&[Check::RequireChange]);
    repository.write_file("db/2.sql", "b\n");
    assert_state(&[]);
    repository.commit_all();
    assert_eq!(repository.run_turn(|| repository.write_file("schema", "column a\ncolumn b\ncolumn c\n")), []);
    assert_state(&[]);
}

#[test]
fn commit_on_default_branch_does_not_change_require_change_result() {
    let repository = RuleRepository::new("path: /schema\nrequire_change: db/**", &[("schema", "a\n")]);
    repository.run_git("switch -q main");
    let commit_files = |paths: &[&str], text: &str| {
        for path in paths {
            repository.write_file(path, text);
        }
        repository.commit_all();
    };
    assert_eq!(repository.run_turn(|| commit_files(&["schema", "db/1.sql"], "b\n")), []);
    assert_eq!(repository.run_turn(|| commit_files(&["schema"], "c\n")), [Check::RequireChange]);
}

#[test]
fn turn_end_applies_conditions_to_requirements() {
    for (front_matter, text, expected) in [
        ("require_command: make\nwhen_text: route", "route\n", Some(Check::RequireCommand)),
        ("require_command: make\nwhen_text: route", "b\n", None),
        ("require_command: make\nbefore_command: git push", "b\n", None),
        ("require_change: db/**\nbefore_command: git push", "b\n", None),
    ] {
        let repository = RuleRepository::new(front_matter, &[("a", "a\n")]);
        assert_eq!(
            repository.run_turn(|| repository.write_file("a", text)),
            Vec::from_iter(expected),
            "{front_matter}"
        );
    }
}

#[test]
fn forbid_read_denies_only_calls_that_show_content() {
    let committed_files =
        [(".gitignore", ".env\n"), (".env.example", "KEY=\n"), ("src/a.ts", "KEY TODO\n"), (".env", "KEY=1\n")];
    let repository = RuleRepository::new("globs: .env\nforbid_read: true", &committed_files);
    repository.assert_commands(
        r#"cat .env
        cd src && head -n 1 ../.env
        sudo sh -c 'tail .e*'
        grep OTHER .env
        sed -n 1p .env
        awk -F= '{print $2}' .env
        base64 < .env
        echo "$(< .env)"
        while read line; do echo $line; done < .env
        cp .env /tmp/pathrule-copy && cat /tmp/pathrule-copy
        diff .env .env.example
        grep -rn KEY .
        grep -ri 'other\|key'
        grep -rv TODO
        rg -uu KEY
        rg --hidden --no-ignore KEY
        rg -g .env KEY
        find . -name '.env*' -exec cat {} \;
        find . -type f | xargs grep KEY
        git diff --no-index .env .env.example
        git add -f .env && git diff --cached
        python3 -c "print(open('.env').read())""#,
        &[Check::ForbidRead],
    );
    repository.assert_commands(
        r#"ls -la .env
        test -f .env && echo yes
        cp .env.example .env
        cat .env.example > .env
        echo A=1 >> .env
        sed -i s/1/2/ .env
        source .env && npm test
        wc -l < .env
        grep -q KEY .env
        grep .env .gitignore
        grep -rl KEY .
        grep -r TODO .
        grep -r KEY src
        grep -r --exclude=.env KEY .
        grep -r --include='*.ts' KEY .
        rg KEY
        rg --hidden KEY
        rg --no-ignore KEY
        rg -uu -t ts KEY
        echo KEY | rg -uu KEY
        find . -name .env
        find . -name '*.ts' -exec cat {} +
        find . -type f | xargs grep TODO
        git grep KEY
        git show
        git diff"#,
        &[],
    );
    let search = ContentSearch { pattern: Some("KEY".into()), ..ContentSearch::default() };
    for (action, is_denied) in [
        (ToolAction::Read(".env".into()), true),
        (ToolAction::List(".env".into()), false),
        (ToolAction::Search(search.clone()), true),
        (ToolAction::Search(ContentSearch { skips_ignored: true, ..search }), false),
    ] {
        assert_eq!(repository.evaluate_action(action.clone()) == [Check::ForbidRead], is_denied, "{action:?}");
    }
    let sample = RuleSample::Command { working_directory: &WorkspacePath::new_root(), command: "cat .env" };
    assert_eq!(evaluate_sample((*repository.rules.get_rule("id").unwrap().item).clone(), sample).len(), 1);
}

#[test]
fn forbid_read_denies_git_commands_that_show_tracked_file() {
    let repository = RuleRepository::new("path: /keys\nforbid_read: true", &[("keys/a", "secret\n"), ("src/a", "a\n")]);
    repository.write_file("src/a", "b\n");
    repository.commit_all();
    repository.assert_commands(
        "git show main\ngit show HEAD:keys/a\ngit cat-file -p main:keys/a\ngit log -p\ngit blame keys/a\ngit grep secret\n\
         git -C src show main\ngit grep secret main\ngit show $COMMIT\nrg secret",
        &[Check::ForbidRead],
    );
    repository.assert_commands(
        "git show\ngit show main --stat\ngit show main -- src\ngit show main:src/a\ngit show main:keys\ngit log\ngit log -p -1\n\
         git diff main\ngit grep absent\ngit grep -l secret\ngit show $COMMIT -- src\nls keys\ngit status",
        &[],
    );
    repository.write_file("keys/a", "changed\n");
    repository.assert_commands("git diff\ngit diff main\ngit add -A && git diff --cached", &[Check::ForbidRead]);
    repository.assert_commands("git diff --stat\ngit diff --cached\ngit diff src\ngit diff -- . ':!keys'", &[]);
    repository.assert_commands("git diff --output=written -- src", &[]);
    assert!(!repository.root.join("written").exists());
}
