//! Applies `when_branch` and `when_dirty` to the findings of an audit, whose checkout CI may have detached.

use std::path::Path;

use pathrule_shared::{Deadline, env};
use pathrule_shell::command::Branch;
use pathrule_shell::effects::Effects;
use pathrule_workspace::diagnostic::Diagnostic;
use pathrule_workspace::git::Git;

use crate::conditions::CheckoutState;
use crate::finding::{Check, Finding};

/// Removes the `findings` whose rule does not apply to the checkout at `root`. If the branch cannot be determined, a
/// warning in `diagnostics` replaces those that depend on it.
pub(super) fn retain_applicable(root: &Path, findings: &mut Vec<Finding>, diagnostics: &mut Vec<Diagnostic>) {
    let mut checkout = CheckoutState::new(Some(root), Deadline::NEVER);
    let depends_on_branch =
        |finding: &&Finding| !finding.rule.checks.when_branch.is_empty() && finding.check != Check::Weakening;
    if findings.iter().any(|finding| depends_on_branch(&finding)) {
        let branch = find_branch_name(root, env::get_string_variable);
        for finding in findings.iter().filter(|finding| branch.is_none() && depends_on_branch(finding)) {
            let message = format!("cannot determine the branch, so the rule `{}` is not checked", finding.rule.id);
            let hint = format!("check out a branch, or set {} to its name", env::PATHRULE_BRANCH);
            diagnostics.push(Diagnostic::new(message, hint).with_file(".git"));
        }
        checkout = checkout.with_branch(branch.map_or(Branch::Detached, Branch::Named));
    }
    let effects = Effects::default();
    findings.retain(|finding| checkout.is_finding_applicable(finding, &effects));
}

/// Returns the branch that `PATHRULE_BRANCH` names, that is checked out, that a CI variable names, or that is the only
/// one at `HEAD`, in this order.
pub(crate) fn find_branch_name(root: &Path, get_variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    if let Some(name) = get_variable(env::PATHRULE_BRANCH) {
        return Some(name);
    }
    if let Branch::Named(name) = pathrule_shell::read_current_branch(root) {
        return Some(name);
    }
    if let Some(name) = env::CI_BRANCH_VARIABLES.iter().find_map(|name| get_variable(name)) {
        // A tag keeps its `refs/tags/`, and so matches no branch.
        return Some(name.trim_start_matches("refs/heads/").into());
    }
    let arguments = ["for-each-ref", "--points-at=HEAD", "--format=%(refname)", "refs/heads", "refs/remotes/origin"];
    let references = Git::from_root(root).run_for_text(&arguments).ok()?;
    let names = references
        .lines()
        .map(|name| name.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/origin/"));
    let mut names = names.filter(|name| *name != "HEAD");
    let first = names.next()?;
    names.all(|name| name == first).then(|| first.into())
}
