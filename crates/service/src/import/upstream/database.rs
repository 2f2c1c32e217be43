//! Reads an upstream SQLite database in place, without creating files in its directory.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pathrule_shared::{Kind, files};
use rusqlite::{Connection, ErrorCode, OpenFlags};

const DATABASE_FILE_NAME: &str = "pathrule.db";
const REQUIRED_TABLES: &[&str] = &["workspaces", "nodes", "memories", "rules", "skills", "node_rules", "node_skills"];

/// An active row of upstream's `memories`, `rules` or `skills` table.
pub(super) struct UpstreamItem {
    pub kind: Kind,
    pub id: String,
    pub title: String,
    pub content: String,
    /// Set only for a skill.
    pub description: Option<String>,
    /// Set only for a rule.
    pub priority: Option<String>,
    /// Set only for a rule.
    pub scope_type: Option<String>,
    /// The JSON array of a rule's constraints.
    pub constraints: Option<String>,
    /// The paths to which the item is attached. They are untrusted, and not validated.
    pub paths: Vec<String>,
}

/// A read transaction on an upstream database.
pub(super) struct UpstreamDatabase {
    connection: Connection,
}

/// Returns the readable upstream databases that contain the workspace at `root`. `directory` is upstream's data
/// directory, which has one subdirectory per workspace.
pub fn find_databases(directory: &Path, root: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(directory) else { return Vec::new() };
    let mut database_files = Vec::new();
    for entry in entries.flatten() {
        let file = entry.path().join(DATABASE_FILE_NAME);
        if let Ok(database) = UpstreamDatabase::open_read_only(&file)
            && let Ok(Some(_)) = database.find_workspace_id(root)
        {
            database_files.push(file);
        }
    }
    database_files
}

impl UpstreamDatabase {
    /// Opens `file`. Fails unless it is a SQLite database with all of [`REQUIRED_TABLES`].
    pub fn open_read_only(file: &Path) -> Result<Self> {
        let file = files::resolve_path(file);
        ensure!(fs::metadata(&file)?.is_file(), "the path is not a regular file");
        // Without a write-ahead log, the file is complete. Opening it as immutable then prevents SQLite from creating a
        // log, and works in a read-only directory.
        let has_wal = Path::new(&format!("{}-wal", file.display())).exists();
        let escaped_path = file.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
        let uri = format!("file:{escaped_path}?immutable={}", u8::from(!has_wal));
        let connection =
            Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
        // One transaction gives a consistent view of all tables, even if upstream is running.
        connection.execute_batch("BEGIN")?;
        let database = Self { connection };
        for table in REQUIRED_TABLES {
            match database.has_table(table) {
                Ok(true) => {}
                Ok(false) => bail!("the file is not an upstream store: it has no `{table}` table"),
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
                    bail!("the file is not an upstream store: it is not a SQLite database")
                }
                Err(error) => bail!("the database is corrupt or unreadable: {error}"),
            }
        }
        Ok(database)
    }

    fn has_table(&self, name: &str) -> rusqlite::Result<bool> {
        self.connection.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])
    }

    fn query_string_pairs(&self, sql: &str) -> rusqlite::Result<Vec<(String, String)>> {
        self.connection.prepare(sql)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
    }

    /// Lists the id and root directory of each workspace.
    fn list_workspaces(&self) -> Result<Vec<(String, String)>> {
        Ok(self.query_string_pairs("SELECT id, coalesce(local_root_path, '') FROM workspaces")?)
    }

    fn find_workspace_id(&self, root: &Path) -> Result<Option<String>> {
        for (id, directory) in self.list_workspaces()? {
            let directory = Path::new(&directory);
            if directory.is_absolute() && files::resolve_path(directory) == root {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// Reads the items of the database's only workspace or, if it has several, of the workspace at `root`.
    pub fn read_items(&self, root: &Path) -> Result<Vec<UpstreamItem>> {
        let integrity_report = self
            .connection
            .query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))
            .unwrap_or_else(|error| error.to_string());
        if integrity_report != "ok" {
            bail!("the database is corrupt: {}", integrity_report.lines().last().unwrap_or_default());
        }
        let workspace_count = self.list_workspaces().context("the file is not an upstream store")?.len();
        let mut workspace_id = None;
        if workspace_count > 1 {
            workspace_id = self.find_workspace_id(root)?;
            ensure!(workspace_id.is_some(), "none of its {workspace_count} workspaces is at {}", root.display());
        }
        let mut items = Vec::new();
        for &kind in Kind::ALL {
            let items_of_kind = self.read_items_of_kind(kind, workspace_id.as_deref()).with_context(|| {
                format!("the `{}` table is corrupt or has an unknown schema", kind.get_directory_name())
            })?;
            items.extend(items_of_kind);
        }
        Ok(items)
    }

    /// Reads the active items of `kind` in `workspace_id`, or in every workspace if that is `None`.
    fn read_items_of_kind(&self, kind: Kind, workspace_id: Option<&str>) -> rusqlite::Result<Vec<UpstreamItem>> {
        let constraints_column =
            if self.connection.column_exists(None, "rules", "constraints")? { "constraints" } else { "NULL" };
        let (columns, attachments_sql) = match kind {
            Kind::Memory => ("title, NULL, NULL, NULL, NULL".into(), "SELECT id AS item, node_id FROM memories"),
            Kind::Rule => (
                format!("name, NULL, priority, scope_type, {constraints_column}"),
                "SELECT rule_id AS item, node_id FROM node_rules",
            ),
            Kind::Skill => (
                "name, description, NULL, NULL, NULL".into(),
                "SELECT skill_id AS item, node_id FROM node_skills WHERE is_active",
            ),
        };
        let mut attachments = self.query_string_pairs(&format!(
            "SELECT item, relative_path FROM ({attachments_sql}) JOIN nodes ON id = node_id ORDER BY 2"
        ))?;
        if kind == Kind::Memory && self.has_table("memory_related_paths")? {
            attachments.extend(self.query_string_pairs("SELECT memory_id, path FROM memory_related_paths ORDER BY 2")?);
        }
        let mut paths_by_id: HashMap<String, Vec<String>> = HashMap::new();
        for (id, path) in attachments {
            paths_by_id.entry(id).or_default().push(path);
        }

        let mut statement = self.connection.prepare(&format!(
            "SELECT id, content, {columns} FROM {} WHERE status = 'active' AND workspace_id = coalesce(?, workspace_id) ORDER BY rowid",
            kind.get_directory_name()
        ))?;
        let items = statement.query_map([workspace_id], |row| {
            let id = row.get(0)?;
            Ok(UpstreamItem {
                kind,
                paths: paths_by_id.remove(&id).unwrap_or_default(),
                id,
                content: row.get(1)?,
                title: row.get(2)?,
                description: row.get(3)?,
                priority: row.get(4)?,
                scope_type: row.get(5)?,
                constraints: row.get(6)?,
            })
        })?;
        items.collect()
    }
}
