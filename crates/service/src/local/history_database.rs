//! `history.db`, which stores the revisions, the assets of deleted items and the activity log of every local workspace.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use pathrule_shared::StateDirectory;
use pathrule_shared::item::ParseEnumError;
use pathrule_workspace::database::DatabaseSpec;
use rusqlite::{Connection, Row, params};

use super::assets::Asset;
use super::item_paths::ItemLocation;
use crate::types::{Activity, ActivityFilter, Author, Revision, RevisionFilter, RevisionStatus, RevisionView};

const HISTORY_DATABASE: DatabaseSpec = DatabaseSpec {
    file_name: "history.db",
    // `before` and `after` are the last columns, so that reading the others does not traverse their overflow pages.
    migrations: &[
        "
        CREATE TABLE revisions (
            number INTEGER PRIMARY KEY AUTOINCREMENT, shelf TEXT NOT NULL, id TEXT NOT NULL, at INTEGER NOT NULL,
            kind TEXT NOT NULL, title TEXT NOT NULL, action TEXT NOT NULL, status TEXT NOT NULL,
            person TEXT, assistant TEXT, before TEXT, after TEXT
        );
        CREATE INDEX revisions_by_item ON revisions (id);
        CREATE INDEX revisions_to_review ON revisions (number) WHERE status IN ('unreviewed', 'proposed');
        CREATE INDEX deletions ON revisions (at) WHERE after IS NULL;
        CREATE TABLE unfinished (revision INTEGER PRIMARY KEY, file TEXT NOT NULL);
        CREATE TABLE assets (
            revision INTEGER NOT NULL, at INTEGER NOT NULL, name TEXT NOT NULL, form TEXT NOT NULL, bytes BLOB NOT NULL
        );
        CREATE INDEX assets_by_age ON assets (at, revision);
        CREATE TABLE activity (
            number INTEGER PRIMARY KEY AUTOINCREMENT, root TEXT NOT NULL, at INTEGER NOT NULL, entry TEXT NOT NULL
        );
        CREATE INDEX activity_by_root ON activity (root);
    ",
        "
        ALTER TABLE assets ADD COLUMN mode INTEGER;
        UPDATE assets SET form = 'file', mode = 0x1ED WHERE form = 'program'; -- rwxr-xr-x
    ",
    ],
    is_durable: true,
    busy_timeout: Duration::from_secs(5),
};

/// The maximum number of rows in the `activity` table, across all workspaces. The oldest are deleted first.
const MAX_ACTIVITY_ENTRIES: i64 = 250_000;

const ITEM_DIRECTORY_CONDITION: &str = "shelf IN (?1, ?2, ?3)";
const APPLIED_STATUS_CONDITION: &str = "status IN ('settled', 'unreviewed')";

/// A handle to `history.db`. The connection is opened on first use, and then stays open.
pub struct HistoryDatabase {
    state_directory: StateDirectory,
    connection: Mutex<Option<Connection>>,
}

impl HistoryDatabase {
    /// Creates a handle to the database in `state_directory`, without opening it.
    pub fn new(state_directory: StateDirectory) -> Self {
        Self { state_directory, connection: Mutex::default() }
    }

    pub(super) fn get_state_directory(&self) -> &StateDirectory {
        &self.state_directory
    }

    fn lock_connection(&self) -> Result<MappedMutexGuard<'_, Connection>> {
        let mut slot = self.connection.lock();
        // The state directory may have been deleted while this process was running.
        if slot.is_some() && !HISTORY_DATABASE.get_path(&self.state_directory).exists() {
            *slot = None;
        }
        let connection = match slot.take() {
            Some(connection) => connection,
            None => HISTORY_DATABASE.open_connection(&self.state_directory)?,
        };
        Ok(MutexGuard::map(slot, |slot| slot.insert(connection)))
    }

    /// Runs `write` without an fsync. A power failure can lose its changes, but cannot corrupt the database.
    fn write_without_fsync<T>(&self, write: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = self.lock_connection()?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        let result = write(&mut connection);
        connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(result?)
    }

    /// Appends `activity` to the log of the workspace at `root`, without an fsync. Returns the entry's number.
    ///
    /// Only the newest 250,000 entries of all workspaces are retained.
    pub fn log_activity(&self, root: &Path, activity: &Activity) -> Result<i64> {
        let values = params![root.to_string_lossy(), activity.at, serde_json::to_string(activity)?];
        self.write_without_fsync(|connection| {
            let transaction = connection.transaction()?;
            transaction.execute("INSERT INTO activity (root, at, entry) VALUES (?, ?, ?)", values)?;
            let number = transaction.last_insert_rowid();
            // Numbers are consecutive, so a primary key range enforces the limit without counting rows.
            transaction.execute("DELETE FROM activity WHERE number <= ?", [number - MAX_ACTIVITY_ENTRIES])?;
            transaction.commit()?;
            Ok(number)
        })
    }

    /// Lists the entries of the workspace at `root` that match `filter`, newest first.
    pub(super) fn list_activity(&self, root: &Path, filter: &ActivityFilter) -> Result<Vec<Activity>> {
        let connection = self.lock_connection()?;
        let mut statement = connection.prepare(
            "SELECT number, entry FROM activity WHERE root = ? AND number < ? AND at >= ? AND at < ? ORDER BY number DESC",
        )?;
        let [before, until] = [filter.before, filter.until].map(|bound| bound.unwrap_or(i64::MAX));
        let values = params![root.to_string_lossy(), before, filter.since.unwrap_or(i64::MIN), until];
        let entries = statement.query_and_then(values, |row| {
            Ok(Activity { number: row.get(0)?, ..serde_json::from_str(row.get_ref(1)?.as_str()?)? })
        })?;
        collect_page(entries, filter.limit, |entry| {
            filter.kind.is_none_or(|kind| kind == entry.kind) && entry.matches_path(&filter.path)
        })
    }

    /// Inserts `revision` with its `assets`, deletes expired assets, and returns the revision's number.
    ///
    /// Unless it is a proposal, the revision is unfinished until [`Self::mark_revision_finished`] is called.
    pub(super) fn record_revision(
        &self,
        revision: &Revision,
        location: &ItemLocation,
        assets: &[Asset],
    ) -> Result<i64> {
        let mut connection = self.lock_connection()?;
        let transaction = connection.transaction()?;
        let Revision { id, at, kind, title, action, status, author, before, after, .. } = revision;
        let (kind, action) = (kind.as_str(), action.as_str());
        let Author { user, assistant } = author;
        let directory_key = location.item_directory.to_string_lossy();
        transaction.execute(
            "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![directory_key, id, at, kind, title, action, status.as_str(), user, assistant, before, after],
        )?;
        let number = transaction.last_insert_rowid();
        if status.is_applied() {
            transaction
                .execute("INSERT INTO unfinished VALUES (?, ?)", params![number, location.file.to_string_lossy()])?;
        }
        transaction.execute("DELETE FROM assets WHERE at < ?", [Revision::get_trash_cutoff()])?;
        for Asset { name, asset_type, bytes, mode } in assets {
            let values = params![number, at, name, asset_type.as_str(), bytes, mode];
            transaction.prepare_cached("INSERT INTO assets VALUES (?, ?, ?, ?, ?, ?)")?.execute(values)?;
        }
        transaction.commit()?;
        Ok(number)
    }

    /// Records that the file change of revision `number` is complete.
    pub(super) fn mark_revision_finished(&self, number: i64) -> Result<()> {
        self.write_without_fsync(|connection| {
            connection.execute("DELETE FROM unfinished WHERE revision = ?", [number])
        })?;
        Ok(())
    }

    /// Deletes revision `number`, whose file change was never applied, and its assets.
    pub(super) fn remove_revision(&self, number: i64) -> Result<()> {
        let mut connection = self.lock_connection()?;
        let transaction = connection.transaction()?;
        for table_and_column in ["revisions WHERE number", "unfinished WHERE revision", "assets WHERE revision"] {
            transaction.execute(&format!("DELETE FROM {table_and_column} = ?"), [number])?;
        }
        Ok(transaction.commit()?)
    }

    /// Lists the revisions whose write is in progress or was interrupted, each with the path of its file.
    pub(super) fn list_unfinished_revisions(&self) -> Result<Vec<(Revision, PathBuf)>> {
        let connection = self.lock_connection()?;
        let mut statement = connection.prepare("SELECT * FROM unfinished CROSS JOIN revisions ON number = revision")?;
        statement
            .query_and_then([], |row| Ok((parse_revision_row(row)?, row.get::<_, String>("file")?.into())))?
            .collect()
    }

    /// Lists the assets that revision `number` deleted, in insertion order.
    pub(super) fn list_assets(&self, number: i64) -> Result<Vec<Asset>> {
        let connection = self.lock_connection()?;
        let mut statement =
            connection.prepare("SELECT name, form, bytes, mode FROM assets WHERE revision = ? ORDER BY rowid")?;
        let parse_asset_row = |row: &Row| {
            Ok(Asset {
                name: row.get("name")?,
                asset_type: parse_enum_column(row, "form")?,
                bytes: row.get("bytes")?,
                mode: row.get("mode")?,
            })
        };
        statement.query_and_then([number], parse_asset_row)?.collect()
    }

    pub(super) fn set_revision_status(&self, number: i64, status: RevisionStatus) -> Result<()> {
        let sql = "UPDATE revisions SET status = ? WHERE number = ?";
        self.write_without_fsync(|connection| connection.execute(sql, params![status.as_str(), number]))?;
        Ok(())
    }

    /// Returns revision `number` of the item `id`, or its latest applied revision if `number` is `None`, together with
    /// the key of its item directory. `directory_keys` are the item directories to search.
    pub(super) fn find_revision(
        &self,
        directory_keys: &[String; 3],
        id: &str,
        number: Option<i64>,
    ) -> Result<Option<(Revision, String)>> {
        let connection = self.lock_connection()?;
        let [repository, personal, global] = directory_keys;
        let revision_condition =
            if number.is_some() { "number = ?5".into() } else { format!("?5 IS NULL AND {APPLIED_STATUS_CONDITION}") };
        let mut statement = connection.prepare(&format!(
            "SELECT * FROM revisions WHERE {ITEM_DIRECTORY_CONDITION} AND id = ?4 AND {revision_condition} ORDER BY number DESC"
        ))?;
        let mut rows = statement.query_and_then(params![repository, personal, global, id, number], |row| {
            Ok((parse_revision_row(row)?, row.get("shelf")?))
        })?;
        rows.next().transpose()
    }

    /// Lists the revisions in `directory_keys` that match both `filter` and `predicate`, newest first.
    pub(super) fn list_revisions(
        &self,
        directory_keys: &[String; 3],
        filter: &RevisionFilter,
        predicate: impl Fn(&Revision) -> bool,
    ) -> Result<Vec<Revision>> {
        let [repository, personal, global] = directory_keys;
        let view_condition = match filter.view {
            RevisionView::History => APPLIED_STATUS_CONDITION.into(),
            RevisionView::Review => "status IN ('unreviewed', 'proposed')".into(),
            RevisionView::Trash => format!(
                "after IS NULL AND at >= {} AND number = \
                 (SELECT max(number) FROM revisions WHERE id = shown.id AND {ITEM_DIRECTORY_CONDITION} AND {APPLIED_STATUS_CONDITION})",
                Revision::get_trash_cutoff()
            ),
        };
        let id_condition = if filter.id.is_some() { "id = ?4" } else { "?4 IS NULL" };
        let connection = self.lock_connection()?;
        let mut statement = connection.prepare(&format!(
            "SELECT * FROM revisions AS shown WHERE {ITEM_DIRECTORY_CONDITION} AND {id_condition} AND number < ?5 AND {view_condition} ORDER BY number DESC"
        ))?;
        let rows = statement.query_and_then(
            params![repository, personal, global, filter.id, filter.before.unwrap_or(i64::MAX)],
            parse_revision_row,
        )?;
        collect_page(rows, filter.limit, predicate)
    }
}

/// Collects up to `limit` of the `rows` that match `predicate`. No further row is read once the limit is reached.
fn collect_page<T>(
    mut rows: impl Iterator<Item = Result<T>>,
    limit: Option<u32>,
    predicate: impl Fn(&T) -> bool,
) -> Result<Vec<T>> {
    let limit = limit.map_or(usize::MAX, |limit| limit as usize);
    let mut page = Vec::new();
    while page.len() < limit
        && let Some(row) = rows.next().transpose()?
    {
        if predicate(&row) {
            page.push(row);
        }
    }
    Ok(page)
}

fn parse_enum_column<T: FromStr<Err = ParseEnumError>>(row: &Row, column: &str) -> Result<T> {
    Ok(row.get_ref(column)?.as_str()?.parse()?)
}

fn parse_revision_row(row: &Row) -> Result<Revision> {
    Ok(Revision {
        number: row.get("number")?,
        at: row.get("at")?,
        id: row.get("id")?,
        kind: parse_enum_column(row, "kind")?,
        title: row.get("title")?,
        action: parse_enum_column(row, "action")?,
        status: parse_enum_column(row, "status")?,
        author: Author { user: row.get("person")?, assistant: row.get("assistant")? },
        before: row.get("before")?,
        after: row.get("after")?,
    })
}

#[cfg(test)]
mod tests {
    use pathrule_shared::WorkspacePath;

    use super::*;
    use crate::types::ActivityKind;

    #[test]
    fn log_activity_deletes_entries_beyond_retention_limit() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let root = temporary_directory.path();
        let database = HistoryDatabase::new(StateDirectory::from_root(root.into(), "test"));
        let activity = Activity::new(ActivityKind::Work, Author::default(), WorkspacePath::new_root(), "Work".into());
        let list_numbers = || -> Vec<i64> {
            database.list_activity(root, &ActivityFilter::default()).unwrap().iter().map(|entry| entry.number).collect()
        };
        database.log_activity(root, &activity).unwrap();
        database.log_activity(root, &activity).unwrap();
        // Advancing the sequence replaces inserting the entries in between.
        let sql = "UPDATE sqlite_sequence SET seq = ? WHERE name = 'activity'";
        database.lock_connection().unwrap().execute(sql, [MAX_ACTIVITY_ENTRIES - 1]).unwrap();

        database.log_activity(root, &activity).unwrap();
        assert_eq!(list_numbers(), [MAX_ACTIVITY_ENTRIES, 2, 1]);
        database.log_activity(root, &activity).unwrap();
        assert_eq!(list_numbers(), [MAX_ACTIVITY_ENTRIES + 1, MAX_ACTIVITY_ENTRIES, 2]);
    }
}
