//! The SQL storage of a workspace's activity log.

use pathrule_service::types::{Activity, ActivityFilter};
use pathrule_shared::WorkspacePath;
use pathrule_shared::time::get_unix_time_ms;

use crate::secret::hash_secret;
use crate::team::database::{Database, build_query, build_tuple_query};
use crate::team::error::HttpResult;

/// Encodes `path` as a line of the `places` column. The result is a prefix of the line of each descendant of `path`.
fn encode_path_line(path: &WorkspacePath) -> String {
    format!("\n{}/", path.as_str().trim_end_matches('/'))
}

/// Numbers and inserts `entries`, and returns the last number. Skips an entry that is identical to a stored one.
pub async fn insert_activity(database: &Database, workspace_id: &str, entries: Vec<Activity>) -> HttpResult<i64> {
    let entry_count = entries.len() as i64;
    let mut transaction = database.begin_transaction().await?;
    let statement = "UPDATE workspaces SET last_activity = last_activity + $2 WHERE id = $1 RETURNING last_activity";
    let (last_number,): (i64,) =
        build_tuple_query!(statement, workspace_id, entry_count).fetch_one(&mut *transaction).await?;
    for (number, entry) in (last_number + 1 - entry_count..).zip(entries) {
        let json = serde_json::to_string(&entry)?;
        build_query!(
            "INSERT INTO activity (workspace_id, number, at, kind, places, entry, fingerprint)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
            workspace_id,
            number,
            entry.at.clamp(0, get_unix_time_ms()),
            entry.kind.as_str(),
            entry.files.iter().chain([&entry.path]).map(encode_path_line).collect::<String>(),
            &json,
            hash_secret(&json),
        )
        .execute(&mut *transaction)
        .await?;
    }
    transaction.commit().await?;
    Ok(last_number)
}

/// Lists the entries that match `filter`, newest first.
pub async fn list_activity(
    database: &Database,
    workspace_id: &str,
    filter: &ActivityFilter,
) -> HttpResult<Vec<Activity>> {
    // `replace` is the only exact substring test that has the same syntax in both databases.
    let rows: Vec<(i64, i64, String)> = build_tuple_query!(
        "SELECT number, at, entry FROM activity
         WHERE workspace_id = $1 AND number < $2 AND at >= $3 AND at < $4 AND kind = COALESCE($5, kind)
             AND replace(places, $6, '') <> places
         ORDER BY number DESC LIMIT $7",
        workspace_id,
        filter.before.unwrap_or(i64::MAX),
        filter.since.unwrap_or(i64::MIN),
        filter.until.unwrap_or(i64::MAX),
        filter.kind.map(|kind| kind.to_string()),
        encode_path_line(&filter.path),
        filter.limit.map_or(i64::MAX, i64::from),
    )
    .fetch_all(&database.reader)
    .await?;
    rows.into_iter().map(|(number, at, json)| Ok(Activity { number, at, ..serde_json::from_str(&json)? })).collect()
}
