//! Checks for stale items, and for items that refer to renamed paths.

use std::cell::LazyCell;

use anyhow::Result;
use pathrule_engine::query::StaleItemsQuery;
use pathrule_engine::snapshot::Snapshot;
use pathrule_engine::staleness::RenameHistory;
use pathrule_shared::WorkspacePath;

use super::context::DoctorContext;
use super::finding::Finding;

/// Warns about each item with a renamed path, and about the number of stale items.
pub fn check_staleness(context: &DoctorContext) -> Result<Vec<Finding>> {
    let Some(root) = &context.root else { return Ok(Vec::new()) };
    let client = context.invocation.create_supervisor_client()?;
    let mut findings = client.with_snapshot(root, find_renamed_paths)?;
    let stale_count = client.execute_query(root, StaleItemsQuery { skip: 0, limit: 0 })?.total;
    if stale_count > 0 {
        let message = format!("items that may be out of date: {stale_count}");
        findings.push(Finding::new_warning(message, "run `pathrule review`"));
    }
    Ok(findings)
}

/// Finds scope paths and sources that git shows as renamed. Each fix is the command that updates the item.
fn find_renamed_paths(snapshot: &Snapshot) -> Vec<Finding> {
    let root = snapshot.get_root();
    let renames = LazyCell::new(|| RenameHistory::load_from_git(root));
    let mut items: Vec<_> = snapshot.iter_items().collect();
    items.sort_unstable_by_key(|item| &item.id);
    let find_new_path = |path: &WorkspacePath| {
        if path.to_absolute_path(root).exists() { None } else { renames.find_destination(path) }
    };
    let mut findings = Vec::new();
    for item in items {
        for (option, paths) in [("--path", &item.scope.paths), ("--source", &item.sources)] {
            let Some((old_path, new_path)) = paths.iter().find_map(|path| Some((path, find_new_path(path)?))) else {
                continue;
            };
            let mut fix = format!("pathrule edit {}", quote_shell_word(&item.id));
            for path in paths {
                let current_path = find_new_path(path).unwrap_or_else(|| path.clone());
                fix += &format!(" {option} {}", quote_shell_word(current_path.as_str()));
            }
            let message = format!("{} is about {old_path}, which git shows was renamed to {new_path}", item.id);
            findings.push(Finding::new_warning(message, fix));
        }
    }
    findings
}

/// Quotes `word` for a command that the user pastes into a shell.
fn quote_shell_word(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
