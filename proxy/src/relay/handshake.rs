//! The life cycle of a session: starts its GET stream, renews it after it expires, and ends it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use pathrule_transport::oauth::BrowserPolicy;
use reqwest::Method;
use reqwest::header::HeaderMap;

use super::event_stream::ListenerExit;
use super::message::{RelayRequest, ResponseLine};
use super::session::{SESSION_ID_HEADER, extract_session_header, get_negotiated_version};
use super::state::{CONTROL_MESSAGE_TIMEOUT, Relay};

const INITIALIZED_NOTIFICATION: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const DELETE_TIMEOUT: Duration = Duration::from_secs(2);

impl Relay {
    /// Spawns the task that reads the GET stream of the current session, and aborts the previous one. The task renews
    /// the session if it expires.
    pub fn start_event_listener(self: &Arc<Self>) {
        let (relay, headers) = (self.clone(), self.get_session_headers());
        let task = tokio::spawn(async move {
            if relay.run_event_listener(&headers).await == ListenerExit::SessionExpired
                && let Err(error) = relay.renew_session(&headers).await
            {
                relay.log_error(&error);
            }
        });
        if let Some(previous) = self.session.lock().listener.replace(task.abort_handle()) {
            previous.abort();
        }
    }

    /// Replaces the session that `expired_headers` identify, unless another task already has. The client receives none
    /// of the responses. Fails if the server rejects the handshake.
    pub async fn renew_session(self: &Arc<Self>, expired_headers: &HeaderMap) -> Result<()> {
        let _handshake_guard = self.handshake_lock.lock().await;
        if self.session.lock().headers.get(SESSION_ID_HEADER) != expired_headers.get(SESSION_ID_HEADER) {
            return Ok(());
        }
        let headers = self.replay_handshake().await.context("the session has expired, and a new one was refused")?;
        self.session.lock().headers = headers;
        self.start_event_listener();
        Ok(())
    }

    /// Repeats the handshake and the recorded state requests, and returns the headers of the new session.
    async fn replay_handshake(&self) -> Result<HeaderMap> {
        let initialize_request =
            self.session.lock().initialize_request.clone().context("no `initialize` request has succeeded")?;
        let (mut headers, response_line) = self.replay_request(&initialize_request, &HeaderMap::new()).await?;
        let message = response_line.parse_message();
        if let Some(error) = message.error {
            return Err(anyhow!("{error}"));
        }
        headers.extend(get_negotiated_version(&message));
        let response =
            self.post_message(&Bytes::from(INITIALIZED_NOTIFICATION), &headers, Some(CONTROL_MESSAGE_TIMEOUT)).await?;
        ensure!(response.status().is_success(), "the server returned HTTP {}", response.status());
        let state_requests: Vec<_> = self.session.lock().state_requests.values().cloned().collect();
        for request in state_requests {
            if let Err(error) = self.replay_request(&request, &headers).await {
                self.log_error(&error.context(format!("cannot repeat {} in the new session", request.method)));
            }
        }
        Ok(headers)
    }

    async fn replay_request(&self, request: &RelayRequest, headers: &HeaderMap) -> Result<(HeaderMap, ResponseLine)> {
        let response = self.post_message(&request.body, headers, Some(CONTROL_MESSAGE_TIMEOUT)).await?;
        Ok((extract_session_header(response.headers()), self.read_response(request, response, headers).await?))
    }

    /// Clears the session state, and sends DELETE to the server if there was a session.
    pub async fn end_session(&self) {
        let session = std::mem::take(&mut *self.session.lock());
        if let Some(listener) = &session.listener {
            listener.abort();
        }
        if session.headers.contains_key(SESSION_ID_HEADER) {
            let delete_request = self
                .endpoint
                .send_request(Method::DELETE, BrowserPolicy::Never, |request| request.headers(session.headers.clone()));
            _ = tokio::time::timeout(DELETE_TIMEOUT, delete_request).await;
        }
    }
}
