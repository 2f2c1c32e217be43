//! Each agent's in-memory state. Its delivery log caches rows of `sessions.db`, which other processes also append to.

pub mod deduplication;
mod failures;
mod terminals;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;
use pathrule_engine::delivery_log::{DeliveryKey, DeliveryLevel, DeliveryLog};
use pathrule_shared::WorkspacePath;
use pathrule_shared::event::AgentId;

use self::deduplication::EventDeduplicator;
use self::failures::CommandFailureTracker;
use self::terminals::TerminalTracker;
use crate::sessions::{DeliveryCursor, SessionDatabase};

const MAX_AGENTS: u64 = 256;
const MAX_RECENT_PATHS: usize = 6;
const AGENT_IDLE_TTL: Duration = Duration::from_secs(12 * 60 * 60);

/// The states of the most recently active agents.
pub struct AgentCache(Cache<AgentId, Arc<Mutex<AgentState>>>);

/// The state of one context window: a session's main agent, or a subagent.
#[derive(Default)]
pub struct AgentState {
    /// The value of the `agent` column. `None` if the payload has no session id, in which case nothing is stored.
    key: Option<String>,
    cursor: DeliveryCursor,
    pub delivery_log: DeliveryLog,
    /// A warning for the next response that can carry context.
    pub pending_warning: Option<String>,
    pub deduplicator: EventDeduplicator,
    /// The most recently accessed paths, oldest first. Not stored.
    recent_paths: Vec<PathBuf>,
    pub command_failures: CommandFailureTracker,
    pub terminals: TerminalTracker,
}

impl Default for AgentCache {
    fn default() -> Self {
        let builder = Cache::builder().max_capacity(MAX_AGENTS).time_to_idle(AGENT_IDLE_TTL);
        Self(builder.eviction_policy(EvictionPolicy::lru()).build())
    }
}

impl AgentCache {
    /// Returns the state of the agent `id`, or a new, unshared state for `None`. The mutex serializes parallel calls.
    pub fn get_agent(&self, id: Option<&AgentId>) -> Arc<Mutex<AgentState>> {
        let Some(id) = id else { return Arc::default() };
        self.0.get_with_by_ref(id, || {
            let key = format!("{}\n{}", id.session, id.subagent.as_deref().unwrap_or_default());
            Arc::new(Mutex::new(AgentState { key: Some(key), ..AgentState::default() }))
        })
    }
}

impl AgentState {
    pub fn get_key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Tests whether deliveries can be stored, by appending an empty row.
    pub fn can_persist_deliveries(&self, database: &SessionDatabase) -> bool {
        self.get_key().is_some_and(|key| database.append_deliveries(key, Some(&[])))
    }

    /// Applies the rows that any process has appended for this agent since the last call.
    pub fn load_new_deliveries(&mut self, database: &SessionDatabase) {
        let Some(key) = &self.key else { return };
        for row in database.load_new_deliveries(key, &mut self.cursor) {
            match row {
                Some(encoded_entries) => self.delivery_log.record_encoded(&encoded_entries),
                None => self.delivery_log = DeliveryLog::default(),
            }
        }
    }

    /// Adds `deliveries` to the log in memory and in `database`. The next load replays them in row order.
    pub fn record_deliveries(&mut self, deliveries: &[(DeliveryKey, DeliveryLevel)], database: &SessionDatabase) {
        let Some(key) = &self.key else { return };
        if deliveries.is_empty() {
            return;
        }
        for &(delivery_key, level) in deliveries {
            self.delivery_log.record_delivery(delivery_key, level);
        }
        database.append_deliveries(key, Some(&DeliveryLog::encode_deliveries(deliveries)));
    }

    /// Empties the delivery log after the agent's context was cleared, so that every item can be delivered again.
    pub fn clear_deliveries(&mut self, database: &SessionDatabase) {
        self.delivery_log = DeliveryLog::default();
        if let Some(key) = &self.key {
            database.append_deliveries(key, None);
        }
    }

    pub fn record_accessed_paths<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        for path in paths.take(MAX_RECENT_PATHS) {
            self.recent_paths.retain(|recent_path| recent_path != path);
            self.recent_paths.push(path.into());
        }
        self.recent_paths.drain(..self.recent_paths.len().saturating_sub(MAX_RECENT_PATHS));
    }

    /// Returns the recently accessed paths that are inside the workspace at `root`.
    pub fn get_recent_paths(&self, root: &Path) -> Vec<WorkspacePath> {
        self.recent_paths.iter().filter_map(|path| WorkspacePath::from_absolute_path(root, path)).collect()
    }
}

#[cfg(test)]
mod tests {
    use pathrule_shared::item::ContentHash;

    use super::*;
    use crate::test_support::Scratch;

    fn create_agent() -> AgentState {
        AgentState { key: Some("session\n".into()), ..AgentState::default() }
    }

    fn create_delivery(id: &str) -> (DeliveryKey, DeliveryLevel) {
        (DeliveryKey::new(Path::new("/root"), id, ContentHash(1)), DeliveryLevel::Delivered)
    }

    fn is_delivered(agent: &mut AgentState, id: &str, database: &SessionDatabase) -> bool {
        agent.load_new_deliveries(database);
        let (key, level) = create_delivery(id);
        agent.delivery_log.contains_delivery(key, level)
    }

    #[test]
    fn loads_deliveries_and_clears_of_another_process() {
        let scratch = Scratch::new();
        let database = SessionDatabase::new(Some(scratch.state_directory.clone()));
        let (mut agent, mut other_process) = (create_agent(), create_agent());
        other_process.record_deliveries(&[create_delivery("a")], &database);
        assert!(is_delivered(&mut agent, "a", &database));
        other_process.clear_deliveries(&database);
        assert!(!is_delivered(&mut agent, "a", &database));
    }

    #[test]
    fn loads_new_rows_after_corrupt_database_is_replaced() {
        let scratch = Scratch::new();
        let database = SessionDatabase::new(Some(scratch.state_directory.clone()));
        let mut agent = create_agent();
        for id in ["a", "b", "c"] {
            agent.record_deliveries(&[create_delivery(id)], &database);
        }
        agent.load_new_deliveries(&database);

        let corruption = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
        database.with_connection::<()>(|_| Err(rusqlite::Error::SqliteFailure(corruption, None)));
        create_agent().record_deliveries(&[create_delivery("d")], &database);

        assert!(is_delivered(&mut agent, "d", &database) && is_delivered(&mut agent, "a", &database));
    }
}
