//! Finds pairs of rules of which one forbids a pattern that the other requires for the same files.

use std::path::Path;

use pathrule_format::front_matter::FrontMatterDocument;
use pathrule_format::lint::{expand_braces, find_contradictions};
use pathrule_shared::{Scope, WorkspacePath};
use pathrule_workspace::diagnostic::Diagnostic;

use crate::content;
use crate::rules::Rules;

/// Returns a diagnostic at the requiring key of each contradictory pair of `rules`, in the workspace at `root`.
pub(super) fn find_contradictory_rules(root: &Path, rules: &Rules) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for requiring in rules.iter().map(|rule| &rule.item) {
        for forbidding in rules.iter().map(|rule| &rule.item).filter(|other| other.id != requiring.id) {
            for contradiction in find_contradictions(&requiring.checks, &forbidding.checks) {
                let (first, second) = (&requiring.checks, &forbidding.checks);
                let may_be_exclusive = |a: &Vec<String>, b: &Vec<String>| !a.is_empty() && !b.is_empty() && a != b;
                if may_be_exclusive(&first.when_branch, &second.when_branch)
                    || may_be_exclusive(&first.when_text, &second.when_text)
                    || !do_scopes_overlap(&requiring.scope, &forbidding.scope)
                {
                    continue;
                }
                let message = format!(
                    "`{}: {}` contradicts `{}` of the rule `{}`, whose scope overlaps",
                    contradiction.required_key, contradiction.pattern, contradiction.forbidden_key, forbidding.id
                );
                let text =
                    content::read_file_text(&root.join(&requiring.file)).and_then(Result::ok).unwrap_or_default();
                let document = FrontMatterDocument::from_text(&text);
                let line = document.find_field(contradiction.required_key).map(|field| field.line_number);
                let hint = "remove one of the two patterns, or separate the scopes with `path` or `globs`";
                diagnostics.push(Diagnostic { line, ..Diagnostic::new(message, hint).with_file(&requiring.file) });
            }
        }
    }
    diagnostics
}

/// Returns whether both scopes include a sample file, built from their paths and globs.
fn do_scopes_overlap(first: &Scope, second: &Scope) -> bool {
    let globs = first.globs.iter().chain(&second.globs).filter(|glob| !glob.is_negated());
    let patterns = globs.flat_map(|glob| expand_braces(glob.as_str()));
    let mut names: Vec<_> = patterns.map(|glob| glob.replace("**/", "").replace(['*', '?'], "x")).collect();
    names.push("x".into());
    let mut candidates = Vec::new();
    for path in first.paths.iter().chain(&second.paths) {
        candidates.extend(names.iter().filter_map(|name| WorkspacePath::parse_path(&format!("{path}/{name}")).ok()));
        if path.as_str().contains('.') {
            candidates.push(path.clone());
        }
    }
    candidates.iter().any(|path| first.matches_path(path) && second.matches_path(path))
}
