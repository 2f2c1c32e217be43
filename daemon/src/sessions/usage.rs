//! Usage records in `sessions.db`: the ids and sizes of delivered items. No prompt is stored.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use parking_lot::{Mutex, MutexGuard};
use pathrule_engine::delivery::RenderedContext;
use pathrule_service::usage::{RETENTION_DAYS, Usage, UsageSource};
use pathrule_shared::StateDirectory;
use pathrule_shared::time::get_unix_time_seconds;
use rusqlite::params;

use super::database::SessionDatabase;

/// A running total is recomputed after this interval, so that expired responses leave it.
const RECOUNT_INTERVAL_SECONDS: i64 = 60 * 60;

/// The stored summary of one response.
pub(crate) struct UsageRecord {
    character_count: usize,
    /// One id on each line.
    item_ids: String,
}

impl UsageRecord {
    pub fn from_context(context: &RenderedContext) -> Self {
        let item_ids = context.delivered.iter().flat_map(|selected| [selected.item.id.as_str(), "\n"]).collect();
        Self { character_count: context.text.chars().count(), item_ids }
    }
}

fn get_window_start(days: u32) -> i64 {
    get_unix_time_seconds() - i64::from(days) * 24 * 60 * 60
}

/// A running total of one workspace's usage. Each read loads only the new records.
pub struct UsageMeter {
    root: PathBuf,
    session_database: SessionDatabase,
    usage: Mutex<Usage>,
}

impl UsageMeter {
    /// Creates a meter for the workspace at `root`.
    pub fn new(state_directory: StateDirectory, root: &Path) -> Self {
        Self {
            root: root.into(),
            session_database: SessionDatabase::new(Some(state_directory)),
            usage: Mutex::default(),
        }
    }
}

impl SessionDatabase {
    pub(crate) fn record_usage(&self, root: &Path, agent: &str, record: &UsageRecord) {
        if record.character_count > 0 {
            let values = params![
                root.to_string_lossy(),
                agent,
                get_unix_time_seconds(),
                record.character_count as i64,
                record.item_ids
            ];
            self.with_connection(|connection| {
                connection.prepare_cached("INSERT INTO sent VALUES (NULL, ?, ?, ?, ?, ?)")?.execute(values)
            });
        }
    }

    /// Returns the usage of the workspace at `root` in the last `days`, or `None` if the database cannot be read.
    pub fn load_usage(&self, root: &Path, days: u32) -> Option<Usage> {
        let mut usage = Usage { window_start: get_window_start(days), ..Usage::default() };
        self.accumulate_usage(root, &mut usage).map(|()| usage)
    }

    fn accumulate_usage(&self, root: &Path, usage: &mut Usage) -> Option<()> {
        let zone = TimeZone::system();
        self.with_connection(|connection| {
            let select =
                "SELECT id, agent, at, chars, items FROM sent WHERE id > ? AND root = ? AND at >= ? ORDER BY id";
            let mut select = connection.prepare_cached(select)?;
            let mut rows = select.query(params![usage.last_row_id, root.to_string_lossy(), usage.window_start])?;
            while let Some(row) = rows.next()? {
                let sent_at = Timestamp::from_second(row.get(2)?).unwrap_or_default();
                let character_count = row.get::<_, u32>(3)? as usize;
                let day = usage.daily_usage.entry(zone.to_datetime(sent_at).date()).or_default();
                day.agent_count += usize::from(usage.agent_keys.insert(row.get(1)?));
                day.character_count += character_count;
                usage.agent_count = usage.agent_keys.len();
                usage.response_count += 1;
                usage.character_count += character_count;
                for id in row.get::<_, String>(4)?.lines() {
                    *usage.delivery_counts.entry(id.into()).or_default() += 1;
                }
                usage.last_row_id = row.get(0)?;
            }
            Ok(())
        })
    }
}

impl UsageSource for UsageMeter {
    fn read_usage(&self) -> Option<MutexGuard<'_, Usage>> {
        let (mut usage, window_start) = (self.usage.lock(), get_window_start(RETENTION_DAYS));
        if window_start - usage.window_start > RECOUNT_INTERVAL_SECONDS {
            *usage = Usage { window_start, ..Usage::default() };
        }
        self.session_database.accumulate_usage(&self.root, &mut usage).map(|()| usage)
    }
}
