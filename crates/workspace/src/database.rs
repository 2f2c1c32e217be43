//! Opens and migrates the SQLite databases in the state directory.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use pathrule_shared::time::get_unix_time_ms;
use pathrule_shared::{StateDirectory, WithHint};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

/// The subdirectory of the state directory that contains the databases.
pub const DATA_DIRECTORY: &str = "data";

/// The file name, schema and connection settings of one database.
pub struct DatabaseSpec {
    /// The name of the file in [`DATA_DIRECTORY`].
    pub file_name: &'static str,
    /// SQL scripts, each of which increments the schema version. A released script must never change.
    pub migrations: &'static [&'static str],
    /// Whether a commit must survive a power failure. False on the hook path, which cannot wait for a disk sync.
    pub is_durable: bool,
    /// The maximum wait for another process's write lock.
    pub busy_timeout: Duration,
}

impl DatabaseSpec {
    /// Returns the path of the database file in `state_directory`.
    pub fn get_path(&self, state_directory: &StateDirectory) -> PathBuf {
        state_directory.get_root().join(DATA_DIRECTORY).join(self.file_name)
    }

    /// Opens or creates the database and migrates it to the latest schema. A corrupt file is quarantined, never
    /// deleted. Fails if the file has a newer schema, or is still locked after `busy_timeout`.
    pub fn open_connection(&self, state_directory: &StateDirectory) -> Result<Connection> {
        let file = self.get_path(state_directory);
        let describe_failure = || format!("cannot open {}", file.display());
        state_directory.create_private_directory(DATA_DIRECTORY).with_context(describe_failure)?;
        let mut result = self.open_with_retry(&file);
        if let Err(error) = &result
            && error.downcast_ref().is_some_and(is_corruption_error)
        {
            quarantine_database(&file).with_context(describe_failure)?;
            result = self.open_with_retry(&file);
        }
        result.with_context(describe_failure)
    }

    /// Opens `file`, retrying while it is busy. SQLite does not apply its busy timeout while another process switches a
    /// new file to WAL.
    fn open_with_retry(&self, file: &Path) -> Result<Connection> {
        let started = Instant::now();
        loop {
            match self.open_and_migrate(file) {
                Err(error) if is_busy_error(&error) && started.elapsed() < self.busy_timeout => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => return result,
            }
        }
    }

    fn open_and_migrate(&self, file: &Path) -> Result<Connection> {
        let mut connection = Connection::open(file)?;
        connection.busy_timeout(self.busy_timeout)?;
        // Without this, a cached statement with a range condition is recompiled for each bound value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.pragma_update(None, "synchronous", if self.is_durable { "FULL" } else { "OFF" })?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        if self.read_schema_version(&connection)? < self.migrations.len() {
            // Read the version again under the write lock, because another process may have migrated the file.
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for migration in &self.migrations[self.read_schema_version(&transaction)?..] {
                transaction.execute_batch(migration)?;
            }
            transaction.pragma_update(None, "user_version", self.migrations.len() as u32)?;
            transaction.commit()?;
        }
        Ok(connection)
    }

    fn read_schema_version(&self, connection: &Connection) -> Result<usize> {
        let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
        if version > self.migrations.len() {
            let latest_version = self.migrations.len();
            let error =
                anyhow!("a newer Pathrule wrote it (schema version {version}; this build supports {latest_version})");
            return Err(error).with_hint("upgrade Pathrule");
        }
        Ok(version)
    }
}

/// Returns whether `error` means that the file is corrupt or is not a database.
pub fn is_corruption_error(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn is_busy_error(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) == Some(ErrorCode::DatabaseBusy)
}

/// Renames the corrupt database `file` to `NAME.damaged-TIME`, with its WAL and shared-memory files, so that a new
/// database can be created.
pub fn quarantine_database(file: &Path) -> Result<()> {
    let quarantine_suffix = format!(".damaged-{}", get_unix_time_ms());
    let append_suffixes = |suffixes: &[&str]| PathBuf::from(format!("{}{}", file.display(), suffixes.concat()));
    for sidecar_suffix in ["-wal", "-shm"] {
        _ = std::fs::rename(append_suffixes(&[sidecar_suffix]), append_suffixes(&[&quarantine_suffix, sidecar_suffix]));
    }
    Ok(std::fs::rename(file, append_suffixes(&[&quarantine_suffix]))?)
}
