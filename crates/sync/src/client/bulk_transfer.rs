//! Bulk transfers: publishes a repository's items to the server, and exports a team workspace to a directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use pathrule_engine::snapshot::Snapshot;
use pathrule_service::protocol::{
    ItemFile, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, PublishedItem, SyncOperation, SyncPage,
};
use pathrule_shared::{Kind, WithHint};
use pathrule_workspace::discovery::PATHRULE_DIRECTORY;
use pathrule_workspace::text_file::read_text;

use super::connection::TeamConnection;
use crate::replica::get_team_item_path;

/// The result of [`publish_items`].
#[derive(Default)]
pub struct PublishSummary {
    /// The number of items that were added to the mirror or updated in it.
    pub sent_count: usize,
    /// The number of items that were removed from the mirror.
    pub removed_count: usize,
    /// The number of items that were already up to date.
    pub unchanged_count: usize,
}

/// Updates the mirror in the team workspace `workspace_id` to match the items in the `.pathrule/` directory of
/// `snapshot`. Only differences are sent.
///
/// Nothing is removed while a file in `.pathrule/` has a diagnostic, which may be the reason that an item is missing.
pub async fn publish_items(
    connection: &TeamConnection,
    workspace_id: &str,
    snapshot: &Snapshot,
) -> Result<PublishSummary> {
    let published_items: Vec<PublishedItem> = connection.send_request(workspace_id, SyncOperation::Published).await?;
    let mut unmatched_items: BTreeMap<_, _> = published_items.into_iter().map(|item| (item.id.clone(), item)).collect();
    let mut summary = PublishSummary::default();
    let mut changes = Vec::new();
    for item in snapshot.iter_items().filter(|item| Path::new(&item.file).starts_with(PATHRULE_DIRECTORY)) {
        if let Some(published) = unmatched_items.remove(&item.id)
            && (published.kind, published.version) == (item.kind, item.version)
        {
            summary.unchanged_count += 1;
            continue;
        }
        let (text, _) = read_text(&snapshot.get_root().join(&item.file))
            .map_err(|diagnostic| anyhow!("{}: {}", item.file, diagnostic.message))?;
        changes.push(ItemFile { id: item.id.clone(), kind: item.kind, text: Some(text) });
    }
    summary.sent_count = changes.len();
    if !snapshot.iter_diagnostics().any(|diagnostic| diagnostic.file.starts_with(PATHRULE_DIRECTORY)) {
        summary.removed_count = unmatched_items.len();
        for PublishedItem { id, kind, .. } in unmatched_items.into_values() {
            changes.push(ItemFile { id, kind, text: None });
        }
    }
    let mut changes = changes.into_iter();
    while let Some(batch) = take_batch(&mut changes) {
        connection.send_request::<()>(workspace_id, SyncOperation::Publish(batch)).await?;
    }
    Ok(summary)
}

/// Takes up to [`MAX_BATCH_ENTRIES`] of `files`, until their texts reach [`MAX_BATCH_BYTES`]. Returns `None` if `files`
/// is exhausted.
fn take_batch(files: &mut impl Iterator<Item = ItemFile>) -> Option<Vec<ItemFile>> {
    let mut batch = Vec::new();
    let mut batch_bytes = 0;
    while batch_bytes < MAX_BATCH_BYTES
        && batch.len() < MAX_BATCH_ENTRIES
        && let Some(file) = files.next()
    {
        batch_bytes += file.text.as_ref().map_or(0, String::len);
        batch.push(file);
    }
    if batch.is_empty() { None } else { Some(batch) }
}

/// Writes the items of the team workspace `workspace_id` to `output_directory`, in the layout of `.pathrule/`, and
/// returns their paths.
///
/// Fails before writing any file if an item conflicts with a file in `output_directory`.
pub async fn export_team_items(
    connection: &TeamConnection,
    workspace_id: &str,
    output_directory: &Path,
) -> Result<Vec<PathBuf>> {
    let mut exports = Vec::new();
    for ItemFile { id, kind, text } in download_items(connection, workspace_id).await?.into_values() {
        if let Some(text) = text {
            exports.push((resolve_export_path(output_directory, kind, &id, &text)?, text));
        }
    }
    let mut files = Vec::new();
    for (file, text) in exports {
        write_if_missing(&file, &text).with_context(|| format!("cannot write {}", file.display()))?;
        files.push(file);
    }
    Ok(files)
}

/// Pulls every page of the team workspace `workspace_id`, and returns the latest state of each item by id.
async fn download_items(connection: &TeamConnection, workspace_id: &str) -> Result<BTreeMap<String, ItemFile>> {
    let mut items = BTreeMap::new();
    let mut cursor = None;
    loop {
        let page: SyncPage = connection.send_request(workspace_id, SyncOperation::Pull { cursor, wait: false }).await?;
        items.extend(page.files.into_iter().map(|file| (file.id.clone(), file)));
        if !page.more {
            return Ok(items);
        }
        cursor = page.cursor;
    }
}

/// Returns the path of the item `id` in `output_directory`. Fails if that file exists with content other than `text`,
/// or if an item of another kind has the same id.
fn resolve_export_path(output_directory: &Path, kind: Kind, id: &str, text: &str) -> Result<PathBuf> {
    let file = get_team_item_path(output_directory, kind, id)
        .with_context(|| format!("the server sent the invalid item id {id:?}"))?;
    if file.symlink_metadata().is_ok() && !fs::read(&file).is_ok_and(|bytes| bytes == text.as_bytes()) {
        return Err(anyhow!("{} exists, and differs from `{id}`", file.display()))
            .with_hint("export to a new directory");
    }
    // Ids are unique across kinds, so a snapshot would load only one of the two items.
    for &other_kind in Kind::ALL {
        if other_kind != kind
            && let Some(other_file) = get_team_item_path(output_directory, other_kind, id)
            && other_file.exists()
        {
            return Err(anyhow!("{} has the id that `{id}` would get", other_file.display()))
                .with_hint("rename that item, or export to a new directory");
        }
    }
    Ok(file)
}

/// Writes `text` to `file` unless it exists. No data is replaced, so neither an atomic rename nor an fsync is needed.
fn write_if_missing(file: &Path, text: &str) -> io::Result<()> {
    if file.exists() {
        return Ok(());
    }
    if let Some(directory) = file.parent() {
        fs::create_dir_all(directory)?;
    }
    fs::write(file, text)
}
