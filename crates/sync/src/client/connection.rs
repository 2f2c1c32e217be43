//! Sends authenticated requests to a team server's sync endpoint.

use std::time::Duration;

use anyhow::Context;
use pathrule_service::protocol::{
    LONG_POLL_TIMEOUT_SECONDS, MAX_SYNC_REQUEST_BYTES, SYNC_PATH, SyncOperation, SyncRequest, UserIdentity,
};
use pathrule_service::types::{ErrorCode, Result, ServiceError};
use pathrule_shared::StateDirectory;
use pathrule_transport::endpoint::Endpoint;
use pathrule_transport::oauth::{BrowserPolicy, BrowserRequiredError, ClientOptions, SignInPrompt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;

use super::credentials::TeamCredentials;

/// The default request timeout. For a long poll, it is added to the server's wait time.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout of a request that transfers a batch of items, possibly over a slow network.
const BATCH_REQUEST_TIMEOUT: Duration = Duration::from_mins(1);

/// An authenticated HTTP client for one team server.
pub struct TeamConnection {
    endpoint: Endpoint,
    server_origin: String,
}

impl TeamConnection {
    /// Creates a client for `credentials.server`, without sending a request. OAuth tokens are in `state_directory`.
    pub fn from_credentials(state_directory: &StateDirectory, credentials: &TeamCredentials) -> anyhow::Result<Self> {
        let url = Url::parse(&credentials.server)?.join(SYNC_PATH)?;
        let header = credentials.token.as_ref().map(|token| format!("Authorization: Bearer {token}"));
        let endpoint = Endpoint::new(url, header.as_slice(), ClientOptions::default(), state_directory)?;
        Ok(Self { endpoint, server_origin: credentials.server.clone() })
    }

    /// Runs the OAuth flow in the user's browser. `prompt` shows the authorization URL to the user.
    ///
    /// Fails if the server is unreachable, or the credentials have a token.
    pub async fn sign_in(&self, prompt: SignInPrompt) -> anyhow::Result<()> {
        // The server is probed first, because OAuth discovery falls back to default endpoints for a server that is
        // unreachable or publishes none.
        if let Err(error) = self.send_request::<UserIdentity>("", SyncOperation::Identify).await
            && error.code == ErrorCode::Offline
        {
            return Err(error.into());
        }
        self.endpoint.get_oauth_session().context("a token needs no sign-in")?.sign_in(prompt).await
    }

    /// Deletes the locally stored OAuth tokens, if the connection uses OAuth.
    pub fn sign_out(&self) -> anyhow::Result<()> {
        if let Some(session) = self.endpoint.get_oauth_session() {
            session.sign_out()?;
        }
        Ok(())
    }

    /// Executes `operation` in the team workspace `workspace_id`, and deserializes the response. Never opens a browser.
    ///
    /// Fails with `InvalidArgs` if the request exceeds [`MAX_SYNC_REQUEST_BYTES`], with `PermissionDenied` if the user
    /// must sign in, with `Offline` if no valid response arrives, and otherwise with the server's error.
    pub async fn send_request<T: DeserializeOwned>(&self, workspace_id: &str, operation: SyncOperation) -> Result<T> {
        let timeout = get_request_timeout(&operation);
        let request_body = serde_json::to_vec(&SyncRequest { workspace: workspace_id.into(), operation })?;
        if request_body.len() > MAX_SYNC_REQUEST_BYTES {
            let message = format!("the request is past the limit of {} MiB", MAX_SYNC_REQUEST_BYTES >> 20);
            return Err(ServiceError::invalid_arguments(message));
        }
        let server = &self.server_origin;
        let build_offline_error = |message: String| ServiceError::new(ErrorCode::Offline, message);
        let request = self.endpoint.send_request(Method::POST, BrowserPolicy::Never, |builder| {
            builder.timeout(timeout).header(CONTENT_TYPE, "application/json").body(request_body.clone())
        });
        let response = match request.await {
            Ok(response) if response.status() != StatusCode::UNAUTHORIZED => response,
            Err(error) if !error.is::<BrowserRequiredError>() => {
                return Err(build_offline_error(self.endpoint.format_redacted_error(&error)));
            }
            _ => {
                let message = format!("{server} does not accept your sign-in");
                let hint = format!("run `pathrule login {server}`");
                return Err(ServiceError::new(ErrorCode::PermissionDenied, message).with_hint(hint));
            }
        };
        let status = response.status();
        let response_body = response.bytes().await.map_err(|_| {
            build_offline_error(format!("the response from {server} was truncated; it may have executed the request"))
        })?;
        // A body that does not deserialize comes from an intermediary, such as an HTTP proxy or a captive portal.
        let build_invalid_response_error = |_| {
            build_offline_error(format!("{server} returned HTTP {status} with a body that is not a Pathrule response"))
        };
        if status.is_success() {
            serde_json::from_slice(&response_body).map_err(build_invalid_response_error)
        } else {
            Err(serde_json::from_slice(&response_body).unwrap_or_else(build_invalid_response_error))
        }
    }
}

fn get_request_timeout(operation: &SyncOperation) -> Duration {
    match operation {
        SyncOperation::Pull { wait: true, .. } => REQUEST_TIMEOUT + Duration::from_secs(LONG_POLL_TIMEOUT_SECONDS),
        SyncOperation::Pull { .. } | SyncOperation::Publish(_) | SyncOperation::Published => BATCH_REQUEST_TIMEOUT,
        _ => REQUEST_TIMEOUT,
    }
}
