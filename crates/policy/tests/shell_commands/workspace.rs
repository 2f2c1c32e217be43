//! A temporary workspace, and the evaluation of a shell command against its rules.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use pathrule_format::config::Config;
use pathrule_format::parse::parse_item;
use pathrule_policy::context::PolicyContext;
use pathrule_policy::finding::Finding;
use pathrule_policy::rules::Rules;
use pathrule_policy::tool_call::evaluate_tool_call;
use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};
use pathrule_shared::item::Enforcement;
use pathrule_shared::{Deadline, Item, Kind, files};
use pathrule_shell::analyze_tool_call;
use pathrule_shell::effects::Effects;
use pathrule_workspace::discovery::CONFIG_FILE;
use tempfile::TempDir;

/// A repository on disk with its parsed rules. It is deleted on drop.
pub struct TestWorkspace {
    /// The language of the commands. Initially [`ShellDialect::Posix`].
    pub dialect: ShellDialect,
    root: PathBuf,
    items: BTreeMap<String, Arc<Item>>,
    rules: Rules,
    _temporary_directory: TempDir,
}

impl TestWorkspace {
    /// Creates a workspace from `(id, front_matter)` pairs in `rule_sources` and `(path, text)` pairs in `file_texts`.
    pub fn new(rule_sources: &[(&str, &str)], file_texts: &[(&str, &str)]) -> Self {
        let temporary_directory = tempfile::tempdir().unwrap();
        let root = files::resolve_path(temporary_directory.path()).join("repo");
        let write_file = |path: &str, text: &str| {
            let file = root.join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        };
        write_file(".git/HEAD", "ref: refs/heads/main\n");
        write_file(".git/objects/.keep", "");
        write_file(".git/refs/.keep", "");
        write_file(CONFIG_FILE, "version = 1\n");
        for (path, text) in file_texts {
            write_file(path, text);
        }
        let mut items = BTreeMap::new();
        for &(id, front_matter) in rule_sources {
            let path = format!(".pathrule/rules/{id}.md");
            let text = format!("---\n{front_matter}\n---\nWhat to do instead of violating {id}.\n");
            write_file(&path, &text);
            let parsed = parse_item(Kind::Rule, id, &path, &text);
            assert!(parsed.diagnostics.is_empty(), "{:?}", parsed.diagnostics);
            items.insert(id.to_owned(), Arc::new(parsed.item.unwrap()));
        }
        let rules = Rules::from_items(items.values());
        Self { dialect: ShellDialect::Posix, root, items, rules, _temporary_directory: temporary_directory }
    }

    /// Returns the findings for `command` in the workspace-relative `working_directory`, without executing it.
    pub fn evaluate_command(&self, command: &str, working_directory: &str) -> Vec<Finding> {
        self.evaluate_with_deadline(command, working_directory, Deadline::NEVER).0
    }

    /// Like [`Self::evaluate_command`], but stops at `deadline`, and also returns the effects.
    pub fn evaluate_with_deadline(
        &self,
        command: &str,
        working_directory: &str,
        deadline: Deadline,
    ) -> (Vec<Finding>, Effects) {
        let action = ToolAction::Shell { command: command.into(), working_directory: None, dialect: self.dialect };
        let cwd = files::resolve_path(&self.root.join(working_directory));
        let mut effects = analyze_tool_call(&ToolCall { actions: vec![action], ..ToolCall::default() }, &cwd, deadline);
        let context = PolicyContext {
            root: &self.root,
            config: &Config::default(),
            rules: &self.rules,
            find_item: Box::new(|id| self.items.get(id).map(|item| &**item)),
        };
        (evaluate_tool_call(&context, &mut effects), effects)
    }

    /// Describes how the decision for `command` differs from `expected`, or returns `None` if it does not.
    ///
    /// `expected` is `pass`, `warn`, `ask` or the id of a rule that denies the command.
    pub fn describe_mismatch(&self, command: &str, working_directory: &str, expected: &str) -> Option<String> {
        let findings = self.evaluate_command(command, working_directory);
        let has_enforcement = |level| findings.iter().any(|finding| finding.get_enforcement() == level);
        let decision = if has_enforcement(Enforcement::Strict) {
            "deny"
        } else if has_enforcement(Enforcement::Confirm) {
            "ask"
        } else if has_enforcement(Enforcement::Advisory) {
            "warn"
        } else {
            "pass"
        };
        let is_expected = match expected {
            "pass" | "warn" | "ask" => decision == expected,
            id => {
                findings.iter().any(|finding| finding.rule.id == id && finding.get_enforcement() == Enforcement::Strict)
            }
        };
        if is_expected {
            return None;
        }
        let findings: Vec<_> = findings.iter().map(|finding| format!("{}: {finding}", finding.rule.id)).collect();
        Some(format!("{command:.300}\nexpected {expected}, got {decision}: {findings:?}"))
    }

    /// Asserts that `command`, in the workspace root, has the decision `expected`.
    #[track_caller]
    pub fn assert_decision(&self, command: &str, expected: &str) {
        if let Some(mismatch) = self.describe_mismatch(command, ".", expected) {
            panic!("{mismatch}");
        }
    }
}
