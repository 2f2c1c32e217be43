//! The OAuth 2.1 authorization server, and the bearer token check for the resources that it protects.
//!
//! The authorization endpoint is a page, so its route is in `pages`.

pub mod authorize;
pub mod bearer;
mod clients;
mod error;
mod metadata;
mod token;

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use pathrule_service::protocol::SYNC_PATH;

use self::metadata::RESOURCE_METADATA_PATH;
use super::mcp::MCP_PATH;
use super::state::SharedState;

/// Builds the routes of the metadata, registration, token and revocation endpoints.
pub fn build_router() -> Router<SharedState> {
    let route_resource_metadata = |resource_path| {
        get(async move |State(state): State<SharedState>| {
            metadata::build_resource_metadata(&state.origin, resource_path)
        })
    };
    Router::new()
        .route("/.well-known/oauth-authorization-server", get(metadata::get_server_metadata))
        .route(RESOURCE_METADATA_PATH, route_resource_metadata(""))
        .route(&format!("{RESOURCE_METADATA_PATH}{MCP_PATH}"), route_resource_metadata(MCP_PATH))
        .route(&format!("{RESOURCE_METADATA_PATH}{SYNC_PATH}"), route_resource_metadata(SYNC_PATH))
        .route("/oauth/register", post(clients::register_client))
        .route("/oauth/token", post(token::issue_tokens))
        .route("/oauth/revoke", post(token::revoke_token))
}
