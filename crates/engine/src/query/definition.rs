//! The [`Query`] trait, and the types that its implementations share.

use std::sync::Arc;

use pathrule_shared::{Item, WorkspacePath};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::snapshot::Snapshot;

/// A serializable read request against a snapshot. [`super::dispatch_query`] must list every implementation.
pub trait Query: Serialize + DeserializeOwned {
    /// The unique name that identifies the query on the socket.
    const NAME: &str;

    /// The result of the query.
    type Output: Serialize + DeserializeOwned;

    /// Executes the query against `snapshot`, without refreshing it or resolving baselines. Callers outside this crate
    /// use a [`QueryExecutor`](super::QueryExecutor), which does both.
    fn execute_query(self, snapshot: &Snapshot) -> Self::Output;

    /// Returns the directories to refresh before execution. The default is the whole workspace.
    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::Subtree(WorkspacePath::new_root())
    }

    /// Returns the directories to refresh that only the output reveals. If they changed, the query is executed again.
    fn get_followup_scope(_output: &Self::Output) -> RefreshScope {
        RefreshScope::NONE
    }

    /// Returns the items whose staleness the query reports. Their baselines are resolved before execution, because
    /// git must not run while the snapshot is locked.
    fn list_baseline_items<'a>(&self, _snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        Vec::new()
    }
}

/// The directories whose external rules a query needs refreshed. They are not watched, so each costs a `stat`.
pub enum RefreshScope {
    /// These paths and their ancestors.
    Ancestors(Vec<WorkspacePath>),
    /// These paths and their ancestors now, and the rest of the workspace in the background, as for a prompt hook.
    AncestorsThenAll(Vec<WorkspacePath>),
    /// This directory, its ancestors and its descendants.
    Subtree(WorkspacePath),
}

impl RefreshScope {
    /// No directory.
    pub const NONE: Self = Self::Ancestors(Vec::new());

    /// Returns the directory of `item` if it is external. If the lookup found no item, returns the whole workspace,
    /// because the id may belong to a new file in any directory.
    pub(super) fn from_lookup_result(item: Option<&Item>) -> Self {
        let Some(item) = item else { return Self::Subtree(WorkspacePath::new_root()) };
        match &item.external_source {
            Some(source) => Self::Ancestors(vec![source.directory.clone()]),
            None => Self::NONE,
        }
    }
}

/// One page of a list.
#[derive(Serialize, Deserialize)]
pub struct Paged<T> {
    /// The entries on this page.
    pub entries: Vec<T>,
    /// The number of entries on all pages.
    pub total: usize,
}
