//! Totals of the context that hooks have sent in a workspace.

use std::collections::BTreeMap;

use jiff::civil::Date;
use parking_lot::MutexGuard;
use pathrule_engine::snapshot::context_size::ContextSize;

/// The number of days for which usage records are retained.
pub const RETENTION_DAYS: u32 = 30;

/// The totals of one workspace's responses since `window_start`.
#[derive(Debug, Default)]
pub struct Usage {
    /// The number of context windows: sessions and their subagents.
    pub agent_count: usize,
    /// The number of responses that carried context.
    pub response_count: usize,
    /// The characters of context in those responses.
    pub character_count: usize,
    /// The number of deliveries of each item, by id.
    pub delivery_counts: BTreeMap<String, usize>,
    /// The totals by local date.
    pub daily_usage: BTreeMap<Date, DailyUsage>,
    /// The keys of the counted agents.
    pub agent_keys: foldhash::HashSet<String>,
    /// The start of the counted period, in Unix seconds.
    pub window_start: i64,
    /// The id of the last counted record.
    pub last_row_id: i64,
}

/// The totals of one day.
#[derive(Clone, Copy, Debug, Default)]
pub struct DailyUsage {
    /// The number of agents that received their first context on this day.
    pub agent_count: usize,
    /// The characters of context sent on this day.
    pub character_count: usize,
}

impl Usage {
    /// Returns the characters that one agent would receive if it loaded every item.
    pub fn count_full_context_characters(&self, size: &ContextSize) -> usize {
        // Clients load many external rule files themselves, so only those that hooks delivered count.
        let delivered = size.external_chars.iter().filter(|(id, _)| self.delivery_counts.contains_key(id));
        size.native_chars + delivered.map(|(_, character_count)| character_count).sum::<usize>()
    }
}

/// Provides the usage of one workspace.
pub trait UsageSource: Send + Sync {
    /// Returns the usage within the retention period, or `None` if the records cannot be read.
    fn read_usage(&self) -> Option<MutexGuard<'_, Usage>>;
}
