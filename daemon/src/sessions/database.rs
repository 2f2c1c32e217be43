//! The connection to `sessions.db`, its schema and its retention limits, with the delivery and invocation tables.
//!
//! It is written on every delivery, so it is not synced to disk. Losing it causes items to be delivered again.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use parking_lot::Mutex;
use pathrule_service::usage::RETENTION_DAYS;
use pathrule_shared::StateDirectory;
use pathrule_shared::event::Client;
use pathrule_shared::time::get_unix_time_seconds;
use pathrule_workspace::database::{self, DatabaseSpec};
use rusqlite::{Connection, params};

const DATABASE: DatabaseSpec = DatabaseSpec {
    file_name: "sessions.db",
    migrations: &["
        -- A row adds entries to an agent's delivery log. NULL in `marks` clears the log.
        CREATE TABLE told (id INTEGER PRIMARY KEY, agent TEXT NOT NULL, marks BLOB, at INTEGER NOT NULL);
        CREATE INDEX told_by_agent ON told (agent);
        -- Each reply with context. `items` has an id on each line.
        CREATE TABLE sent (id INTEGER PRIMARY KEY, root TEXT NOT NULL, agent TEXT NOT NULL, at INTEGER NOT NULL,
            chars INTEGER NOT NULL, items TEXT NOT NULL);
        CREATE TABLE fired (root TEXT NOT NULL, client TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (root, client))
            WITHOUT ROWID;
        -- The events of each agent's current turn, as JSON.
        CREATE TABLE turn (id INTEGER PRIMARY KEY, agent TEXT NOT NULL, root TEXT NOT NULL, row TEXT NOT NULL, at INTEGER NOT NULL);
        CREATE INDEX turn_by_agent ON turn (agent);
    ", "
        -- Each tool call that is running, or whose changes are not yet observed. Times are microseconds.
        CREATE TABLE call_window (root TEXT NOT NULL, agent TEXT NOT NULL, call TEXT NOT NULL, started_at INTEGER NOT NULL,
            ended_at INTEGER, details TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (agent, call, root, started_at))
            WITHOUT ROWID;
        CREATE INDEX call_window_by_root ON call_window (root, ended_at);
        CREATE TABLE baseline (root TEXT PRIMARY KEY, revision INTEGER NOT NULL, details TEXT NOT NULL, at INTEGER NOT NULL);
        -- The enforced rules at the start of a call, as JSON.
        CREATE TABLE rule_set (hash INTEGER PRIMARY KEY, at INTEGER NOT NULL, items TEXT NOT NULL);
        -- Version 1 stored the start of each call as a turn row. Only an agent's last row can be a running call.
        INSERT OR IGNORE INTO call_window
            SELECT root, agent, row ->> '$.Began.call', row ->> '$.Began.at', NULL,
                json_object('agent', agent, 'call_id', row ->> '$.Began.call', 'started_at', row ->> '$.Began.at',
                    'approved_rule_ids', json(row -> '$.Began.approved'), 'has_unknown_writes', json('true')), at
            FROM turn WHERE row LIKE '{_Began_:%' AND id IN (SELECT max(id) FROM turn GROUP BY agent, root);
        DELETE FROM turn WHERE row LIKE '{_Began_:%';
    "],
    is_durable: false,
    busy_timeout: Duration::from_millis(100),
};
const RETENTION_SECONDS: i64 = RETENTION_DAYS as i64 * 24 * 60 * 60;
/// A call that has not ended after this long belongs to a session that was killed.
const WINDOW_TTL_SECONDS: i64 = 6 * 60 * 60;
const MAX_RETAINED_ROWS: i64 = 50_000;
const MAX_CACHED_PAGES: i32 = 64;
const INVOCATION_RECORD_INTERVAL: Duration = Duration::from_secs(30);
const REOPEN_INTERVAL: Duration = Duration::from_secs(5);

/// A lazily opened connection to `sessions.db`. A database failure is logged, and never fails a hook.
pub struct SessionDatabase {
    state_directory: Option<StateDirectory>,
    connection_state: Mutex<ConnectionState>,
    /// Counts the opened connections. A new connection may be to a new file, whose row ids start again.
    generation: AtomicU64,
    recorded_invocations: Mutex<HashMap<(PathBuf, Client), Instant>>,
}

enum ConnectionState {
    Closed { retry_at: Instant },
    Open(Connection),
}

/// The most recent invocation of one client's hook in a workspace.
#[derive(Debug)]
pub struct LastHookInvocation {
    /// The client that ran the hook.
    pub client: Client,
    /// The time of the invocation, accurate to 30 seconds.
    pub invoked_at: SystemTime,
}

/// The last delivery row that an agent has loaded.
#[derive(Default)]
pub(crate) struct DeliveryCursor {
    generation: u64,
    row_id: i64,
}

fn open_connection(state_directory: &StateDirectory) -> anyhow::Result<Connection> {
    let connection = DATABASE.open_connection(state_directory)?;
    // Rows are read soon after the write or never, and the default cache would be a tenth of the supervisor's memory.
    connection.pragma_update(None, "cache_size", MAX_CACHED_PAGES)?;
    Ok(connection)
}

impl SessionDatabase {
    /// Creates the handle without opening the database. Without a `state_directory`, every operation is a no-op.
    pub fn new(state_directory: Option<StateDirectory>) -> Self {
        Self {
            state_directory,
            connection_state: Mutex::new(ConnectionState::Closed { retry_at: Instant::now() }),
            generation: AtomicU64::new(0),
            recorded_invocations: Mutex::default(),
        }
    }

    /// Calls `operation` with the connection. Returns `None` on any failure, and quarantines a corrupt database.
    pub(crate) fn with_connection<T>(&self, operation: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        let state_directory = self.state_directory.as_ref()?;
        let mut state = self.connection_state.lock();
        if matches!(*state, ConnectionState::Closed { retry_at } if retry_at <= Instant::now()) {
            self.generation.fetch_add(1, Ordering::Relaxed);
            *state = match open_connection(state_directory) {
                Ok(connection) => ConnectionState::Open(connection),
                Err(error) => {
                    tracing::warn!("{error:#}");
                    ConnectionState::Closed { retry_at: Instant::now() + REOPEN_INTERVAL }
                }
            };
        }
        let ConnectionState::Open(connection) = &*state else { return None };
        let error = match operation(connection) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        tracing::warn!("cannot use {}: {error}", DATABASE.file_name);
        if database::is_corruption_error(&error) {
            *state = ConnectionState::Closed { retry_at: Instant::now() };
            _ = database::quarantine_database(&DATABASE.get_path(state_directory));
        }
        None
    }

    /// Returns the encoded entries of each row of `agent` after `cursor`, and advances it. `None` clears the log.
    pub(crate) fn load_new_deliveries(&self, agent: &str, cursor: &mut DeliveryCursor) -> Vec<Option<Vec<u8>>> {
        let mut deliveries = Vec::new();
        self.with_connection(|connection| {
            let generation = self.generation.load(Ordering::Relaxed);
            if cursor.generation != generation {
                *cursor = DeliveryCursor { generation, row_id: 0 };
            }
            let mut select =
                connection.prepare_cached("SELECT id, marks FROM told WHERE agent = ? AND id > ? ORDER BY id")?;
            let mut rows = select.query(params![agent, cursor.row_id])?;
            while let Some(row) = rows.next()? {
                deliveries.push(row.get(1)?);
                cursor.row_id = row.get(0)?;
            }
            Ok(())
        });
        deliveries
    }

    /// Appends a row to the delivery log of `agent`; `None` clears the log. Returns whether the row was stored.
    pub(crate) fn append_deliveries(&self, agent: &str, encoded_entries: Option<&[u8]>) -> bool {
        let insert = "INSERT INTO told (agent, marks, at) VALUES (?, ?, ?)";
        self.with_connection(|connection| {
            connection.prepare_cached(insert)?.execute(params![agent, encoded_entries, get_unix_time_seconds()])
        })
        .is_some()
    }

    /// Records that the hook of `client` ran in `root`, at most once per [`INVOCATION_RECORD_INTERVAL`].
    pub(crate) fn record_hook_invocation(&self, root: &Path, client: Client) {
        let mut invocations = self.recorded_invocations.lock();
        let key = (root.to_owned(), client);
        if invocations.get(&key).is_none_or(|recorded_at| recorded_at.elapsed() > INVOCATION_RECORD_INTERVAL) {
            invocations.insert(key, Instant::now());
            let values = params![root.to_string_lossy(), client.as_str(), get_unix_time_seconds()];
            self.with_connection(|connection| connection.execute("REPLACE INTO fired VALUES (?, ?, ?)", values));
        }
    }

    /// Returns the last invocation of each client whose hook has run in the workspace at `root`.
    pub fn get_last_invocations(&self, root: &Path) -> Vec<LastHookInvocation> {
        let rows: Option<Vec<(String, u32)>> = self.with_connection(|connection| {
            let mut select = connection.prepare("SELECT client, at FROM fired WHERE root = ?")?;
            select.query_map([root.to_string_lossy()], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
        });
        let parse_row = |(client, seconds): (String, u32)| {
            let invoked_at = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into());
            Some(LastHookInvocation { client: client.parse().ok()?, invoked_at })
        };
        rows.into_iter().flatten().filter_map(parse_row).collect()
    }

    /// Deletes the rows that exceed the retention period or the row limit.
    pub(crate) fn prune_expired_rows(&self) {
        self.recorded_invocations.lock().clear();
        let cutoff = get_unix_time_seconds() - RETENTION_SECONDS;
        self.with_connection(|connection| {
            // The newest row is retained, so that row ids never start again.
            let sql = "DELETE FROM told WHERE id < (SELECT max(id) FROM told) - CASE WHEN at < ? THEN 0 ELSE ? END";
            connection.execute(sql, [cutoff, MAX_RETAINED_ROWS])?;
            let sql = "DELETE FROM turn WHERE at < ? OR id < (SELECT max(id) FROM turn) - ?";
            connection.execute(sql, [cutoff, MAX_RETAINED_ROWS])?;
            let sql = "DELETE FROM sent WHERE at < ? OR id < (SELECT max(id) FROM sent) - ?";
            connection.execute(sql, [cutoff, 2 * MAX_RETAINED_ROWS])?;
            connection
                .execute("DELETE FROM call_window WHERE at < ?", [get_unix_time_seconds() - WINDOW_TTL_SECONDS])?;
            connection.execute("DELETE FROM baseline WHERE at < ?", [cutoff])?;
            let sql = "DELETE FROM rule_set WHERE at < ? AND NOT EXISTS (SELECT 1 FROM call_window)";
            connection.execute(sql, [get_unix_time_seconds() - WINDOW_TTL_SECONDS])?;
            connection.execute("DELETE FROM fired WHERE at < ?", [get_unix_time_seconds() - 12 * RETENTION_SECONDS])
        });
    }
}
