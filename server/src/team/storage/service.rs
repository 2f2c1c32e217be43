//! The [`WorkspaceService`] implementation for a workspace on the team server.

use std::sync::Arc;

use parking_lot::RwLockReadGuard;
use pathrule_engine::query::{self, LookupQuery, Query, QueryExecutor};
use pathrule_engine::snapshot::Snapshot;
use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{
    Activity, ActivityFilter, Author, Change, ErrorCode, Result, Revision, RevisionFilter, ServiceError, StoredItem,
    WriteResult,
};
use pathrule_service::write;
use pathrule_shared::layer::Layer;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::snapshot_cache::{CachedWorkspace, WorkspaceCache};
use super::store::{self, SqlItemStore};
use super::{activity, revisions};
use crate::team::accounts::caller::Caller;
use crate::team::accounts::grants::{GrantKind, Scope};
use crate::team::database::Database;
use crate::team::error::HttpResult;

/// One caller's access to one workspace. Every method checks the caller's scopes and role, regardless of the route.
pub struct TeamWorkspaceService {
    database: Database,
    caller: Arc<Caller>,
    workspace: Arc<CachedWorkspace>,
    runtime: Handle,
}

impl TeamWorkspaceService {
    /// Opens the workspace `workspace_id`. Fails unless `caller` is authorized for `scope` in it.
    ///
    /// The snapshot contains every change that any replica acknowledged before `caller` was authenticated.
    pub async fn open_workspace(
        database: &Database,
        cache: &WorkspaceCache,
        caller: Arc<Caller>,
        workspace_id: &str,
        scope: Scope,
    ) -> HttpResult<Self> {
        let membership = caller.authorize_access(workspace_id, scope)?;
        let workspace = cache.get_or_create(&membership.workspace_id);
        workspace.refresh_to_change(database, membership.last_change).await?;
        Ok(Self { database: database.clone(), caller, workspace, runtime: Handle::current() })
    }

    /// Returns the workspace's id in its stored case.
    pub fn get_workspace_id(&self) -> &str {
        &self.workspace.id
    }

    /// Stores `entries` with the caller as their user, and returns the last entry's number.
    pub async fn log_activity_batch(&self, entries: &[Activity]) -> HttpResult<i64> {
        self.caller.authorize_access(&self.workspace.id, Scope::Activity)?;
        let entries =
            entries.iter().map(|entry| Activity { author: self.resolve_author(&entry.author), ..entry.clone() });
        activity::insert_activity(&self.database, &self.workspace.id, entries.collect()).await
    }

    /// Authorizes `scope`, then blocks on the database `operation`.
    fn run_authorized<T>(&self, scope: Scope, operation: impl Future<Output = HttpResult<T>>) -> Result<T> {
        self.caller.authorize_access(&self.workspace.id, scope)?;
        // Only database operations use `block_in_place`: a snapshot query is faster than that thread handoff.
        Ok(block_in_place(|| self.runtime.block_on(operation))?)
    }

    /// Returns the author to record, whose user is always the authenticated one.
    ///
    /// A personal access token always counts as an assistant, because users give these tokens to agents.
    fn resolve_author(&self, claimed_author: &Author) -> Author {
        let mut assistant = claimed_author.assistant.clone();
        if assistant.is_none() && self.caller.grant_kind == GrantKind::Token {
            assistant = Some(self.caller.grant_name.clone());
        }
        Author { user: Some(self.caller.user_name.clone()), assistant }
    }
}

impl QueryExecutor for TeamWorkspaceService {
    fn execute_json_query(&self, name: &str, json: &str) -> anyhow::Result<Vec<u8>> {
        self.caller.authorize_access(&self.workspace.id, Scope::Read).map_err(ServiceError::from)?;
        query::dispatch_query(name, json, &*self.workspace.read_snapshot())
    }

    fn get_remote_snapshot(&self) -> Option<RwLockReadGuard<'_, Snapshot>> {
        self.caller.authorize_access(&self.workspace.id, Scope::Read).ok()?;
        Some(self.workspace.read_snapshot())
    }
}

impl WorkspaceService for TeamWorkspaceService {
    fn read_item(&self, id: &str) -> Result<StoredItem> {
        let stored_item =
            self.run_authorized(Scope::Read, store::find_item(&self.database.reader, &self.workspace.id, id))?;
        stored_item.ok_or_else(|| {
            let closest_id =
                LookupQuery { id: id.into() }.execute_query(&self.workspace.read_snapshot()).err().flatten();
            ServiceError::item_not_found(id, closest_id.as_deref())
        })
    }

    fn apply_change(&self, mut change: Change, author: &Author) -> Result<WriteResult> {
        if let Change::Create { layer, .. } = &mut change {
            if matches!(layer, Layer::Personal | Layer::Global) {
                let message = "personal items are stored on the user's machine, not on the server";
                return Err(ServiceError::invalid_arguments(message));
            }
            *layer = Layer::Team;
        }
        let mut transaction = self.run_authorized(Scope::Write, self.workspace.begin_write(&self.database))?;
        let mut store = SqlItemStore::new(&mut transaction, &self.runtime);
        let result = block_in_place(|| write::apply_change(&mut store, change, &self.resolve_author(author)));
        let should_commit = match &result {
            Ok(_) => true,
            // This error stores the change as a proposed revision.
            Err(error) => error.code == ErrorCode::NeedsReview,
        };
        if should_commit {
            self.run_authorized(Scope::Write, transaction.commit_changes(&self.database))?;
        }
        result
    }

    fn list_revisions(&self, filter: &RevisionFilter) -> Result<Vec<Revision>> {
        self.run_authorized(Scope::Read, revisions::list_revisions(&self.database, &self.workspace.id, filter))
    }

    fn log_activity(&self, activity: &Activity) -> Result<i64> {
        self.run_authorized(Scope::Activity, self.log_activity_batch(std::slice::from_ref(activity)))
    }

    fn list_activity(&self, filter: &ActivityFilter) -> Result<Vec<Activity>> {
        self.run_authorized(Scope::Read, activity::list_activity(&self.database, &self.workspace.id, filter))
    }
}
