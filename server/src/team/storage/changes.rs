//! Bulk item transfer: reads changed team items for checkouts, and stores the items that a repository publishes.

use futures_util::TryStreamExt;
use pathrule_service::protocol::{ItemFile, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, PublishedItem, SyncCursor, SyncPage};
use pathrule_shared::layer::Layer;
use pathrule_shared::limits;

use super::snapshot_cache::CachedWorkspace;
use super::store;
use crate::team::database::{Database, build_query, build_tuple_query};
use crate::team::error::{HttpError, HttpResult};

const MAX_ID_BYTES: usize = 1000;

/// Reads one batch of the team items that changed after `cursor`, in change order.
///
/// Restarts from the first change if `cursor` is `None` or matches no revision. Published items are never included,
/// because a checkout obtains them from git.
pub async fn read_sync_page(
    database: &Database,
    workspace_id: &str,
    cursor: Option<SyncCursor>,
) -> HttpResult<SyncPage> {
    let mut page = SyncPage { restarted: true, files: Vec::new(), cursor: None, more: false };
    if let Some(SyncCursor { number, at }) = cursor {
        let statement = "SELECT number FROM revisions WHERE workspace_id = $1 AND number = $2 AND at = $3";
        if build_query!(statement, workspace_id, number, at).fetch_optional(&database.reader).await?.is_some() {
            page.restarted = false;
            page.cursor = cursor;
        }
    }
    let mut rows = build_tuple_query!(
        "SELECT id, kind, text, number, (SELECT at FROM revisions WHERE workspace_id = $1 AND number = items.number)
         FROM items WHERE workspace_id = $1 AND layer = 'team' AND number > $2 ORDER BY number LIMIT $3",
        workspace_id,
        page.cursor.map_or(0, |cursor| cursor.number),
        MAX_BATCH_ENTRIES as i64,
    )
    .fetch(&database.reader);
    let mut byte_count = 0;
    while !page.more
        && let Some(row) = rows.try_next().await?
    {
        let (id, kind, text, number, at): (String, String, Option<String>, i64, i64) = row;
        byte_count += text.as_ref().map_or(0, String::len);
        page.files.push(ItemFile { id, kind: kind.parse()?, text });
        page.cursor = Some(SyncCursor { number, at });
        page.more = byte_count >= MAX_BATCH_BYTES || page.files.len() == MAX_BATCH_ENTRIES;
    }
    Ok(page)
}

/// Lists the id, kind and version of each published item in `workspace_id`.
pub async fn list_published_items(database: &Database, workspace_id: &str) -> HttpResult<Vec<PublishedItem>> {
    let statement =
        "SELECT id, kind, version FROM items WHERE workspace_id = $1 AND layer = 'repo' AND version IS NOT NULL";
    let rows: Vec<(String, String, String)> =
        build_tuple_query!(statement, workspace_id).fetch_all(&database.reader).await?;
    rows.into_iter()
        .map(|(id, kind, version)| Ok(PublishedItem { id, kind: kind.parse()?, version: version.parse()? }))
        .collect()
}

/// Stores `files` as published items in one transaction. A file without text deletes its item.
///
/// Fails with 400 for an invalid id, an oversized text, or too many items in the workspace.
pub async fn publish_items(database: &Database, workspace: &CachedWorkspace, files: &[ItemFile]) -> HttpResult<()> {
    for ItemFile { id, text, .. } in files {
        let has_layer_prefix = [Layer::Team, Layer::Personal].iter().any(|layer| id.starts_with(layer.get_id_prefix()));
        if id.is_empty() || id.len() > MAX_ID_BYTES || has_layer_prefix {
            return Err(HttpError::bad_request("Only a repository's own items can be published."));
        }
        if text.as_ref().is_some_and(|text| text.len() > limits::MAX_ITEM_BYTES) {
            return Err(HttpError::bad_request(format!("`{id}` exceeds the limit of 1 MiB.")));
        }
    }
    let mut transaction = workspace.begin_write(database).await?;
    let new_item_count = files
        .iter()
        .filter(|file| file.text.is_some() && workspace.read_snapshot().get_item(&file.id).is_none())
        .count();
    let existing_item_count = workspace.read_snapshot().count_items();
    store::validate_item_count(existing_item_count + new_item_count)?;
    for file in files {
        let change_number = transaction.allocate_change_number();
        store::upsert_item(&mut transaction, Layer::Repo, change_number, file).await?;
    }
    transaction.commit_changes(database).await
}
