//! Plans the import of a database of the upstream product (pathrule.io). Every item is read and validated before any is
//! written.

mod constraint;
mod database;

use std::path::Path;

use anyhow::{Context, Result};
use pathrule_engine::snapshot::Snapshot;
use pathrule_format::parse::parse_scope_path;
use pathrule_format::text::collapse_whitespace;
use pathrule_shared::Scope;
use pathrule_shared::item::ContentHash;

use self::constraint::UpstreamConstraint;
pub use self::database::find_databases;
use self::database::{UpstreamDatabase, UpstreamItem};
use super::pending_item::PendingItem;

/// The changes that importing one upstream database makes.
#[derive(Default)]
pub struct ImportPlan {
    /// The items to create.
    pub pending_items: Vec<PendingItem>,
    /// The number of upstream items that an earlier import has already converted.
    pub already_imported_count: usize,
    /// One message for each part of a pending item that could not be converted exactly.
    pub warnings: Vec<String>,
    /// One message for each upstream item that is invalid as a Pathrule item, with the reason.
    pub rejections: Vec<String>,
}

/// Plans the import of the upstream database `file` into the workspace of `snapshot`. Nothing is written.
///
/// Fails if `file` is not an upstream database, is corrupt, or has several workspaces and none matches `snapshot`.
pub fn plan_import(snapshot: &Snapshot, file: &Path) -> Result<ImportPlan> {
    let mut plan = ImportPlan::default();
    for upstream_item in UpstreamDatabase::open_read_only(file)?.read_items(snapshot.get_root())? {
        let mut warnings = Vec::new();
        let pending_items = convert_upstream_item(&upstream_item, &mut warnings)?;
        let primary_item = &pending_items[0];
        let add_item_prefix = |message: String| format!("{} \"{}\": {message}", upstream_item.kind, primary_item.title);
        if snapshot.external_index.is_adopted(primary_item.source_hash) {
            plan.already_imported_count += 1;
        } else if let Err(error) = pending_items.iter().try_for_each(PendingItem::validate_content) {
            plan.rejections.push(add_item_prefix(error.to_string()));
        } else {
            plan.warnings.extend(warnings.into_iter().map(add_item_prefix));
            plan.pending_items.extend(pending_items);
        }
    }
    Ok(plan)
}

/// Converts `item` to a primary item, followed by one rule for each constraint that has a different scope. Appends a
/// message to `warnings` for each part that is not converted.
fn convert_upstream_item(item: &UpstreamItem, warnings: &mut Vec<String>) -> Result<Vec<PendingItem>> {
    let raw_paths = if item.scope_type.as_deref() == Some("project") { &[][..] } else { &item.paths };
    let mut paths = Vec::new();
    for raw_path in raw_paths {
        match parse_scope_path(raw_path) {
            Ok(path) if paths.contains(&path) => {}
            Ok(path) => paths.push(path),
            Err(diagnostic) => warnings.push(format!("{}, so that path is dropped", diagnostic.message)),
        }
    }
    let has_only_invalid_paths = paths.is_empty() && !raw_paths.is_empty();
    if item.scope_type.as_deref() == Some("file_type") {
        warnings.push("upstream does not record its file type; add `globs` to narrow it".into());
    }
    if item.content.contains("BLOCK_PATTERN:") {
        warnings.push("its BLOCK_PATTERN line stays text; add `forbid_text` to enforce it".into());
    }
    let title = collapse_whitespace(&item.title);
    let mut pending_items = vec![PendingItem {
        kind: item.kind,
        title: if title.is_empty() { "Untitled".into() } else { title },
        scope: if paths.is_empty() { Scope::default() } else { Scope { paths, globs: Vec::new() } },
        body: item.content.clone(),
        source_hash: ContentHash::from_bytes(format!("upstream {} {}", item.kind, item.id).as_bytes()),
        description: item.description.clone(),
        priority: item.priority.as_ref().and_then(|priority| priority.parse().ok()).unwrap_or_default(),
        ..PendingItem::default()
    }];

    let json = item.constraints.as_deref().filter(|json| !json.trim().is_empty()).unwrap_or("null");
    let constraints: Option<Vec<UpstreamConstraint>> =
        serde_json::from_str(json).with_context(|| format!("the checks of the rule \"{}\" are corrupt", item.title))?;
    for constraint in constraints.unwrap_or_default().iter().filter(|constraint| constraint.is_enforced()) {
        if has_only_invalid_paths {
            warnings.push("a check is left out: it would apply everywhere".into());
        } else if let Err(reason) = constraint.add_to_pending_items(&mut pending_items) {
            warnings.push(format!("a check is left out: {reason}"));
        }
    }
    Ok(pending_items)
}
