//! The service interface that the CLI, the MCP tools, the console and the team server call.
//!
//! [`crate::write`] defines the semantics of every write. An implementation of [`WorkspaceService`] only provides
//! storage.

use pathrule_engine::query::{Query, QueryExecutor};

use crate::types::{
    Activity, ActivityFilter, Author, Change, Result, Revision, RevisionFilter, RevisionListing, StoredItem,
    WriteResult,
};

/// Reads and writes the items, revisions and activity log of one workspace.
///
/// Every method blocks, so an async caller must run it on a blocking thread.
pub trait WorkspaceService: QueryExecutor {
    /// Reads the item `id`, at a cost independent of the workspace size. Fails with `NotFound` if it does not exist.
    fn read_item(&self, id: &str) -> Result<StoredItem>;

    /// Runs [`crate::write::apply_change`] in one transaction.
    fn apply_change(&self, change: Change, author: &Author) -> Result<WriteResult>;

    /// Lists the revisions that match `filter`, newest first.
    fn list_revisions(&self, filter: &RevisionFilter) -> Result<Vec<Revision>>;

    /// Lists revisions like [`Self::list_revisions`], with a warning if some could not be retrieved. A front end that
    /// displays the trash or the review queue calls this, and reports the warning.
    fn list_revisions_with_warning(&self, filter: &RevisionFilter) -> Result<RevisionListing> {
        Ok(RevisionListing { revisions: self.list_revisions(filter)?, warning: None })
    }

    /// Appends `activity` to the activity log, and returns the number assigned to it.
    fn log_activity(&self, activity: &Activity) -> Result<i64>;

    /// Lists the activity entries that match `filter`, newest first.
    fn list_activity(&self, filter: &ActivityFilter) -> Result<Vec<Activity>>;
}

impl dyn WorkspaceService + '_ {
    /// Executes `query` through the service's [`QueryExecutor`], and converts a failure to a `ServiceError`.
    pub fn execute_query<Q: Query>(&self, query: Q) -> Result<Q::Output> {
        Ok((self as &dyn QueryExecutor).execute_query(query)?)
    }
}
