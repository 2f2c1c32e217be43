//! Executes a query that is given as a name and JSON, and refreshes the snapshot as far as that query requires.

use std::ops::Deref;

use anyhow::{Result, bail};

use super::definition::{Query, RefreshScope};
use super::{context, explain, list, lookup, maintenance, outline, tool_context, tree};
use crate::snapshot::Snapshot;

/// The number of times that one query resolves baselines. A further round is needed if items change while git runs.
const MAX_BASELINE_ROUNDS: usize = 3;

/// Gives access to a snapshot, and refreshes its external rules on request.
pub trait SnapshotProvider {
    /// Returns a guard for the snapshot. It must be dropped before [`Self::refresh_snapshot`] is called.
    fn get_snapshot(&self) -> Box<dyn Deref<Target = Snapshot> + '_>;

    /// Refreshes the external rules in `scope`. Returns whether the snapshot has changed since the previous call.
    fn refresh_snapshot(&self, scope: RefreshScope) -> bool;
}

impl SnapshotProvider for Snapshot {
    fn get_snapshot(&self) -> Box<dyn Deref<Target = Snapshot> + '_> {
        Box::new(self)
    }

    fn refresh_snapshot(&self, _: RefreshScope) -> bool {
        false
    }
}

fn execute_with_refresh<Q: Query>(json: &str, provider: &dyn SnapshotProvider) -> Result<Vec<u8>> {
    let query: Q = serde_json::from_str(json)?;
    provider.refresh_snapshot(query.get_refresh_scope());
    let mut output = execute_with_baselines(query, provider);
    if provider.refresh_snapshot(Q::get_followup_scope(&output)) {
        output = execute_with_baselines(serde_json::from_str::<Q>(json)?, provider);
    }
    Ok(serde_json::to_vec(&output)?)
}

/// Executes `query` after resolving the baselines that it needs. The snapshot is unlocked while git runs.
fn execute_with_baselines<Q: Query>(query: Q, provider: &dyn SnapshotProvider) -> Q::Output {
    // A baseline remains unresolved if git fails, and is not attempted twice for one query.
    let mut attempted_versions = foldhash::HashSet::default();
    for _ in 0..MAX_BASELINE_ROUNDS {
        let snapshot = provider.get_snapshot();
        let Some(tracker) = snapshot.get_staleness_tracker().cloned() else { return query.execute_query(&snapshot) };
        let mut items = query.list_baseline_items(&snapshot);
        items.retain(|item| !attempted_versions.contains(&item.version) && !tracker.is_baseline_resolved(item));
        if items.is_empty() {
            return query.execute_query(&snapshot);
        }
        let items: Vec<_> = items.into_iter().cloned().collect();
        drop(snapshot);
        attempted_versions.extend(items.iter().map(|item| item.version));
        tracker.resolve_git_baselines(&items);
    }
    query.execute_query(&provider.get_snapshot())
}

/// Executes the query that is serialized in `json`, and returns its output as JSON.
///
/// `name` is the value of [`Query::NAME`]. Fails if `name` is unknown or `json` is invalid for that query.
pub fn dispatch_query(name: &str, json: &str, provider: &dyn SnapshotProvider) -> Result<Vec<u8>> {
    macro_rules! dispatch_by_name {
        ($($query:ty,)+) => {{
            // Two queries with the same name fail to compile.
            #[deny(unreachable_patterns)]
            match name {
                $(<$query>::NAME => execute_with_refresh::<$query>(json, provider),)+
                _ => bail!("unknown query {name}"),
            }
        }};
    }
    dispatch_by_name! {
        context::ContextQuery,
        explain::ExplainQuery,
        list::DiagnosticsQuery,
        list::ItemsForPathQuery,
        list::ListItemsQuery,
        lookup::FindByTitleQuery,
        lookup::IdExistsQuery,
        lookup::ItemCountQuery,
        lookup::LookupQuery,
        lookup::SearchItemsQuery,
        maintenance::ContextSizeQuery,
        maintenance::IsStaleQuery,
        maintenance::NearDuplicatesQuery,
        maintenance::StaleItemsQuery,
        maintenance::VerifyQuery,
        outline::OutlineQuery,
        tool_context::ToolContextQuery,
        tree::ListAtPathQuery,
        tree::LocateNodeQuery,
        tree::TreeQuery,
    }
}
