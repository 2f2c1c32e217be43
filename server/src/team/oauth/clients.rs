//! Dynamic client registration (RFC 7591), and the validation of redirect URIs.

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use pathrule_shared::time::get_unix_time_seconds;
use pathrule_transport::http::is_loopback;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::error::OAuthError;
use super::metadata::CLIENT_AUTH_METHODS;
use crate::secret::{generate_id, generate_secret, hash_secret};
use crate::team::accounts::names::validate_name;
use crate::team::accounts::rate_limit;
use crate::team::client_address::ClientAddress;
use crate::team::database::{Database, SECONDS_PER_DAY, build_query, build_tuple_query};
use crate::team::error::{HttpError, HttpResult};
use crate::team::state::SharedState;

const MAX_REGISTRATIONS_PER_ADDRESS: i64 = 100;
/// The lifetime of a client that has never obtained a token. It is short, because registration is unauthenticated.
const UNUSED_CLIENT_LIFETIME_SECONDS: i64 = 7 * SECONDS_PER_DAY;
const MAX_REDIRECT_URIS: usize = 16;
const MAX_REDIRECT_URI_BYTES: usize = 1000;
/// Any scheme other than these and HTTP(S) is treated as an app's private-use scheme, such as `cursor:`.
const FORBIDDEN_SCHEMES: &[&str] = &["javascript", "vbscript", "data", "blob", "about", "file", "ftp", "ws", "wss"];

/// A registered OAuth client.
pub struct OAuthClient {
    /// The `client_id`.
    pub id: String,
    /// The display name that the client chose.
    pub name: String,
    /// The hash of the `client_secret`. `None` for a public client.
    pub secret_hash: Option<String>,
    redirect_uris: Vec<String>,
}

impl OAuthClient {
    /// Loads the client `id`. Returns `None` if it is not registered.
    pub async fn find_by_id(database: &Database, id: &str) -> HttpResult<Option<Self>> {
        let query = build_tuple_query!("SELECT name, secret_hash, redirect_uris FROM clients WHERE id = $1", id);
        let row: Option<(String, Option<String>, String)> = query.fetch_optional(&database.reader).await?;
        let Some((name, secret_hash, redirect_uris_json)) = row else { return Ok(None) };
        Ok(Some(Self { id: id.into(), name, secret_hash, redirect_uris: serde_json::from_str(&redirect_uris_json)? }))
    }

    /// Returns `requested` if it matches a registered URI. If it is `None`, returns the registered URI if there is
    /// exactly one.
    pub fn resolve_redirect_uri<'a>(&'a self, requested: Option<&'a str>) -> Option<&'a str> {
        match (requested, &self.redirect_uris[..]) {
            (Some(requested), uris) if uris.iter().any(|uri| matches_redirect_uri(uri, requested)) => Some(requested),
            (None, [uri]) => Some(uri),
            _ => None,
        }
    }
}

/// Compares two URIs byte for byte, except for the port of a loopback IP address, which OAuth 2.1 lets the app choose.
fn matches_redirect_uri(registered: &str, requested: &str) -> bool {
    registered == requested
        || split_at_loopback_port(registered).is_some_and(|parts| Some(parts) == split_at_loopback_port(requested))
}

/// Returns the text before and after the optional port, if `uri` is an HTTP URI with a loopback IP address.
fn split_at_loopback_port(uri: &str) -> Option<(&str, &str)> {
    let prefix = ["http://127.0.0.1", "http://[::1]"].into_iter().find(|prefix| uri.starts_with(prefix))?;
    let mut suffix = &uri[prefix.len()..];
    if let Some(port_and_path) = suffix.strip_prefix(':') {
        suffix = port_and_path.trim_start_matches(|character: char| character.is_ascii_digit());
    }
    (suffix.is_empty() || suffix.starts_with('/')).then_some((prefix, suffix))
}

/// Returns whether a client may register `uri`.
fn is_valid_redirect_uri(uri: &str) -> bool {
    if uri.len() > MAX_REDIRECT_URI_BYTES {
        return false;
    }
    let Ok(url) = Url::parse(uri) else { return false };
    let is_remote_http = url.scheme() == "http" && !is_loopback(&url);
    !is_remote_http
        && url.fragment().is_none()
        && url.username().is_empty()
        && !FORBIDDEN_SCHEMES.contains(&url.scheme())
}

/// The body of `POST /oauth/register`.
#[derive(Deserialize)]
pub struct RegistrationRequest {
    redirect_uris: Vec<String>,
    client_name: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

/// Registers a client, and returns its metadata and credentials. Fails for invalid metadata, and after
/// [`MAX_REGISTRATIONS_PER_ADDRESS`] registrations in one rate-limit window.
pub async fn register_client(
    State(state): State<SharedState>,
    ClientAddress(client_address): ClientAddress,
    request: Result<Json<RegistrationRequest>, JsonRejection>,
) -> Result<(StatusCode, Json<Value>), OAuthError> {
    let create_metadata_error = |description: String| OAuthError::new("invalid_client_metadata", description);
    let Json(RegistrationRequest { redirect_uris, client_name, token_endpoint_auth_method }) =
        request.map_err(|rejection| create_metadata_error(rejection.body_text()))?;
    if !(1..=MAX_REDIRECT_URIS).contains(&redirect_uris.len())
        || !redirect_uris.iter().all(|uri| is_valid_redirect_uri(uri))
    {
        let description =
            format!("Give 1 to {MAX_REDIRECT_URIS} URIs with no fragment: HTTPS, loopback, or the app's own scheme.");
        return Err(OAuthError::new("invalid_redirect_uri", description));
    }
    let name = validate_name(client_name.as_deref().unwrap_or("Unnamed app"))
        .map_err(|error| create_metadata_error(error.message))?;
    let auth_method = token_endpoint_auth_method.as_deref().unwrap_or("client_secret_basic");
    if !CLIENT_AUTH_METHODS.contains(&auth_method) {
        let description = format!("token_endpoint_auth_method must be one of {}.", CLIENT_AUTH_METHODS.join(", "));
        return Err(create_metadata_error(description));
    }
    let subject = format!("register {client_address}");
    rate_limit::record_attempt(&state.database, &subject, MAX_REGISTRATIONS_PER_ADDRESS).await?;

    let client_id = generate_id();
    let client_secret = (auth_method != "none").then(generate_secret);
    build_query!(
        "INSERT INTO clients (id, name, redirect_uris, secret_hash, expires_at) VALUES ($1, $2, $3, $4, $5)",
        &client_id,
        name,
        serde_json::to_string(&redirect_uris).map_err(HttpError::from)?,
        client_secret.as_deref().map(hash_secret),
        get_unix_time_seconds() + UNUSED_CLIENT_LIFETIME_SECONDS,
    )
    .execute(&state.database.writer)
    .await?;
    let mut response = json!({
        "client_id": client_id,
        "client_id_issued_at": get_unix_time_seconds(),
        "client_name": name,
        "redirect_uris": redirect_uris,
        "token_endpoint_auth_method": auth_method,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
    });
    if let Some(client_secret) = client_secret {
        response["client_secret"] = client_secret.into();
        response["client_secret_expires_at"] = 0.into();
    }
    Ok((StatusCode::CREATED, Json(response)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redirect_uris_match_exactly_except_for_loopback_port() {
        for (registered, requested, expected) in [
            ("https://app.example/cb", "https://app.example/cb", true),
            ("https://app.example/cb", "https://app.example/cb/", false),
            ("https://app.example/cb", "https://app.example/cb?x=1", false),
            ("https://app.example/cb", "https://app.example:8443/cb", false),
            ("http://127.0.0.1:1000/cb", "http://127.0.0.1:2000/cb", true),
            ("http://[::1]/cb", "http://[::1]:2000/cb", true),
            ("http://127.0.0.1:1000/cb", "http://127.0.0.1:2000/other", false),
            ("http://127.0.0.1:1000/cb", "http://127.0.0.1:1000@app.example/cb", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1.app.example/cb", false),
            ("http://localhost:1000/cb", "http://localhost:2000/cb", false),
        ] {
            assert_eq!(matches_redirect_uri(registered, requested), expected, "{requested}");
        }
    }
}
