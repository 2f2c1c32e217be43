//! The `/sync` endpoint, which linked checkouts and `pathrule publish` call.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use pathrule_service::api::WorkspaceService;
use pathrule_service::protocol::{
    LONG_POLL_TIMEOUT_SECONDS, MAX_BATCH_ENTRIES, SYNC_PATH, SyncCursor, SyncOperation, SyncPage, SyncRequest,
};
use pathrule_service::types::{Author, ErrorCode, Result, ServiceError};

use super::accounts::caller::Caller;
use super::accounts::grants::{self, Scope};
use super::accounts::members::{self, Role};
use super::error::{HttpError, HttpResult};
use super::oauth::bearer;
use super::state::{ServerState, SharedState};
use super::storage::changes;
use crate::error_status::get_error_status;

/// Executes one [`SyncRequest`]. On failure, the response body is a [`ServiceError`] as JSON.
pub async fn handle_sync_request(
    State(state): State<SharedState>,
    Extension(caller): Extension<Arc<Caller>>,
    headers: HeaderMap,
    request: Result<Json<SyncRequest>, JsonRejection>,
) -> Response {
    let request = match request {
        Ok(Json(request)) => request,
        Err(rejection) => {
            return (rejection.status(), Json(ServiceError::invalid_arguments(rejection.body_text()))).into_response();
        }
    };
    execute_request(&state, caller, &headers, request)
        .await
        .unwrap_or_else(|error| (get_error_status(&error), Json(error)).into_response())
}

async fn execute_request(
    state: &ServerState,
    caller: Arc<Caller>,
    headers: &HeaderMap,
    request: SyncRequest,
) -> Result<Response> {
    let SyncRequest { workspace: workspace_id, operation } = request;
    // A checkout interprets `NotFound` as the user's removal, and clears its replica. A member whose grant excludes the
    // workspace must therefore receive a different error.
    let is_outside_grant = !workspace_id.is_empty() && caller.require_role(&workspace_id, Role::Viewer).is_err();
    if is_outside_grant && members::is_member(&state.database, &workspace_id, &caller.user_id).await? {
        let message = "your sign-in leaves out this workspace";
        let hint = "run `pathrule login` with one that includes it";
        return Err(ServiceError::new(ErrorCode::PermissionDenied, message).with_hint(hint));
    }
    let open_workspace = |scope| state.open_workspace(caller.clone(), &workspace_id, scope);
    Ok(match operation {
        SyncOperation::Identify => Json(caller.to_identity()).into_response(),
        SyncOperation::SignOut => {
            grants::revoke_grant(&state.database, &caller.user_id, &caller.grant_id).await?;
            Json(()).into_response()
        }
        SyncOperation::Pull { cursor, wait } => {
            let mut page = pull_changes(state, &caller, &workspace_id, cursor).await?;
            if wait && page.files.is_empty() && page.cursor == cursor {
                wait_for_change(state, &caller, &workspace_id).await?;
                // Authenticate again, because access may have been revoked during the long poll.
                let Some(caller) = bearer::authenticate_bearer(state, SYNC_PATH, headers).await? else {
                    return Ok(bearer::build_challenge(&state.origin, SYNC_PATH, true));
                };
                page = pull_changes(state, &caller, &workspace_id, cursor).await?;
            }
            Json(page).into_response()
        }
        SyncOperation::Write { change, assistant } => {
            let service = open_workspace(Scope::Write).await?;
            Json(service.apply_change(change, &Author { user: None, assistant })?).into_response()
        }
        SyncOperation::Revisions(filter) => {
            let service = open_workspace(Scope::Read).await?;
            Json(service.list_revisions(&filter)?).into_response()
        }
        SyncOperation::Log(entries) => {
            validate_batch_size(entries.len())?;
            open_workspace(Scope::Activity).await?.log_activity_batch(&entries).await?;
            Json(()).into_response()
        }
        SyncOperation::Published => {
            let membership = caller.authorize_access(&workspace_id, Scope::Write)?;
            Json(changes::list_published_items(&state.database, &membership.workspace_id).await?).into_response()
        }
        SyncOperation::Publish(files) => {
            let membership = caller.authorize_access(&workspace_id, Scope::Write)?;
            validate_batch_size(files.len())?;
            let workspace = state.workspace_cache.get_or_create(&membership.workspace_id);
            changes::publish_items(&state.database, &workspace, &files).await?;
            Json(()).into_response()
        }
    })
}

fn validate_batch_size(entry_count: usize) -> HttpResult<()> {
    if entry_count > MAX_BATCH_ENTRIES {
        let message = format!("A request may contain at most {MAX_BATCH_ENTRIES} entries, but has {entry_count}.");
        return Err(HttpError::bad_request(message));
    }
    Ok(())
}

async fn pull_changes(
    state: &ServerState,
    caller: &Caller,
    workspace_id: &str,
    cursor: Option<SyncCursor>,
) -> HttpResult<SyncPage> {
    let membership = caller.authorize_access(workspace_id, Scope::Read)?;
    let page = changes::read_sync_page(&state.database, &membership.workspace_id, cursor).await?;
    state.metrics.synced_item_count.inc_by(page.files.len() as u64);
    Ok(page)
}

/// Waits for a change that is newer than the authentication of `caller`, for shutdown, or for the long-poll timeout.
async fn wait_for_change(state: &ServerState, caller: &Caller, workspace_id: &str) -> HttpResult<()> {
    let membership = caller.authorize_access(workspace_id, Scope::Read)?;
    let workspace = state.workspace_cache.get_or_create(&membership.workspace_id);
    tokio::select! {
        () = workspace.wait_for_change_after(membership.last_change) => {}
        () = state.shutdown_token.cancelled() => {}
        () = tokio::time::sleep(Duration::from_secs(LONG_POLL_TIMEOUT_SECONDS)) => {}
    }
    Ok(())
}
