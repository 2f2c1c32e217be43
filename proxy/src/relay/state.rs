//! The relay's shared state, and its basic operations: posting to the server and writing to the client.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;
use pathrule_transport::endpoint::Endpoint;
use pathrule_transport::jsonrpc::{RawMessage, TRANSPORT_ERROR, format_error_line};
use pathrule_transport::oauth::BrowserPolicy;
use pathrule_transport::stdio::StdoutWriter;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use tokio::sync::{self, Semaphore, watch};

use super::diagnostics::{print_sign_in_prompt, print_warning};
use super::message::{RelayRequest, ResponseLine};
use super::pending::PendingRequestTable;
use super::session::RelaySession;
use super::stateless::ToolHeaderRegistry;

/// Limits open connections to well under the 256 file descriptors that macOS allows a process. Other requests wait.
const MAX_CONCURRENT_REQUESTS: usize = 128;
/// Limits concurrent reads of large messages. Without it, all would be in memory before any was written.
const MAX_LARGE_READS: usize = 4;
/// The timeout for messages that need no work from the server. Requests have no timeout: the client cancels them.
pub const CONTROL_MESSAGE_TIMEOUT: Duration = Duration::from_secs(30);

/// The state that all tasks of the relay share.
pub struct Relay {
    /// The server.
    pub endpoint: Endpoint,
    /// The queue of lines for the client.
    pub output: StdoutWriter,
    /// The requests for which no response has been written.
    pub pending_requests: PendingRequestTable,
    /// The current session. Empty in the stateless revision.
    pub session: Mutex<RelaySession>,
    /// The tool arguments that the stateless revision copies into headers.
    pub tool_headers: Mutex<ToolHeaderRegistry>,
    /// Held while a session is being opened. The lock is fair, so messages acquire it in arrival order.
    pub handshake_lock: sync::Mutex<()>,
    /// Preserves the order of notifications.
    pub notification_lock: sync::Mutex<()>,
    /// One permit for each request that is in progress at the server.
    pub connection_permits: Semaphore,
    /// One permit for each large message that is being read.
    pub large_read_permits: Semaphore,
    /// Has one receiver for each notification or response that has not reached the server yet.
    pub unsent_messages: watch::Sender<()>,
}

impl Relay {
    /// Creates a relay with no session and no pending request.
    pub fn new(endpoint: Endpoint, output: StdoutWriter) -> Self {
        Self {
            endpoint,
            output,
            pending_requests: PendingRequestTable::default(),
            session: Mutex::default(),
            tool_headers: Mutex::default(),
            handshake_lock: sync::Mutex::default(),
            notification_lock: sync::Mutex::default(),
            connection_permits: Semaphore::new(MAX_CONCURRENT_REQUESTS),
            large_read_permits: Semaphore::new(MAX_LARGE_READS),
            unsent_messages: watch::Sender::default(),
        }
    }

    /// Waits until every request except subscriptions has a response, and every one-way message is sent.
    pub async fn wait_until_idle(&self) {
        self.pending_requests.wait_for_responses().await;
        self.unsent_messages.closed().await;
    }

    /// Aborts every pending request, writes an error response for each, and flushes stdout.
    pub async fn fail_pending_requests(&self) {
        for pending_request in self.pending_requests.take_all() {
            pending_request.task.abort();
            let cause = "stopped before the server responded; the call may have run";
            self.output.write_line(format_error_line(&pending_request.id, TRANSPORT_ERROR, cause)).await;
        }
        self.output.flush().await;
    }

    /// Prints `error` to stderr, with credentials redacted.
    pub fn log_error(&self, error: &anyhow::Error) {
        print_warning(&self.endpoint.format_redacted_error(error));
    }

    /// Returns the session id and protocol version headers of the current session.
    pub fn get_session_headers(&self) -> HeaderMap {
        self.session.lock().headers.clone()
    }

    /// Posts the JSON-RPC message `body` with `headers`, signing in if the server requires it. `timeout` applies to
    /// each attempt.
    pub async fn post_message(&self, body: &Bytes, headers: &HeaderMap, timeout: Option<Duration>) -> Result<Response> {
        let configure_request = |request: RequestBuilder| {
            let request = request
                .headers(headers.clone())
                .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
                .header(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"))
                .body(body.clone());
            match timeout {
                Some(timeout) => request.timeout(timeout),
                None => request,
            }
        };
        self.endpoint.send_request(Method::POST, BrowserPolicy::IfNeeded(print_sign_in_prompt), configure_request).await
    }

    /// Returns the response to `request` if it is among `messages`, and writes the other messages to the client.
    pub async fn route_messages(
        &self,
        messages: &[RawMessage<'_>],
        request: Option<&RelayRequest>,
    ) -> Option<ResponseLine> {
        let mut response_line = None;
        for message in messages {
            if !message.is_response() {
                self.output.write_line(message.to_line()).await;
            } else if let Some(request) = request
                && (message.id.is_none() || message.is_response_to(&request.id))
            {
                response_line = Some(ResponseLine::new(request, message));
            } else if let Some(id) = message.id
                && let Some(output_permit) = self.output.reserve_capacity().await
                && let Some(pending_request) = self.pending_requests.take_by_id(id)
            {
                // A response may arrive on the stream of another request. One that is not pending is discarded.
                output_permit.send(message.to_line());
                pending_request.task.abort();
            }
        }
        response_line
    }
}
