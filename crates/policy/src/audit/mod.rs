//! Implements `pathrule check`: applies the hook's file checks to the working tree, the index or a diff.

mod blobs;
mod branch;
mod commit_messages;
mod contradictions;
mod git_diff;
mod inactive_rules;
mod replay;
mod tree;

use anyhow::Result;
use pathrule_shared::item::Enforcement;
use pathrule_shared::{Kind, WorkspacePath, word_enum};
use pathrule_workspace::diagnostic::Diagnostic;
use pathrule_workspace::discovery;
use serde::Serialize;

#[cfg(all(test, unix))]
pub(crate) use self::branch::find_branch_name;
pub use self::replay::{ReplayCommit, has_commit_checks, list_replay_commits, replay_commit};
use crate::context::PolicyContext;
use crate::finding::{Check, Finding};

/// The files or changes to audit.
pub enum AuditTarget<'a> {
    /// The files at these paths, and their descendants.
    Tree(&'a [WorkspacePath]),
    /// The changes in the index.
    Staged,
    /// The changes in the working tree since its merge base with this revision.
    Since(&'a str),
}

word_enum! {
    /// Whether a finding fails the audit.
    Severity {
        /// Fails the audit.
        Error = "error",
        /// Is reported, but does not fail the audit.
        Warning = "warning",
    }
}

/// The result of an audit.
#[derive(Serialize)]
pub struct AuditReport {
    /// The findings, sorted by file and line, without duplicates.
    pub findings: Vec<AuditFinding>,
    /// The number of files read for a tree, or the number of changed files for a diff.
    pub files_checked: usize,
}

/// A rule violation, or a diagnostic about an item file.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct AuditFinding {
    /// The path relative to the workspace root.
    pub file: String,
    /// The 1-based line number. It is 1 for a finding about the whole file.
    pub line: usize,
    /// The id of the violated rule, or `None` for a diagnostic.
    pub rule: Option<String>,
    /// The description of the violation or error.
    pub message: String,
    /// Whether the finding fails the audit.
    pub severity: Severity,
    /// The violated check, or `None` for a diagnostic.
    pub check: Option<Check>,
    /// The rule's title, or the suggested fix for a diagnostic.
    pub hint: String,
}

impl From<Finding> for AuditFinding {
    fn from(Finding { rule, check, path, line, message }: Finding) -> Self {
        // A diff does not show whether the generator made a change.
        let may_be_generated = check == Check::ReadOnly && !rule.checks.generated_by.is_empty();
        let is_warning = rule.enforcement == Enforcement::Advisory || check == Check::Weakening || may_be_generated;
        let hint = if check == Check::ReadOnly && !is_warning {
            format!(
                "{}; if a command generates this file, add `generated_by: COMMAND` to the rule, and merge that first",
                rule.title
            )
        } else {
            rule.title.clone()
        };
        Self {
            file: path.as_relative_str().into(),
            line: line.unwrap_or(1),
            rule: Some(rule.id.clone()),
            message,
            severity: if is_warning { Severity::Warning } else { Severity::Error },
            check: Some(check),
            hint,
        }
    }
}

impl From<Diagnostic> for AuditFinding {
    /// An invalid rule checks nothing, so it is an error. An invalid memory or skill, or a diagnostic about a file
    /// outside `.pathrule/`, is a warning.
    fn from(Diagnostic { file, line, message, hint }: Diagnostic) -> Self {
        let directory = file.strip_prefix(discovery::PATHRULE_DIRECTORY).and_then(|rest| rest.split('/').nth(1));
        let is_warning = directory.is_none_or(|directory| {
            directory == Kind::Memory.get_directory_name() || directory == Kind::Skill.get_directory_name()
        });
        let severity = if is_warning { Severity::Warning } else { Severity::Error };
        Self { file, line: line.unwrap_or(1), rule: None, message, severity, check: None, hint }
    }
}

/// Evaluates the rules of `context` against `target`. The report includes `diagnostics`, which come from loading the
/// items. Fails if a file cannot be read, or if `target` requires git and git fails.
pub fn run_audit(
    context: &PolicyContext,
    target: AuditTarget,
    mut diagnostics: Vec<Diagnostic>,
) -> Result<AuditReport> {
    let (root, rules) = (context.root, context.rules);
    let (mut findings, files_checked) = match target {
        AuditTarget::Tree(paths) => tree::audit_tree(root, rules, paths, &mut diagnostics)?,
        AuditTarget::Staged => git_diff::audit_staged_changes(root, rules)?,
        AuditTarget::Since(revision) => git_diff::audit_changes_since(context, revision)?,
    };
    branch::retain_applicable(root, &mut findings, &mut diagnostics);
    diagnostics.extend(contradictions::find_contradictory_rules(root, rules));
    let mut findings: Vec<_> = findings.into_iter().map(AuditFinding::from).collect();
    match (audit_repository_state(context, &target), &target) {
        (Ok(state_findings), _) => findings.extend(state_findings),
        // A tree can be audited without git, so its findings are still reported.
        (Err(error), AuditTarget::Tree(_)) => {
            let message = format!("cannot check for changed read-only files and inactive rules: {error:#}");
            let finding = AuditFinding::from(Diagnostic::new(message, "make `git status` work here").with_file(".git"));
            findings.push(AuditFinding { severity: Severity::Error, ..finding });
        }
        (Err(error), _) => return Err(error),
    }
    findings.extend(diagnostics.into_iter().map(AuditFinding::from));
    findings.sort();
    findings.dedup_by(|a, b| (&a.file, a.line, &a.rule, &a.message) == (&b.file, b.line, &b.rule, &b.message));
    Ok(AuditReport { findings, files_checked })
}

/// Reports the inactive rules and, for a tree, warns of the uncommitted changes to read-only files. Fails if git does.
fn audit_repository_state(context: &PolicyContext, target: &AuditTarget) -> Result<Vec<AuditFinding>> {
    let mut findings = inactive_rules::find_inactive_rules(context)?;
    if let AuditTarget::Tree(paths) = target {
        let mut changes = git_diff::audit_read_only_files(context.root, context.rules, paths)?;
        branch::retain_applicable(context.root, &mut changes, &mut Vec::new());
        for finding in changes {
            let hint = finding.rule.title.clone();
            findings.push(AuditFinding { severity: Severity::Warning, hint, ..finding.into() });
        }
    }
    Ok(findings)
}
