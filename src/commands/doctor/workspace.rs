//! Checks for items that appear to be in effect but are not: invalid files, rules that match no file, and items scoped
//! to a nested workspace.

use std::collections::BTreeMap;

use anyhow::Result;
use pathrule_engine::snapshot::Snapshot;
use pathrule_shared::{Item, Kind, WorkspacePath};
use pathrule_workspace::discovery;
use walkdir::WalkDir;

use super::context::DoctorContext;
use super::finding::Finding;

/// Reports the workspace's item count, an error for each diagnostic, and a warning for each item that cannot apply.
pub fn check_workspace(context: &DoctorContext) -> Result<Vec<Finding>> {
    let Some(root) = &context.root else {
        return Ok(vec![Finding::new_warning("there is none here", "run `pathrule init` in the repository's root")]);
    };
    context.invocation.create_supervisor_client()?.with_snapshot(root, |snapshot| {
        let mut findings = vec![Finding::new_ok(format!("{}, items: {}", root.display(), snapshot.count_items()))];
        for diagnostic in snapshot.iter_diagnostics() {
            findings.push(Finding::new_error(diagnostic.to_string(), diagnostic.hint));
        }
        for rule in find_unmatched_rules(snapshot) {
            let message = format!("rule {} matches no file: {}", rule.id, rule.scope);
            let fix = format!("unless the files will be created later, fix `path` or `globs` in {}", rule.file);
            findings.push(Finding::new_warning(message, fix));
        }
        findings.extend(find_unreachable_items(snapshot));
        findings
    })
}

/// Returns a warning for each node in a nested workspace or repository, where this workspace's items do not apply.
fn find_unreachable_items(snapshot: &Snapshot) -> Vec<Finding> {
    let root = snapshot.get_root();
    let mut findings = Vec::new();
    for (path, items) in snapshot.iter_nodes(&WorkspacePath::new_root()) {
        if discovery::belongs_to_workspace(root, &path.to_absolute_path(root)) {
            continue;
        }
        let ids: Vec<_> = items.map(|item| &*item.id).collect();
        let message = format!("{path} is in a workspace or repository of its own, out of reach of {}", ids.join(", "));
        let fix = "move them to a workspace in that directory, which `pathrule init` creates";
        findings.push(Finding::new_warning(message, fix));
    }
    findings
}

/// Returns the rules whose scope matches no file, sorted by id. Files that git ignores count as matches, because rules
/// often protect exactly those.
fn find_unmatched_rules(snapshot: &Snapshot) -> Vec<&Item> {
    let root = snapshot.get_root();
    let rules = snapshot.iter_items().map(|item| &**item).filter(|item| item.kind == Kind::Rule);
    let mut unmatched: BTreeMap<&str, &Item> = rules.map(|rule| (&*rule.id, rule)).collect();
    unmatched.retain(|_, rule| {
        !rule.scope.globs.is_empty() || !rule.scope.paths.iter().any(|path| path.exists_in_workspace(root))
    });
    let mut rules_by_path: BTreeMap<&WorkspacePath, Vec<&Item>> = BTreeMap::new();
    for &rule in unmatched.values() {
        for path in &rule.scope.paths {
            rules_by_path.entry(path).or_default().push(rule);
        }
    }
    for (path, mut pending_rules) in rules_by_path {
        let entries =
            WalkDir::new(path.get_ascii_ancestor().to_absolute_path(root)).follow_root_links(false).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git").flatten() {
            if !entry.file_type().is_dir()
                && let Some(file) = WorkspacePath::from_absolute_path(root, entry.path())
            {
                for rule in pending_rules.extract_if(.., |rule| rule.scope.matches_path(&file)) {
                    unmatched.remove(&*rule.id);
                }
            }
            if pending_rules.is_empty() {
                break;
            }
        }
    }
    unmatched.into_values().collect()
}
