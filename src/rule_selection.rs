//! Selects the rules that `check` and `test` evaluate, and runs their examples.

use std::fs;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use pathrule_engine::snapshot::Snapshot;
use pathrule_format::front_matter::FrontMatterDocument;
use pathrule_policy::examples::find_example_failures;
use pathrule_shared::{Item, Kind, WithHint};
use pathrule_workspace::diagnostic::{Diagnostic, find_closest_match};

/// Returns the rules with `ids`, or every rule if `ids` is empty, sorted by id. Fails if an id is not that of a rule.
pub fn select_rules(snapshot: &Snapshot, ids: &[String]) -> Result<Vec<Arc<Item>>> {
    let mut rules: Vec<_> = snapshot.iter_items().filter(|item| item.kind == Kind::Rule).cloned().collect();
    if let Some(id) = ids.iter().find(|id| !rules.iter().any(|rule| rule.id == **id)) {
        let hint = match find_closest_match(id, rules.iter().map(|rule| rule.id.as_str())) {
            Some(closest_id) => format!("the closest id is `{closest_id}`"),
            None => "`pathrule list` shows the ids, and the files that cannot be loaded".into(),
        };
        return Err(anyhow!("no rule with the id `{id}` is in use")).with_hint(hint);
    }
    rules.retain(|rule| ids.is_empty() || ids.contains(&rule.id));
    rules.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(rules)
}

/// Returns a diagnostic for each failing example of `rule`, at the line of its key if the rule's file can be read.
pub fn run_examples(snapshot: &Snapshot, rule: &Item) -> Vec<Diagnostic> {
    let failures = find_example_failures(rule);
    if failures.is_empty() {
        return Vec::new();
    }
    let text = fs::read_to_string(snapshot.get_root().join(&rule.file)).unwrap_or_default();
    let document = FrontMatterDocument::from_text(&text);
    let mut diagnostics = Vec::new();
    for failure in failures {
        let line = document.find_field(failure.key).map(|field| field.line_number);
        diagnostics.push(Diagnostic { line, ..failure.diagnostic });
    }
    diagnostics
}
