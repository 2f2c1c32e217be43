//! Validates an authorization request, and builds the redirect that responds to it. `pages::consent` renders its page.

use serde::Deserialize;
use url::Url;

use super::clients::OAuthClient;
use super::metadata::resolve_audience;
use crate::secret::hash_secret;
use crate::team::accounts::grants::{GrantKind, NewGrant, Scope, SecretPurpose};
use crate::team::database::{Database, SECONDS_PER_MINUTE, build_query};
use crate::team::error::{HttpError, HttpResult};
use crate::team::state::ServerState;

const CODE_LIFETIME_SECONDS: i64 = 5 * SECONDS_PER_MINUTE;
/// The length of a SHA-256 hash in unpadded base64.
const CODE_CHALLENGE_LENGTH: usize = 43;

/// The unvalidated query parameters of `/oauth/authorize`.
#[derive(Deserialize)]
pub struct AuthorizationParameters {
    client_id: Option<String>,
    redirect_uri: Option<String>,
    response_type: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    resource: Option<String>,
    scope: Option<String>,
    state: Option<String>,
}

/// An authorization request whose redirect URI is registered for its client.
pub struct AuthorizationRequest {
    client: OAuthClient,
    /// The redirect URI before normalization, which the token request must match exactly.
    raw_redirect_uri: String,
    /// The parsed redirect URI.
    pub redirect_url: Url,
    /// The requested resource. `None` if this server does not provide it.
    audience: Option<String>,
    parameters: AuthorizationParameters,
    issuer: String,
}

impl AuthorizationRequest {
    /// Loads the client and validates the redirect URI. Fails with 400 if either is not registered.
    ///
    /// Display the error to the user: there is no trusted URI to redirect it to.
    pub async fn from_parameters(state: &ServerState, parameters: AuthorizationParameters) -> HttpResult<Self> {
        let client_id = parameters.client_id.as_deref().unwrap_or_default();
        let Some(client) = OAuthClient::find_by_id(&state.database, client_id).await? else {
            let message = "This app is not registered here. Remove the server from the app, and add it again.";
            return Err(HttpError::bad_request(message));
        };
        let create_redirect_error =
            || HttpError::bad_request("The app requested a redirect URI that it did not register.");
        let raw_redirect_uri = client
            .resolve_redirect_uri(parameters.redirect_uri.as_deref())
            .ok_or_else(create_redirect_error)?
            .to_owned();
        let redirect_url = Url::parse(&raw_redirect_uri).map_err(|_| create_redirect_error())?;
        let audience = resolve_audience(&state.origin, parameters.resource.as_deref());
        Ok(Self { client, raw_redirect_uri, redirect_url, audience, parameters, issuer: state.origin.url.clone() })
    }

    /// Returns the name that the client registered, which is not verified.
    pub fn get_client_name(&self) -> &str {
        &self.client.name
    }

    /// Returns the URL of the requested resource, or an empty string if this server does not provide it.
    pub fn get_audience(&self) -> &str {
        self.audience.as_deref().unwrap_or_default()
    }

    /// Returns the requested scopes, or all scopes if the request has no known scope.
    pub fn get_offered_scopes(&self) -> Vec<Scope> {
        let requested_scopes = Scope::parse_list(self.parameters.scope.as_deref().unwrap_or_default());
        if requested_scopes.is_empty() { Scope::ALL.into() } else { requested_scopes }
    }

    /// Returns the error redirect if the request is invalid, and cannot be granted even with the user's consent.
    pub fn find_error_redirect(&self) -> Option<Url> {
        let AuthorizationParameters { response_type, code_challenge, code_challenge_method, .. } = &self.parameters;
        let has_challenge = code_challenge.as_ref().is_some_and(|challenge| challenge.len() == CODE_CHALLENGE_LENGTH);
        let (code, description) = if response_type.as_deref() != Some("code") {
            ("unsupported_response_type", "response_type must be code")
        } else if !has_challenge || code_challenge_method.as_deref() != Some("S256") {
            ("invalid_request", "PKCE with S256 is required")
        } else if self.audience.is_none() {
            ("invalid_target", "the resource is not one of this server's")
        } else {
            return None;
        };
        Some(self.build_redirect(&[("error", code), ("error_description", description)]))
    }

    /// Builds the redirect that reports that the user denied the request.
    pub fn build_denial_redirect(&self) -> Url {
        self.build_redirect(&[("error", "access_denied")])
    }

    /// Grants the client `scopes` in `workspace_ids` on behalf of `user_id`. Returns the redirect with the code.
    pub async fn issue_code(
        &self,
        database: &Database,
        user_id: &str,
        scopes: &[Scope],
        workspace_ids: &[String],
    ) -> HttpResult<Url> {
        let grant = NewGrant {
            user_id,
            kind: GrantKind::Client,
            name: self.get_client_name(),
            scopes,
            workspace_ids,
            client_id: Some(&self.client.id),
            audience: Some(self.get_audience()),
            lifetime_seconds: CODE_LIFETIME_SECONDS,
        };
        let mut transaction = database.begin_transaction().await?;
        let code = grant.issue_secret(&mut transaction, SecretPurpose::Code).await?;
        build_query!(
            "UPDATE secrets SET redirect_uri = $2, challenge = $3 WHERE hash = $1",
            hash_secret(&code),
            &self.raw_redirect_uri,
            self.parameters.code_challenge.clone(),
        )
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(self.build_redirect(&[("code", &code)]))
    }

    /// Appends `response_parameters`, the client's `state` and the issuer to the redirect URI.
    fn build_redirect(&self, response_parameters: &[(&str, &str)]) -> Url {
        let mut url = self.redirect_url.clone();
        url.query_pairs_mut().extend_pairs(response_parameters);
        if let Some(state) = &self.parameters.state {
            url.query_pairs_mut().append_pair("state", state);
        }
        url.query_pairs_mut().append_pair("iss", &self.issuer);
        url
    }
}
