//! The tables of the end-of-turn check: turn records, call windows, baselines and the rule sets that windows refer to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathrule_policy::rules::Rules;
use pathrule_policy::turn::{Baseline, CallWindow, Observation, TurnEvent};
use pathrule_shared::Item;
use pathrule_shared::item::ContentHash;
use pathrule_shared::time::get_unix_time_seconds;
use rusqlite::{Connection, OptionalExtension, Params, Transaction, TransactionBehavior, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::SessionDatabase;

/// Bounds the work of one observation if a client never reports the end of its calls.
const MAX_LOADED_WINDOWS: i64 = 2000;

/// One row of the `turn` table. The serialized names are a stored format.
#[derive(Serialize, Deserialize)]
pub enum TurnRecord {
    #[serde(rename = "Note")]
    Event(TurnEvent),
    /// The stop event was blocked with the findings of the earlier rows.
    #[serde(rename = "SentBack")]
    StopBlocked,
}

fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// Runs a query for a root and a JSON value, and skips the rows that do not parse.
fn query_json_rows<T: DeserializeOwned>(
    connection: &Connection,
    sql: &str,
    values: impl Params,
) -> rusqlite::Result<Vec<(PathBuf, T)>> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(values)?;
    let mut parsed = Vec::new();
    while let Some(row) = rows.next()? {
        if let Ok(value) = serde_json::from_str(row.get_ref(1)?.as_str()?) {
            parsed.push((row.get::<_, String>(0)?.into(), value));
        }
    }
    Ok(parsed)
}

fn insert_turn_record(
    connection: &Connection,
    agent: &str,
    root: &Path,
    record: &TurnRecord,
) -> rusqlite::Result<usize> {
    let values = params![agent, root.to_string_lossy(), to_json(record)?, get_unix_time_seconds()];
    connection.prepare_cached("INSERT INTO turn (agent, root, row, at) VALUES (?, ?, ?, ?)")?.execute(values)
}

fn delete_windows_ended_by(connection: &Connection, root: &Path, time: u64) -> rusqlite::Result<usize> {
    let sql = "DELETE FROM call_window WHERE root = ? AND ended_at <= ?";
    connection.prepare_cached(sql)?.execute(params![root.to_string_lossy(), time as i64])
}

impl SessionDatabase {
    pub(crate) fn append_turn_record(&self, agent: &str, root: &Path, record: &TurnRecord) {
        self.with_connection(|connection| insert_turn_record(connection, agent, root, record));
    }

    /// Returns the records of `agent`, oldest first, each with its workspace root.
    pub(crate) fn load_turn_records(&self, agent: &str) -> Vec<(PathBuf, TurnRecord)> {
        let sql = "SELECT root, row FROM turn WHERE agent = ? ORDER BY id";
        self.with_connection(|connection| query_json_rows(connection, sql, [agent])).unwrap_or_default()
    }

    /// Returns the events of every agent in `root`, oldest first.
    pub(crate) fn load_workspace_events(&self, root: &Path) -> Vec<TurnEvent> {
        let sql = "SELECT root, row FROM turn WHERE root = ? ORDER BY id";
        let rows = self.with_connection(|connection| query_json_rows(connection, sql, [root.to_string_lossy()]));
        let events = rows.into_iter().flatten().filter_map(|(_, record)| match record {
            TurnRecord::Event(event) => Some(event),
            TurnRecord::StopBlocked => None,
        });
        events.collect()
    }

    pub(crate) fn delete_turn_records(&self, agent: &str) {
        self.with_connection(|connection| {
            connection.prepare_cached("DELETE FROM turn WHERE agent = ?")?.execute([agent])
        });
    }

    /// Deletes the records that an earlier stop event of `agent` was blocked with.
    pub(crate) fn delete_reported_records(&self, agent: &str) {
        let sql =
            "DELETE FROM turn WHERE agent = ?1 AND id <= (SELECT max(id) FROM turn WHERE agent = ?1 AND row = ?2)";
        self.with_connection(|connection| {
            connection.prepare_cached(sql)?.execute([agent, &to_json(&TurnRecord::StopBlocked)?])
        });
    }

    /// Inserts `window`, or replaces the row of the same call.
    pub(crate) fn store_window(&self, root: &Path, window: &CallWindow) {
        self.with_connection(|connection| {
            let CallWindow { agent, call_id, started_at, ended_at, .. } = window;
            let (started_at, ended_at) = (*started_at as i64, ended_at.map(|time| time as i64));
            let values = params![
                root.to_string_lossy(),
                agent,
                call_id,
                started_at,
                ended_at,
                to_json(window)?,
                get_unix_time_seconds()
            ];
            connection.prepare_cached("REPLACE INTO call_window VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(values)
        });
    }

    /// Returns the newest open window of the call `call_id`, and deletes its older ones. Those belong to an equal call
    /// that the user rejected, or to a start event that both the supervisor and a fallback process handled.
    pub(crate) fn find_open_window(&self, root: &Path, agent: &str, call_id: &str) -> Option<CallWindow> {
        const CONDITION: &str = "agent = ?1 AND call = ?2 AND root = ?3 AND ended_at IS NULL";
        let root = root.to_string_lossy();
        self.with_connection(|connection| {
            let sql = format!("SELECT root, details FROM call_window WHERE {CONDITION} ORDER BY started_at");
            let mut rows: Vec<(_, CallWindow)> = query_json_rows(connection, &sql, params![agent, call_id, root])?;
            let Some((_, newest)) = rows.pop() else { return Ok(None) };
            if !rows.is_empty() {
                let sql = format!("DELETE FROM call_window WHERE {CONDITION} AND started_at < ?4");
                connection.execute(&sql, params![agent, call_id, root, newest.started_at as i64])?;
            }
            Ok(Some(newest))
        })?
    }

    /// Returns the windows of `agent` that are open or not yet observed, each with its workspace root.
    pub(crate) fn load_agent_windows(&self, agent: &str) -> Vec<(PathBuf, CallWindow)> {
        let sql = "SELECT root, details FROM call_window WHERE agent = ? ORDER BY started_at DESC LIMIT ?";
        let values = params![agent, MAX_LOADED_WINDOWS];
        self.with_connection(|connection| query_json_rows(connection, sql, values)).unwrap_or_default()
    }

    /// Returns every agent's windows in `root` that are open or not yet observed. `None` on a database error.
    pub(crate) fn load_workspace_windows(&self, root: &Path) -> Option<Vec<CallWindow>> {
        self.load_windows_started_by(root, u64::MAX)
    }

    /// Like [`Self::load_workspace_windows`], but omits the windows that started after `time`.
    pub(crate) fn load_windows_started_by(&self, root: &Path, time: u64) -> Option<Vec<CallWindow>> {
        let sql =
            "SELECT root, details FROM call_window WHERE root = ? AND started_at <= ? ORDER BY started_at DESC LIMIT ?";
        let values = params![root.to_string_lossy(), i64::try_from(time).unwrap_or(i64::MAX), MAX_LOADED_WINDOWS];
        let rows = self.with_connection(|connection| query_json_rows(connection, sql, values))?;
        Some(rows.into_iter().rev().map(|(_, window)| window).collect())
    }

    /// Returns whether an agent other than `agent` has a finished call in `root` that is not yet observed.
    pub(crate) fn has_unobserved_call_of_other_agent(&self, root: &Path, agent: &str) -> bool {
        let sql = "SELECT 1 FROM call_window WHERE root = ? AND agent != ? AND ended_at IS NOT NULL";
        let values = params![root.to_string_lossy(), agent];
        self.with_connection(|connection| connection.prepare_cached(sql)?.exists(values)).unwrap_or_default()
    }

    /// Deletes the windows of `agent` whose end was never reported.
    pub(crate) fn delete_open_windows(&self, agent: &str) {
        let sql = "DELETE FROM call_window WHERE agent = ? AND ended_at IS NULL";
        self.with_connection(|connection| connection.prepare_cached(sql)?.execute([agent]));
    }

    /// Deletes the windows in `root` that ended by `time`, after their changes are known to be observed.
    pub(crate) fn delete_observed_windows(&self, root: &Path, time: u64) {
        self.with_connection(|connection| delete_windows_ended_by(connection, root, time));
    }

    /// Returns the revision of the baseline of `root`, with the baseline itself unless that is `cached_revision`.
    pub(crate) fn load_baseline(&self, root: &Path, cached_revision: i64) -> Option<(i64, Option<Baseline>)> {
        let sql = "SELECT revision, iif(revision = ?, NULL, details) FROM baseline WHERE root = ?";
        let row: Option<(i64, Option<String>)> = self.with_connection(|connection| {
            let values = params![cached_revision, root.to_string_lossy()];
            connection.prepare_cached(sql)?.query_row(values, |row| Ok((row.get(0)?, row.get(1)?))).optional()
        })?;
        let Some((revision, json)) = row else { return Some((0, Some(Baseline::default()))) };
        Some((revision, json.map(|json| serde_json::from_str(&json).unwrap_or_default())))
    }

    /// Stores the events of `observation`, and deletes the windows that it covers. With a `revision`, also stores its
    /// baseline. Returns false, having stored nothing, if another process has replaced the baseline `old_revision`.
    pub(crate) fn store_observation(
        &self,
        root: &Path,
        observation: &Observation,
        old_revision: i64,
        revision: Option<i64>,
    ) -> Option<bool> {
        let baseline_json = revision.map(|_| to_json(&observation.baseline));
        self.with_connection(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let mut select = connection.prepare_cached("SELECT 1 FROM baseline WHERE root = ? AND revision != ?")?;
            if select.exists(params![root.to_string_lossy(), old_revision])? {
                return Ok(false);
            }
            for (agent, event) in &observation.events {
                insert_turn_record(connection, agent, root, &TurnRecord::Event(event.clone()))?;
            }
            if let Some(json) = baseline_json {
                let values = params![root.to_string_lossy(), revision, json?, get_unix_time_seconds()];
                connection.execute("REPLACE INTO baseline VALUES (?, ?, ?, ?)", values)?;
            }
            delete_windows_ended_by(connection, root, observation.started_at)?;
            transaction.commit().map(|()| true)
        })
    }

    /// Stores the enforced rules under their hash, unless they are stored already.
    pub(crate) fn store_rule_set(&self, rules: &Rules) {
        let hash = rules.get_enforced_hash().0 as i64;
        self.with_connection(|connection| {
            if !connection.prepare_cached("SELECT 1 FROM rule_set WHERE hash = ?")?.exists([hash])? {
                let json = to_json(&Vec::from_iter(rules.iter_enforced().map(|rule| &rule.item)))?;
                connection
                    .execute("REPLACE INTO rule_set VALUES (?, ?, ?)", params![hash, get_unix_time_seconds(), json])?;
            }
            Ok(())
        });
    }

    pub(crate) fn load_rule_set(&self, hash: ContentHash) -> Vec<Arc<Item>> {
        let sql = "SELECT '', items FROM rule_set WHERE hash = ?";
        let rows = self.with_connection(|connection| query_json_rows(connection, sql, [hash.0 as i64]));
        rows.and_then(|mut rows| rows.pop()).map(|(_, items)| items).unwrap_or_default()
    }
}
