//! The team server's account and membership pages, and the console mounted for each workspace.
//!
//! An integration test parses the route table in this file, to check that every route has a permission test.

mod consent;
mod forms;
mod join;
mod layout;
mod members;
mod session;
mod tokens;
mod workspaces;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use pathrule_engine::snapshot::Checkout;
use pathrule_service::types::Author;
use pathrule_shared::layer::Layer;

use self::layout::create_workspace_layout;
use self::session::SignedInUser;
use super::accounts::grants::Scope;
use super::accounts::members::Role;
use super::error::HttpResult;
use super::state::SharedState;
use crate::console::{self, Console};

/// Builds the routes of all HTML pages.
pub fn build_router(state: &SharedState) -> Router<SharedState> {
    Router::new()
        .nest("/w/{workspace}", console::build_router().route_layer(from_fn_with_state(state.clone(), attach_console)))
        .route("/", get(workspaces::show_workspaces).post(workspaces::create_workspace))
        .route("/sign-in", get(session::show_sign_in_form).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/password", get(session::show_password_form).post(session::change_password))
        .route("/join/{secret}", get(join::show_invitation).post(join::accept_invitation))
        .route("/oauth/authorize", get(consent::show_consent_form).post(consent::submit_consent_form))
        .route("/tokens", get(tokens::show_tokens).post(tokens::create_token))
        .route("/tokens/revoke", post(tokens::revoke_token))
        .route("/w/{workspace}/members", get(members::show_members).post(members::change_role))
        .route("/w/{workspace}/invitations", post(members::invite_member))
        .route("/w/{workspace}/invitations/withdraw", post(members::withdraw_invitation))
}

/// Inserts a [`Console`] with the signed-in user's permissions in `workspace_id` into the request's extensions.
async fn attach_console(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Path(workspace_id): Path<String>,
    mut request: Request,
    next: Next,
) -> HttpResult<Response> {
    let caller = Arc::new(caller);
    request.extensions_mut().insert(Console {
        service: Arc::new(state.open_workspace(caller.clone(), &workspace_id, Scope::Read).await?),
        checkout: Checkout::Remote,
        layout: create_workspace_layout(&caller, caller.require_role(&workspace_id, Role::Viewer)?),
        author: Author::from_user(&caller.user_name),
        writable_layers: if caller.authorize_access(&workspace_id, Scope::Write).is_ok() {
            &[Layer::Team]
        } else {
            &[]
        },
        usage_source: None,
    });
    Ok(next.run(request).await)
}
