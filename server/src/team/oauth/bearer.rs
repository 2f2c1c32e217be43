//! Bearer token authentication (RFC 6750) for the MCP and sync endpoints.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::OAuthError;
use super::metadata::RESOURCE_METADATA_PATH;
use crate::team::accounts::caller::Caller;
use crate::team::accounts::grants::{Scope, SecretPurpose};
use crate::team::error::HttpResult;
use crate::team::origin::PublicOrigin;
use crate::team::state::{ServerState, SharedState};

/// Inserts an `Arc<Caller>` into the request's extensions if its token is valid for the requested resource. Otherwise
/// returns a 401 challenge.
pub async fn require_token(
    State(state): State<SharedState>,
    mut request: Request,
    next: Next,
) -> Result<Response, OAuthError> {
    let resource_path = request.uri().path().to_owned();
    let Some(caller) = authenticate_bearer(&state, &resource_path, request.headers()).await? else {
        return Ok(build_challenge(&state.origin, &resource_path, request.headers().contains_key(AUTHORIZATION)));
    };
    request.extensions_mut().insert(Arc::new(caller));
    Ok(next.run(request).await)
}

/// Authenticates the bearer token in `headers`. Returns `None` if it is absent or invalid, or if its audience is not
/// the resource at `resource_path`.
pub async fn authenticate_bearer(
    state: &ServerState,
    resource_path: &str,
    headers: &HeaderMap,
) -> HttpResult<Option<Caller>> {
    let Some(token) = get_credentials(headers, "Bearer") else { return Ok(None) };
    let Some(caller) = Caller::authenticate_secret(&state.database, SecretPurpose::Bearer, token).await? else {
        return Ok(None);
    };
    if let Some(audience) = &caller.audience
        && *audience != state.origin.build_url(resource_path)
    {
        return Ok(None);
    }
    Ok(Some(caller))
}

/// Returns the credentials of the `Authorization` header, if it uses `expected_scheme` (case-insensitive).
pub fn get_credentials<'a>(headers: &'a HeaderMap, expected_scheme: &str) -> Option<&'a str> {
    let (scheme, credentials) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case(expected_scheme).then_some(credentials.trim())
}

/// Builds the 401 response whose `WWW-Authenticate` header links to the metadata of `resource_path`.
///
/// `has_token` is whether the request had a token, which the header then reports as invalid.
pub fn build_challenge(origin: &PublicOrigin, resource_path: &str, has_token: bool) -> Response {
    let (error_parameter, description) = if has_token {
        ("error=\"invalid_token\", ", "The token has expired, was revoked or is for another resource.")
    } else {
        ("", "Sign in, or send a token.")
    };
    let metadata_url = origin.build_url(RESOURCE_METADATA_PATH) + resource_path;
    let scopes = Scope::format_list(Scope::ALL);
    let header = format!("Bearer {error_parameter}resource_metadata=\"{metadata_url}\", scope=\"{scopes}\"");
    ([(WWW_AUTHENTICATE, header)], OAuthError::new("invalid_token", description)).into_response()
}
