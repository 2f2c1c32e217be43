//! The SQL storage of items, and the [`ItemStore`] implementation that the write path uses.

use pathrule_engine::query::{FindByTitleQuery, IdExistsQuery, LookupQuery, Query};
use pathrule_service::protocol::ItemFile;
use pathrule_service::types::{Result, Revision, RevisionStatus, ServiceError, StoredItem};
use pathrule_service::write::ItemStore;
use pathrule_shared::item::ContentHash;
use pathrule_shared::layer::Layer;
use pathrule_shared::limits::MAX_WORKSPACE_ITEMS;
use pathrule_shared::{Kind, WorkspacePath};
use sqlx::AnyExecutor;
use tokio::runtime::Handle;

use super::revisions;
use super::snapshot_cache::{WriteTransaction, build_display_path};
use crate::team::database::{build_query, build_tuple_query};
use crate::team::error::{HttpError, HttpResult};

/// A blocking [`ItemStore`] over one write transaction.
pub struct SqlItemStore<'a, 'workspace> {
    transaction: &'a mut WriteTransaction<'workspace>,
    runtime: &'a Handle,
}

impl<'a, 'workspace> SqlItemStore<'a, 'workspace> {
    /// Creates a store whose methods block on `runtime`. Call them only where blocking is permitted.
    pub fn new(transaction: &'a mut WriteTransaction<'workspace>, runtime: &'a Handle) -> Self {
        Self { transaction, runtime }
    }

    fn execute_query<Q: Query>(&self, query: Q) -> Q::Output {
        query.execute_query(&self.transaction.workspace.read_snapshot())
    }
}

/// Reads and parses the item `id`. Returns `None` if it does not exist or was deleted.
pub async fn find_item(executor: impl AnyExecutor<'_>, workspace_id: &str, id: &str) -> HttpResult<Option<StoredItem>> {
    let query =
        build_tuple_query!("SELECT kind, text FROM items WHERE workspace_id = $1 AND id = $2", workspace_id, id);
    let row: Option<(String, Option<String>)> = query.fetch_optional(executor).await?;
    let Some((kind, Some(text))) = row else { return Ok(None) };
    let kind = kind.parse()?;
    let mut stored_item = StoredItem::from_text(kind, id, &build_display_path(kind, id), text);
    if !id.starts_with(Layer::Team.get_id_prefix()) {
        // A published item is edited in its repository. Omitting the text makes it read-only.
        stored_item.text = None;
    }
    Ok(Some(stored_item))
}

/// Fails with 400 if `item_count` exceeds [`MAX_WORKSPACE_ITEMS`].
pub fn validate_item_count(item_count: usize) -> HttpResult<()> {
    if item_count > MAX_WORKSPACE_ITEMS {
        return Err(HttpError::bad_request(format!("A workspace may contain at most {MAX_WORKSPACE_ITEMS} items.")));
    }
    Ok(())
}

/// Inserts or replaces the item of `file`, or stores a tombstone if it has no text. Fails with 400 for a NUL character.
pub async fn upsert_item(
    transaction: &mut WriteTransaction<'_>,
    layer: Layer,
    change_number: i64,
    file: &ItemFile,
) -> HttpResult<()> {
    // SQLite would store the NUL and PostgreSQL would reject it, so reject it for both.
    if file.text.as_ref().is_some_and(|text| text.contains('\0')) {
        return Err(HttpError::bad_request(format!("`{}` contains a NUL character.", file.id)));
    }
    build_query!(
        "INSERT INTO items (workspace_id, id, layer, kind, number, version, text) VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (workspace_id, id) DO UPDATE
         SET kind = excluded.kind, number = excluded.number, version = excluded.version, text = excluded.text",
        &transaction.workspace.id,
        &file.id,
        layer.as_str(),
        file.kind.as_str(),
        change_number,
        file.text.as_ref().map(|text| ContentHash::from_bytes(text.as_bytes()).to_string()),
        file.text.clone(),
    )
    .execute(&mut *transaction.sql_transaction)
    .await?;
    Ok(())
}

impl ItemStore for SqlItemStore<'_, '_> {
    fn get_item(&mut self, id: &str) -> Result<Option<StoredItem>> {
        let workspace_id = &self.transaction.workspace.id;
        Ok(self.runtime.block_on(find_item(&mut *self.transaction.sql_transaction, workspace_id, id))?)
    }

    fn find_closest_id(&mut self, id: &str) -> Result<Option<String>> {
        Ok(self.execute_query(LookupQuery { id: id.into() }).err().flatten())
    }

    fn is_id_in_use(&mut self, _: Layer, id: &str) -> Result<bool> {
        Ok(self.execute_query(IdExistsQuery { id: id.into() }) || self.get_item(id)?.is_some())
    }

    fn find_ids_by_title(&mut self, kind: Kind, node: &WorkspacePath, title: &str) -> Result<Vec<String>> {
        Ok(self.execute_query(FindByTitleQuery { kind, node: node.clone(), title: title.into() }))
    }

    fn find_revision(&mut self, id: &str, number: Option<i64>) -> Result<Option<Revision>> {
        Ok(self.runtime.block_on(revisions::find_revision(self.transaction, id, number))?)
    }

    fn commit_revision(&mut self, revision: &Revision, _: Option<Layer>) -> Result<(i64, String)> {
        let Revision { id, kind, before, after, status, .. } = revision;
        if !id.starts_with(Layer::Team.get_id_prefix()) {
            let message = format!("`{id}` is published from the repository; change it there");
            return Err(ServiceError::invalid_arguments(message));
        }
        validate_item_count(self.transaction.workspace.read_snapshot().count_items() + usize::from(before.is_none()))?;
        let change_number = self.transaction.allocate_change_number();
        self.runtime.block_on(async {
            if status.is_applied() {
                let file = ItemFile { id: id.clone(), kind: *kind, text: after.clone() };
                upsert_item(self.transaction, Layer::Team, change_number, &file).await?;
            }
            revisions::insert_revision(self.transaction, change_number, revision).await
        })?;
        Ok((change_number, build_display_path(*kind, id)))
    }

    fn set_revision_status(&mut self, number: i64, status: RevisionStatus) -> Result<()> {
        let statement = "UPDATE revisions SET status = $3 WHERE workspace_id = $1 AND number = $2";
        let query = build_query!(statement, &self.transaction.workspace.id, number, status.as_str());
        self.runtime.block_on(query.execute(&mut *self.transaction.sql_transaction)).map_err(HttpError::from)?;
        Ok(())
    }
}
