//! The SQL storage of revisions, for the history, the trash and the review queue. A revision's number is the number of
//! its change.

use pathrule_service::types::{Author, Revision, RevisionFilter, RevisionView};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::snapshot_cache::WriteTransaction;
use crate::team::database::{Database, build_query};
use crate::team::error::HttpResult;

/// The SQL condition for a revision that was applied to its item.
const IS_APPLIED: &str = "status IN ('settled', 'unreviewed')";

/// Inserts `revision` with the change number `number`.
pub async fn insert_revision(
    transaction: &mut WriteTransaction<'_>,
    number: i64,
    revision: &Revision,
) -> HttpResult<()> {
    build_query!(
        "INSERT INTO revisions
             (workspace_id, number, at, item_id, kind, title, action, status, person, assistant, text_before, text_after)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        &transaction.workspace.id,
        number,
        revision.at,
        &revision.id,
        revision.kind.as_str(),
        &revision.title,
        revision.action.as_str(),
        revision.status.as_str(),
        revision.author.user.clone(),
        revision.author.assistant.clone(),
        revision.before.clone(),
        revision.after.clone(),
    )
    .execute(&mut *transaction.sql_transaction)
    .await?;
    Ok(())
}

/// Finds the revision `number` of `item_id`, or its latest applied revision if `number` is `None`.
pub async fn find_revision(
    transaction: &mut WriteTransaction<'_>,
    item_id: &str,
    number: Option<i64>,
) -> HttpResult<Option<Revision>> {
    let statement = format!(
        "SELECT * FROM revisions WHERE workspace_id = $1 AND item_id = $2 \
         AND (number = $3 OR $3 IS NULL AND {IS_APPLIED})
         ORDER BY number DESC LIMIT 1"
    );
    let row = build_query!(AssertSqlSafe(statement), &transaction.workspace.id, item_id, number)
        .fetch_optional(&mut *transaction.sql_transaction)
        .await?;
    row.as_ref().map(decode_revision).transpose()
}

/// Lists the revisions that match `filter`, newest first.
pub async fn list_revisions(
    database: &Database,
    workspace_id: &str,
    filter: &RevisionFilter,
) -> HttpResult<Vec<Revision>> {
    let view_condition = match filter.view {
        RevisionView::History => IS_APPLIED.into(),
        RevisionView::Review => "status IN ('unreviewed', 'proposed')".into(),
        RevisionView::Trash => format!(
            "text_after IS NULL AND at >= $5 AND {IS_APPLIED} AND EXISTS
                 (SELECT 1 FROM items WHERE workspace_id = $1 AND id = item_id AND number = revisions.number)"
        ),
    };
    let item_condition = if filter.id.is_some() { "item_id = $4 AND" } else { "" };
    let statement = format!(
        "SELECT * FROM revisions WHERE workspace_id = $1 AND number < $2 AND {item_condition} {view_condition} \
         ORDER BY number DESC LIMIT $3"
    );
    let rows = build_query!(
        AssertSqlSafe(statement),
        workspace_id,
        filter.before.unwrap_or(i64::MAX),
        filter.limit.map_or(i64::MAX, i64::from),
        filter.id.clone(),
        Revision::get_trash_cutoff(),
    )
    .fetch_all(&database.reader)
    .await?;
    rows.iter().map(decode_revision).collect()
}

fn decode_revision(row: &AnyRow) -> HttpResult<Revision> {
    let get_text = |column: &str| row.try_get::<String, _>(column);
    Ok(Revision {
        number: row.try_get("number")?,
        at: row.try_get("at")?,
        id: get_text("item_id")?,
        kind: get_text("kind")?.parse()?,
        title: get_text("title")?,
        action: get_text("action")?.parse()?,
        status: get_text("status")?.parse()?,
        author: Author { user: row.try_get("person")?, assistant: row.try_get("assistant")? },
        before: row.try_get("text_before")?,
        after: row.try_get("text_after")?,
    })
}
