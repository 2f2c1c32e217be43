//! The state that all request handlers of one server process share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::accounts::caller::Caller;
use super::accounts::grants::Scope;
use super::database::Database;
use super::error::HttpResult;
use super::metrics::Metrics;
use super::origin::PublicOrigin;
use super::storage::service::TeamWorkspaceService;
use super::storage::snapshot_cache::WorkspaceCache;

/// The router's state type.
pub type SharedState = Arc<ServerState>;

/// The resources of one server process.
pub struct ServerState {
    /// The connection pools.
    pub database: Database,
    /// The origin at which clients reach the server.
    pub origin: PublicOrigin,
    /// The snapshots of recently used workspaces.
    pub workspace_cache: WorkspaceCache,
    /// The Prometheus metrics.
    pub metrics: Metrics,
    /// Cancelled when shutdown starts, which ends all long polls.
    pub shutdown_token: CancellationToken,
}

impl ServerState {
    /// Opens the workspace `workspace_id` for `caller`. Fails unless `caller` is authorized for `scope` in it.
    pub async fn open_workspace(
        &self,
        caller: Arc<Caller>,
        workspace_id: &str,
        scope: Scope,
    ) -> HttpResult<TeamWorkspaceService> {
        TeamWorkspaceService::open_workspace(&self.database, &self.workspace_cache, caller, workspace_id, scope).await
    }
}
