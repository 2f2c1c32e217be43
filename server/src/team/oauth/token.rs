//! The token and revocation endpoints. Codes and refresh tokens are single-use: reusing one revokes its entire grant.

use axum::extract::State;
use axum::extract::rejection::FormRejection;
use axum::http::HeaderMap;
use axum::{Form, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use pathrule_shared::time::get_unix_time_seconds;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bearer::get_credentials;
use super::clients::OAuthClient;
use super::error::OAuthError;
use super::metadata::resolve_audience;
use crate::secret::hash_secret;
use crate::team::accounts::grants::{Scope, SecretPurpose, add_secret};
use crate::team::database::{Database, SECONDS_PER_DAY, SECONDS_PER_HOUR, build_query, build_tuple_query};
use crate::team::state::SharedState;

const ACCESS_TOKEN_LIFETIME_SECONDS: i64 = SECONDS_PER_HOUR;
/// The lifetime of a refresh token and of its grant, measured from the last refresh.
const REFRESH_TOKEN_LIFETIME_SECONDS: i64 = 60 * SECONDS_PER_DAY;
/// The lifetime of a client, from its last token request. Apps reuse a registration long after a grant expires.
const CLIENT_LIFETIME_SECONDS: i64 = 730 * SECONDS_PER_DAY;

/// The form of `POST /oauth/token` and `/oauth/revoke`.
#[derive(Deserialize)]
pub struct TokenRequest {
    client_id: Option<String>,
    client_secret: Option<String>,
    grant_type: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    resource: Option<String>,
    scope: Option<String>,
    token: Option<String>,
}

type TokenRequestForm = Result<Form<TokenRequest>, FormRejection>;

/// Unwraps `form`, and authenticates its client by HTTP Basic credentials or, without those, by the form's fields.
async fn authenticate_client(
    database: &Database,
    headers: &HeaderMap,
    form: TokenRequestForm,
) -> Result<(OAuthClient, TokenRequest), OAuthError> {
    let Form(request) = form.map_err(|rejection| OAuthError::new("invalid_request", rejection.body_text()))?;
    let basic_credentials = get_credentials(headers, "Basic")
        .and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
    let (client_id, client_secret) = match basic_credentials.as_deref().and_then(|decoded| decoded.split_once(':')) {
        Some((client_id, client_secret)) => (client_id, Some(client_secret)),
        None => (request.client_id.as_deref().unwrap_or_default(), request.client_secret.as_deref()),
    };
    if let Some(client) = OAuthClient::find_by_id(database, client_id).await?
        && (client.secret_hash.is_none() || client.secret_hash == client_secret.map(hash_secret))
    {
        return Ok((client, request));
    }
    Err(OAuthError::new("invalid_client", "The client is unknown, or its secret is wrong."))
}

fn require_field<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, OAuthError> {
    value.as_deref().ok_or_else(|| OAuthError::new("invalid_request", format!("{name} is missing.")))
}

/// Exchanges an authorization code or a refresh token for a new access token and refresh token.
///
/// A failed request rolls back its use of the secret, except that a reuse revokes the grant.
pub async fn issue_tokens(
    State(state): State<SharedState>,
    headers: HeaderMap,
    form: TokenRequestForm,
) -> Result<Json<Value>, OAuthError> {
    let (client, request) = authenticate_client(&state.database, &headers, form).await?;
    let (purpose, secret) = match require_field(&request.grant_type, "grant_type")? {
        "authorization_code" => (SecretPurpose::Code, require_field(&request.code, "code")?),
        "refresh_token" => (SecretPurpose::Refresh, require_field(&request.refresh_token, "refresh_token")?),
        _ => return Err(OAuthError::new("unsupported_grant_type", "Use authorization_code or refresh_token.")),
    };
    let create_grant_error = |description: &str| OAuthError::new("invalid_grant", description);

    let mut transaction = state.database.begin_transaction().await?;
    let now = get_unix_time_seconds();
    let row: Option<(String, i64, Option<String>, Option<String>)> = build_tuple_query!(
        "UPDATE secrets SET uses = uses + 1 WHERE hash = $1 AND purpose = $2 AND expires_at > $3
         AND EXISTS (SELECT 1 FROM grants WHERE id = grant_id AND client_id = $4)
         RETURNING grant_id, uses, redirect_uri, challenge",
        hash_secret(secret),
        purpose.as_str(),
        now,
        &client.id,
    )
    .fetch_optional(&mut *transaction)
    .await?;
    let Some((grant_id, use_count, redirect_uri, code_challenge)) = row else {
        return Err(create_grant_error("The code or refresh token has expired or was revoked."));
    };
    if purpose == SecretPurpose::Code {
        if Some(hash_secret(require_field(&request.code_verifier, "code_verifier")?)) != code_challenge {
            return Err(create_grant_error("code_verifier does not match the challenge."));
        }
        if request.redirect_uri.is_some() && request.redirect_uri != redirect_uri {
            return Err(create_grant_error("redirect_uri is not the one that the code was sent to."));
        }
    }
    if use_count > 1 {
        build_query!("DELETE FROM grants WHERE id = $1", &grant_id).execute(&mut *transaction).await?;
        transaction.commit().await?;
        tracing::warn!(client = client.name, "a {purpose} secret was used twice, so its grant is revoked");
        return Err(create_grant_error("The code or refresh token has been used before, so the sign-in is revoked."));
    }

    let (scope_list, granted_audience): (String, Option<String>) = build_tuple_query!(
        "UPDATE grants SET expires_at = $2 WHERE id = $1 RETURNING scopes, audience",
        &grant_id,
        now + REFRESH_TOKEN_LIFETIME_SECONDS,
    )
    .fetch_one(&mut *transaction)
    .await?;
    if request.resource.is_some() && resolve_audience(&state.origin, request.resource.as_deref()) != granted_audience {
        return Err(OAuthError::new("invalid_target", "The sign-in was for another resource."));
    }
    let granted_scopes = Scope::parse_list(&scope_list);
    let requested_scopes = Scope::parse_list(request.scope.as_deref().unwrap_or_default());
    if purpose == SecretPurpose::Refresh && !requested_scopes.iter().all(|scope| granted_scopes.contains(scope)) {
        return Err(OAuthError::new("invalid_scope", "A refresh cannot add a scope."));
    }
    build_query!("UPDATE clients SET expires_at = $2 WHERE id = $1", &client.id, now + CLIENT_LIFETIME_SECONDS)
        .execute(&mut *transaction)
        .await?;
    let access_token =
        add_secret(&mut transaction, &grant_id, SecretPurpose::Bearer, ACCESS_TOKEN_LIFETIME_SECONDS).await?;
    let refresh_token =
        add_secret(&mut transaction, &grant_id, SecretPurpose::Refresh, REFRESH_TOKEN_LIFETIME_SECONDS).await?;
    transaction.commit().await?;
    Ok(Json(json!({
        "access_token": access_token,
        "refresh_token": refresh_token,
        "token_type": "Bearer",
        "expires_in": ACCESS_TOKEN_LIFETIME_SECONDS,
        "scope": scope_list,
    })))
}

/// Revokes the entire grant of an access token or refresh token (RFC 7009). Succeeds for an unknown token too.
pub async fn revoke_token(
    State(state): State<SharedState>,
    headers: HeaderMap,
    form: TokenRequestForm,
) -> Result<(), OAuthError> {
    let (client, request) = authenticate_client(&state.database, &headers, form).await?;
    let token_hash = hash_secret(require_field(&request.token, "token")?);
    let statement = "DELETE FROM grants WHERE client_id = $1 AND id IN (SELECT grant_id FROM secrets WHERE hash = $2)";
    build_query!(statement, &client.id, token_hash).execute(&state.database.writer).await?;
    Ok(())
}
