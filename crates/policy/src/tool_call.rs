//! Evaluates a tool call before it runs.

use std::path::Path;
use std::time::Duration;

use pathrule_shared::item::Enforcement;
use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_shell::effects::{Effects, FileOperation};
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;

use crate::budget::WorkBudget;
use crate::conditions::CheckoutState;
use crate::context::PolicyContext;
use crate::finding::{Check, Finding};
use crate::overlay::{FileOverlay, OverlayEntry, Relevance};
use crate::rules::{CheckCost, FileChange, Rule, Rules, TIMEOUT_MESSAGE};
use crate::tamper::scope_removal;
use crate::{base, command_checks, content, forbidden_reads, generators, tamper};

/// After this many findings, each further file contributes one per rule.
const MAX_FINDINGS: usize = 10_000;

/// Returns the violations that a call with `effects` would cause in the workspace of `context`. The caller must discard
/// a `MustRead` finding if its rule has been delivered to the agent.
///
/// The checks run cheapest first, until `effects.deadline`. A check that does not complete gives a [`Check::Limit`]
/// finding, unless `effects.has_unknown_writes` ensures that the end of the turn runs it. That flag is set here if a
/// file or a directory is too large to examine in advance.
pub fn evaluate_tool_call(context: &PolicyContext, effects: &mut Effects) -> Vec<Finding> {
    let (root, rules) = (context.root, context.rules);
    if rules.iter().len() == 0 {
        return Vec::new();
    }
    let checkout = CheckoutState::new(Some(root), effects.deadline);
    let mut findings = Vec::new();
    let git_deadline = effects.deadline.ensure_grace_period();
    for command in &effects.commands {
        if let Some(directory) = WorkspacePath::from_absolute_path(root, &command.working_directory) {
            findings.extend(tamper::detect_command_tampering(context, command, &directory, git_deadline));
        }
    }
    findings.extend(forbidden_reads::find_forbidden_reads(root, rules, effects));
    findings.extend(base::find_staged_creations(root, rules, effects));
    findings.retain(|finding| checkout.is_finding_applicable(finding, effects));
    findings.extend(command_checks::evaluate_commands(root, rules, effects, &checkout));
    let mut findings = retain_in_workspace(root, findings);
    let mut exceeded_limit = effects.exceeded_limit;
    if !effects.operations.is_empty() {
        let deadline = select_deadline(&findings, effects.deadline);
        let overlay =
            FileOverlay::from_operations(root, &effects.operations, deadline, |path| get_relevance(context, path));
        effects.has_unknown_writes |= overlay.has_unchecked_changes;
        let evaluator = OverlayEvaluator { root, rules, overlay: &overlay, effects, checkout: &checkout };
        let mut path_findings = evaluator.evaluate_path_checks();
        path_findings.extend(evaluate_removed_directories(root, rules, effects, &path_findings));
        path_findings.retain(|finding| !generators::is_generator_change(root, rules, effects, finding));
        path_findings.extend(scope_removal::detect_scope_removal(context, &effects.operations, &overlay));
        base::retain_confirmed_findings(root, &mut path_findings, effects.deadline);
        path_findings.extend(tamper::detect_file_tampering(context, &effects.operations, &overlay));
        path_findings.retain(|finding| checkout.is_finding_applicable(finding, effects));
        findings.extend(retain_in_workspace(root, path_findings));
        for cost in [CheckCost::Text, CheckCost::Syntax] {
            evaluator.evaluate_content_checks(cost, &mut findings);
        }
        exceeded_limit =
            exceeded_limit.or(overlay.exceeds_size_limit().then_some("it writes or copies more than 65,536 files"));
    }
    if let Some(limit) = exceeded_limit
        && let Some(rule) = rules
            .iter_enforced()
            .find(|rule| rule.has_file_checks() || rule.has_command_checks() || rule.item.checks.forbid_read)
    {
        let message = format!("cannot be checked, because {limit}; split it up");
        findings.push(rule.create_finding(Check::Limit, &WorkspacePath::new_root(), message));
    }
    findings
}

/// Returns whether `finding` denies the call, whatever the other checks find.
fn is_denial(finding: &Finding) -> bool {
    finding.get_enforcement() == Enforcement::Strict && finding.check != Check::MustRead
}

/// Returns `deadline`, or an expired one if `findings` deny the call, so that only a small amount of work follows.
fn select_deadline(findings: &[Finding], deadline: Deadline) -> Deadline {
    if findings.iter().any(is_denial) { Deadline::from_timeout(Duration::ZERO) } else { deadline }
}

/// Removes the `findings` that are in a nested workspace.
fn retain_in_workspace(root: &Path, mut findings: Vec<Finding>) -> Vec<Finding> {
    // Consecutive findings often share a path, so the last result is cached.
    let mut last_path = None;
    let mut is_in_workspace = false;
    findings.retain(|finding| {
        if last_path.as_ref() != Some(&finding.path) {
            is_in_workspace = discovery::belongs_to_workspace(root, &finding.path.to_absolute_path(root));
            last_path = Some(finding.path.clone());
        }
        is_in_workspace
    });
    findings
}

/// Converts `path` to a workspace path. An ancestor of `root` contains the whole workspace, so it maps to the root.
/// Returns `None` for any other outside path.
pub(crate) fn clamp_to_workspace(root: &Path, path: &Path) -> Option<WorkspacePath> {
    WorkspacePath::from_absolute_path(root, path).or_else(|| root.starts_with(path).then(WorkspacePath::new_root))
}

fn get_relevance(context: &PolicyContext, path: &Path) -> Relevance {
    let (root, rules) = (context.root, context.rules);
    if tamper::can_affect_rules(path) || scope_removal::is_scope_directory(context, path) {
        return Relevance::Protected;
    }
    let Some(workspace_path) = clamp_to_workspace(root, path) else { return Relevance::Unchecked };
    let mut relevance = Relevance::Unchecked;
    for rule in rules.iter().filter(|rule| rule.has_file_checks() || rule.must_be_read()) {
        if rule.item.checks.read_only && rule.matches_path(&workspace_path) {
            return Relevance::Protected;
        }
        if rule.overlaps_path(&workspace_path) {
            relevance = Relevance::Content;
        }
    }
    relevance
}

/// Runs the file checks of one workspace on the files in an overlay.
struct OverlayEvaluator<'a> {
    root: &'a Path,
    rules: &'a Rules,
    overlay: &'a FileOverlay<'a>,
    effects: &'a Effects,
    checkout: &'a CheckoutState<'a>,
}

impl OverlayEvaluator<'_> {
    /// Runs the checks that depend only on which files change.
    fn evaluate_path_checks(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut must_read_rules: Vec<_> = self.rules.iter().filter(|rule| rule.must_be_read()).collect();
        for (file, entry) in &self.overlay.files {
            let Some(path) = WorkspacePath::from_absolute_path(self.root, file) else { continue };
            let mut file_findings = self.evaluate_file(file, entry, &path, CheckCost::Path, Deadline::NEVER);
            let is_in_scope = !file_findings.is_empty() || must_read_rules.iter().any(|rule| rule.matches_path(&path));
            if !is_in_scope || self.overlay.is_unchanged(file) {
                continue;
            }
            findings.append(&mut file_findings);
            for rule in must_read_rules.extract_if(.., |rule| rule.matches_path(&path)) {
                findings.push(rule.create_finding(Check::MustRead, &path, "is in this rule's scope".into()));
            }
        }
        for directory in &self.overlay.timed_out_directories {
            let path = clamp_to_workspace(self.root, directory).unwrap_or_default();
            for rule in self.rules.iter().filter(|rule| rule.has_file_checks() && rule.overlaps_path(&path)) {
                if rule.item.checks.read_only || !self.effects.has_unknown_writes {
                    findings.push(rule.create_finding(Check::Limit, &path, TIMEOUT_MESSAGE.into()));
                }
            }
        }
        findings
    }

    /// Runs the content checks of the class `cost`, smallest file first, and appends to `findings`.
    fn evaluate_content_checks(&self, cost: CheckCost, findings: &mut Vec<Finding>) {
        let has_check = |rule: &&Rule| rule.matchers.iter().any(|matcher| CheckCost::from_matcher(matcher) == cost);
        let rules: Vec<_> = self.rules.iter().filter(has_check).collect();
        if rules.is_empty() {
            return;
        }
        let mut files = Vec::new();
        for (file, entry) in self.overlay.files.iter().filter(|(_, entry)| !entry.is_deleted()) {
            if let Some(path) = WorkspacePath::from_absolute_path(self.root, file)
                && rules.iter().any(|rule| rule.matches_path(&path))
            {
                files.push((self.overlay.get_text_size(file), file, entry, path));
            }
        }
        files.sort_by_key(|(size, ..)| *size);
        let budget = WorkBudget::default();
        let mut is_denied = findings.iter().any(is_denial);
        for (size, file, entry, path) in files {
            let is_limit_optional = is_denied || self.effects.has_unknown_writes;
            if is_limit_optional && self.overlay.is_limit_exceeded(file) {
                continue;
            }
            let deadline = if is_denied { Deadline::from_timeout(Duration::ZERO) } else { self.effects.deadline };
            let deadline = budget.charge_file(size, deadline);
            let old_size = content::get_file_size(entry.moved_from.as_ref().unwrap_or(file));
            let mut file_findings = if content::reserve_for_text(size.max(old_size), deadline) {
                self.evaluate_file(file, entry, &path, cost, deadline)
            } else if is_limit_optional {
                break;
            } else {
                let rules_in_scope = rules.iter().filter(|rule| rule.matches_path(&path));
                rules_in_scope.map(|rule| rule.create_finding(Check::Limit, &path, TIMEOUT_MESSAGE.into())).collect()
            };
            if is_limit_optional {
                file_findings.retain(|finding| finding.message != TIMEOUT_MESSAGE);
            }
            file_findings.retain(|finding| self.checkout.is_finding_applicable(finding, self.effects));
            let mut file_findings = retain_in_workspace(self.root, file_findings);
            is_denied |= file_findings.iter().any(is_denial);
            if findings.len() >= MAX_FINDINGS {
                file_findings.dedup_by(|a, b| a.rule.id == b.rule.id);
            }
            findings.extend(file_findings);
        }
    }

    fn evaluate_file(
        &self,
        file: &Path,
        entry: &OverlayEntry,
        path: &WorkspacePath,
        cost: CheckCost,
        deadline: Deadline,
    ) -> Vec<Finding> {
        let moved_from = entry.moved_from.as_deref();
        let old_path = moved_from.and_then(|old_file| WorkspacePath::from_absolute_path(self.root, old_file));
        let old_file = if old_path.is_some() { moved_from.unwrap_or(file) } else { file };
        let change = FileChange {
            path,
            old_path: Some(old_path.as_ref().unwrap_or(path)),
            read_old_text: &|| content::read_file_text(old_file),
            read_new_text: &|| self.overlay.read_text(file),
            is_deleted: entry.is_deleted(),
            is_created: !entry.is_deleted()
                && self.rules.iter().any(|rule| rule.has_path_checks() && rule.matches_path(path))
                && file.symlink_metadata().is_err(),
        };
        self.rules.evaluate_file_checks(&change, &[cost], deadline)
    }
}

/// Reports the read-only rules whose paths `effects` removes with a directory, unless `existing_findings` has the
/// rule. Generated code is often ignored by git, so the overlay does not list it, but a rule that names its path still
/// applies.
fn evaluate_removed_directories(
    root: &Path,
    rules: &Rules,
    effects: &Effects,
    existing_findings: &[Finding],
) -> Vec<Finding> {
    let mut directories = Vec::new();
    for operation in &effects.operations {
        if let FileOperation::Delete(from) | FileOperation::Move { from, .. } = operation
            && from.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
            && let Some(directory) = clamp_to_workspace(root, from)
        {
            directories.push(directory);
        }
    }
    if directories.is_empty() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for rule in rules.iter() {
        if !rule.item.checks.read_only
            || rule.has_text_condition()
            || rule.item.scope.has_include_globs()
            || existing_findings.iter().any(|finding| finding.rule.id == rule.item.id)
        {
            continue;
        }
        // An ignored directory inside the scope is not protected, unless the path that the rule names is ignored too.
        let is_protected = |path: &WorkspacePath, directory: &WorkspacePath| {
            let git = Git::from_root(root).with_deadline(effects.deadline.ensure_grace_period());
            directory.contains_path(path)
                || path.contains_path(directory)
                    && !git
                        .query_ignored_paths([path, directory].into_iter())
                        .is_ok_and(|ignored| ignored == [directory.clone()])
        };
        let scope_paths = rule.item.scope.paths.iter().filter(|path| !path.is_root());
        let mut removed_paths = scope_paths.flat_map(|path| {
            let protected_directories = directories.iter().filter(move |directory| is_protected(path, directory));
            protected_directories.map(move |directory| if directory.contains_path(path) { path } else { directory })
        });
        if let Some(path) = removed_paths.find(|path| rule.matches_path(path) && path.to_absolute_path(root).exists()) {
            findings.push(rule.create_finding(Check::ReadOnly, path, "removes read-only files".into()));
        }
    }
    findings
}
