//! The team server's top-level router, and the middleware that validates every request.

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{CONTENT_LENGTH, HOST};
use axum::http::{StatusCode, Uri};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use pathrule_service::protocol::{MAX_SYNC_REQUEST_BYTES, SYNC_PATH};

use super::error::HttpError;
use super::mcp::{self, MCP_PATH};
use super::state::SharedState;
use super::{oauth, pages, sync, telemetry};
use crate::console::{assets, security};

/// The body limit of the OAuth and account routes, which is the most that is read from an unauthenticated client.
const MAX_UNAUTHENTICATED_BODY_BYTES: usize = 64 << 10;

/// Builds the router for all of the server's routes.
pub fn build_router(state: &SharedState) -> Router {
    let protected_resources = Router::new()
        .route_service(MCP_PATH, mcp::create_http_service(state))
        .route(SYNC_PATH, post(sync::handle_sync_request))
        .layer(DefaultBodyLimit::max(MAX_SYNC_REQUEST_BYTES))
        .route_layer(from_fn_with_state(state.clone(), oauth::bearer::require_token));
    Router::new()
        .merge(oauth::build_router())
        .merge(pages::build_router(state))
        .layer(DefaultBodyLimit::max(MAX_UNAUTHENTICATED_BODY_BYTES))
        .merge(protected_resources)
        .merge(assets::build_router())
        .route("/health", get(telemetry::check_health))
        .route("/metrics", get(telemetry::export_metrics))
        .fallback(handle_unknown_route)
        .layer(from_fn(reject_oversized_request))
        .layer(from_fn(security::apply_browser_security))
        .layer(from_fn_with_state(state.clone(), reject_unexpected_host))
        .layer(from_fn_with_state(state.clone(), telemetry::record_request))
        .with_state(state.clone())
}

/// Redirects a workspace URL with a trailing slash, which users often enter. Returns 404 for any other URL.
async fn handle_unknown_route(uri: Uri) -> Response {
    if let Some(path) = uri.path().strip_suffix('/')
        && path.starts_with("/w/")
    {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Redirect::to(&format!("{path}{query}")).into_response();
    }
    HttpError::not_found("There is no such page.").into_response()
}

/// Rejects an excessive `Content-Length` (413) without reading the body. Each route limits a body of unknown length.
async fn reject_oversized_request(request: Request, next: Next) -> Response {
    let content_length =
        request.headers().get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    if content_length.is_some_and(|length| length > MAX_SYNC_REQUEST_BYTES) {
        let message = format!("The request body exceeds the limit of {} MiB.\n", MAX_SYNC_REQUEST_BYTES >> 20);
        return (StatusCode::PAYLOAD_TOO_LARGE, message).into_response();
    }
    next.run(request).await
}

/// Rejects a request whose host the public origin does not accept (403).
async fn reject_unexpected_host(State(state): State<SharedState>, request: Request, next: Next) -> Response {
    let host_header = request.headers().get(HOST).and_then(|value| value.to_str().ok());
    let host = host_header.or_else(|| Some(request.uri().authority()?.as_str())).unwrap_or_default();
    if !state.origin.accepts_host(host) {
        let message =
            format!("This server's URL is {}. To use another host name, set --public-url.\n", state.origin.url);
        return (StatusCode::FORBIDDEN, message).into_response();
    }
    next.run(request).await
}
