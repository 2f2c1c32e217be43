//! The discovery documents of the authorization server and of its protected resources, and resource indicators.

use axum::Json;
use axum::extract::State;
use pathrule_service::protocol::SYNC_PATH;
use serde_json::{Value, json};
use url::Url;

use crate::team::accounts::grants::Scope;
use crate::team::mcp::MCP_PATH;
use crate::team::origin::PublicOrigin;
use crate::team::state::SharedState;

/// The URL path of the protected resource metadata. The resource's own path is appended to it.
pub const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// The supported values of `token_endpoint_auth_method`.
pub const CLIENT_AUTH_METHODS: &[&str] = &["none", "client_secret_basic", "client_secret_post"];

/// Returns the authorization server metadata (RFC 8414).
pub async fn get_server_metadata(State(state): State<SharedState>) -> Json<Value> {
    let origin = &state.origin;
    Json(json!({
        "issuer": origin.url,
        "authorization_endpoint": origin.build_url("/oauth/authorize"),
        "token_endpoint": origin.build_url("/oauth/token"),
        "registration_endpoint": origin.build_url("/oauth/register"),
        "revocation_endpoint": origin.build_url("/oauth/revoke"),
        "scopes_supported": Scope::WORDS,
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": CLIENT_AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": CLIENT_AUTH_METHODS,
        "authorization_response_iss_parameter_supported": true,
    }))
}

/// Builds the metadata (RFC 9728) of the protected resource at `resource_path`.
pub fn build_resource_metadata(origin: &PublicOrigin, resource_path: &str) -> Json<Value> {
    Json(json!({
        "resource": origin.build_url(resource_path),
        "resource_name": "Pathrule",
        "authorization_servers": [origin.url],
        "scopes_supported": Scope::WORDS,
        "bearer_methods_supported": ["header"],
    }))
}

/// Resolves the indicator `resource` (RFC 8707) to the URL of the MCP or sync endpoint, or to `None` if it is neither.
///
/// An absent indicator and the bare origin both resolve to the MCP endpoint.
pub fn resolve_audience(origin: &PublicOrigin, resource: Option<&str>) -> Option<String> {
    let Some(resource) = resource else { return Some(origin.build_url(MCP_PATH)) };
    let resource_url = Url::parse(resource).ok()?;
    match resource_url.as_str().strip_prefix(&origin.url)?.trim_end_matches('/') {
        "" | MCP_PATH => Some(origin.build_url(MCP_PATH)),
        SYNC_PATH => Some(origin.build_url(SYNC_PATH)),
        _ => None,
    }
}
