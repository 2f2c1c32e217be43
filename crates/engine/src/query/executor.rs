//! The interface through which every front end executes queries.

use anyhow::Result;
use parking_lot::RwLockReadGuard;

use super::definition::Query;
use crate::snapshot::Snapshot;

/// Executes queries on one workspace, in this process or in another.
pub trait QueryExecutor: Send + Sync {
    /// Executes the query whose [`Query::NAME`] is `name` with the arguments in `json`, and returns its output as JSON.
    /// Loads the workspace if necessary. Callers use the typed `execute_query` instead.
    fn execute_json_query(&self, name: &str, json: &str) -> Result<Vec<u8>>;

    /// Executes a query like [`Self::execute_json_query`]. Returns `None` on failure, or if the workspace would have to
    /// be loaded for this query alone.
    fn execute_json_query_if_cached(&self, name: &str, json: &str) -> Option<Vec<u8>> {
        self.execute_json_query(name, json).ok()
    }

    /// Returns the snapshot if this executor owns one without a checkout. Such a snapshot has no external rules to
    /// refresh and no baselines to resolve, so `execute_query` uses it directly and skips JSON serialization.
    fn get_remote_snapshot(&self) -> Option<RwLockReadGuard<'_, Snapshot>> {
        None
    }
}

impl dyn QueryExecutor + '_ {
    /// Executes `query` on the current state of the workspace.
    pub fn execute_query<Q: Query>(&self, query: Q) -> Result<Q::Output> {
        if let Some(snapshot) = self.get_remote_snapshot() {
            return Ok(query.execute_query(&snapshot));
        }
        Ok(serde_json::from_slice(&self.execute_json_query(Q::NAME, &serde_json::to_string(&query)?)?)?)
    }

    /// Executes `query`. Returns `None` on failure, or if the workspace would have to be loaded for this query alone.
    pub fn execute_query_if_cached<Q: Query>(&self, query: Q) -> Option<Q::Output> {
        let json = serde_json::to_string(&query).ok()?;
        serde_json::from_slice(&self.execute_json_query_if_cached(Q::NAME, &json)?).ok()
    }
}
