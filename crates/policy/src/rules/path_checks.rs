//! The checks that depend on which files change, and the `when_text` condition of all file checks.

use pathrule_shared::WorkspacePath;
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;

use super::{CheckCost, FileChange, Rule};
use crate::content::FileContent;
use crate::diff::find_new_violations;
use crate::finding::{Check, Finding};

impl Rule {
    /// Returns whether the rule has `read_only`, `forbid_create` or `require_change`.
    pub(crate) fn has_path_checks(&self) -> bool {
        let checks = &self.item.checks;
        checks.read_only || checks.forbid_create || !checks.require_change.is_empty()
    }

    /// Returns whether the rule has a check that a change makes due: `require_command` or `require_change`.
    pub(crate) fn has_requirements(&self) -> bool {
        !self.required_commands.is_empty() || !self.item.checks.require_change.is_empty()
    }

    /// Returns whether the rule has `when_text`.
    pub(crate) fn has_text_condition(&self) -> bool {
        !self.text_conditions.is_empty()
    }

    /// Returns whether a change adds a match of `when_text`, or the rule has none. `get_old_content` returns `None` for
    /// a new file. Content that is unavailable or exceeds a limit counts as adding a match.
    pub(crate) fn satisfies_text_condition<'a>(
        &self,
        get_old_content: impl Fn() -> Option<&'a FileContent>,
        get_new_content: impl FnOnce() -> Option<&'a FileContent>,
    ) -> bool {
        if !self.has_text_condition() {
            return true;
        }
        let Some(new_content) = get_new_content() else { return true };
        self.text_conditions.iter().any(|matcher| {
            !find_new_violations(matcher, &get_old_content, new_content).is_ok_and(|matches| matches.is_empty())
        })
    }

    /// Returns whether a change to `path` meets `require_change`.
    pub(crate) fn is_required_change(&self, path: &WorkspacePath) -> bool {
        self.required_change_scope.matches_path(path)
    }

    /// Creates the `require_change` finding for the changed file `path`.
    pub(crate) fn create_missing_change_finding(&self, path: &WorkspacePath) -> Finding {
        let globs = self.item.checks.require_change.join("`, `");
        self.create_finding(Check::RequireChange, path, format!("was changed, and no file matching `{globs}` was"))
    }

    /// Returns the violations by `change` of the path checks in `costs`, taking the state before it as the base.
    pub(super) fn evaluate_path_checks(&self, change: &FileChange, costs: &[CheckCost]) -> Vec<Finding> {
        let (checks, path) = (&self.item.checks, change.path);
        let mut findings = Vec::new();
        if costs.contains(&CheckCost::Path) {
            if checks.read_only && !(checks.read_only_existing && change.is_created) {
                let message = if change.is_deleted { "removes a read-only file" } else { "changes a read-only file" };
                findings.push(self.create_finding(Check::ReadOnly, path, message.into()));
            }
            // An unknown name may be that of an existing file.
            if checks.forbid_create && change.is_created && !path.as_str().contains(UNKNOWN_PLACEHOLDER) {
                findings.push(self.create_finding(
                    Check::ForbidCreate,
                    path,
                    "is a new file where none may be created".into(),
                ));
            }
        }
        if costs.contains(&CheckCost::Changeset) && !checks.require_change.is_empty() && !self.is_required_change(path)
        {
            findings.push(self.create_missing_change_finding(path));
        }
        findings
    }
}
