//! Reads the client's lines, and spawns a task for each request, notification or response.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use pathrule_transport::jsonrpc::{
    INVALID_REQUEST, PARSE_ERROR, RawMessage, format_error_line, get_member, recover_request_id,
};
use pathrule_transport::stdio::{self, InputLine};
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::diagnostics::{format_size_limit_error, print_warning};
use super::message::RelayRequest;
use super::pending::{PendingRequest, RequestSequence};
use super::state::{CONTROL_MESSAGE_TIMEOUT, Relay};
use super::stateless;

/// Reading from stdin pauses while this many messages are being processed.
const MAX_IN_FLIGHT_MESSAGES: usize = 1024;
const STDIN_BUFFER_BYTES: usize = 64 << 10;

/// The reader of the client's messages.
pub struct Dispatcher {
    relay: Arc<Relay>,
    message_permits: Arc<Semaphore>,
    next_sequence: RequestSequence,
    /// The protocol revision of the last request, if that was stateless. Notifications and responses do not carry one.
    stateless_version: Option<HeaderValue>,
}

impl Dispatcher {
    /// Creates a dispatcher that forwards messages through `relay`.
    pub fn new(relay: Arc<Relay>) -> Self {
        Self {
            relay,
            message_permits: Arc::new(Semaphore::new(MAX_IN_FLIGHT_MESSAGES)),
            next_sequence: 0,
            stateless_version: None,
        }
    }

    /// Dispatches the lines of `stdin` until end of input. Fails on a read error.
    pub async fn run_dispatch_loop(mut self, stdin: impl AsyncRead + Unpin) -> Result<()> {
        let mut stdin = BufReader::with_capacity(STDIN_BUFFER_BYTES, stdin);
        while let Some(line) = stdio::read_line(&mut stdin).await? {
            self.relay.output.reserve_capacity().await;
            match line {
                InputLine::Complete(line) => self.dispatch_line(line.into()).await?,
                InputLine::TooLong { head, tail } => {
                    self.reject_message(
                        recover_request_id(&head, &tail),
                        INVALID_REQUEST,
                        &format_size_limit_error("the message"),
                    )
                    .await;
                }
            }
        }
        Ok(())
    }

    async fn dispatch_line(&mut self, line: Bytes) -> Result<()> {
        let Some(messages) = str::from_utf8(&line).ok().and_then(RawMessage::parse_messages) else {
            if !line.trim_ascii().is_empty() {
                let (code, cause) = match serde_json::from_slice::<&RawValue>(&line) {
                    Ok(_) => (INVALID_REQUEST, "a line on stdin is not a JSON-RPC 2.0 message".to_owned()),
                    Err(error) => (PARSE_ERROR, format!("a line on stdin is not JSON: {error}")),
                };
                self.reject_message(recover_request_id(line.trim_ascii(), &line), code, &cause).await;
            }
            return Ok(());
        };
        for message in messages {
            let message_permit = self.message_permits.clone().acquire_owned().await?;
            let body = line.slice_ref(message.text.as_bytes());
            match (&message.method, message.id) {
                (Some(method), Some(id)) => {
                    self.stateless_version = stateless::get_stateless_version(&message);
                    let stateless_version = self.stateless_version.clone();
                    self.spawn_request(
                        RelayRequest { id: id.to_owned(), method: method.clone(), body, stateless_version },
                        message_permit,
                    );
                }
                _ => self.spawn_one_way_message(&message, body, message_permit),
            }
        }
        Ok(())
    }

    async fn reject_message(&self, id: Option<Box<RawValue>>, code: i64, cause: &str) {
        print_warning(cause);
        self.relay.output.write_line(format_error_line(id.as_deref().unwrap_or(RawValue::NULL), code, cause)).await;
    }

    /// Spawns the task for `request`, then registers it as pending. This order is correct only on a single-threaded
    /// runtime, where the task cannot run in between.
    fn spawn_request(&mut self, request: RelayRequest, message_permit: OwnedSemaphorePermit) {
        let (relay, sequence) = (self.relay.clone(), self.next_sequence);
        self.next_sequence += 1;
        let (id, is_subscription) = (request.id.clone(), request.method == "subscriptions/listen");
        let task = tokio::spawn(async move {
            relay.handle_request(sequence, Arc::new(request)).await;
            drop(message_permit);
        });
        self.relay
            .pending_requests
            .register_request(sequence, PendingRequest { id, task: task.abort_handle(), is_subscription });
    }

    /// Spawns the task that forwards a notification, or the client's response to a server request.
    fn spawn_one_way_message(&self, message: &RawMessage, body: Bytes, message_permit: OwnedSemaphorePermit) {
        let (relay, method) = (self.relay.clone(), message.method.clone());
        let version = stateless::get_stateless_version(message).or_else(|| self.stateless_version.clone());
        if method.as_deref() == Some("notifications/cancelled") {
            let id = message.params.and_then(|params| get_member(params, "requestId"));
            // A server need not respond to a cancelled request, so only aborting the task releases its connection.
            if let Some(cancelled) = id.and_then(|id| relay.pending_requests.take_by_id(id)) {
                cancelled.task.abort();
            }
            // In the stateless revision, closing the request's stream is the cancellation.
            if version.is_some() {
                return;
            }
        }
        let headers = version.map(|version| relay.tool_headers.lock().build_headers(message, version));
        let unsent_guard = relay.unsent_messages.subscribe();
        tokio::spawn(async move {
            if let Err(error) = relay.forward_one_way_message(method.as_deref(), &body, headers).await {
                let message_name = method.as_deref().unwrap_or("a response").escape_debug();
                relay.log_error(&error.context(format!("cannot deliver {message_name}")));
            }
            drop((message_permit, unsent_guard));
        });
    }
}

impl Relay {
    async fn forward_one_way_message(
        self: &Arc<Self>,
        method: Option<&str>,
        body: &Bytes,
        headers: Option<HeaderMap>,
    ) -> Result<()> {
        let completes_handshake = method == Some("notifications/initialized");
        let _ordering_guard = match method {
            // A response to a server request must not wait for the handshake, which may be waiting for it.
            None => None,
            Some(_) if completes_handshake => Some(self.handshake_lock.lock().await),
            Some(_) => {
                drop(self.handshake_lock.lock().await);
                Some(self.notification_lock.lock().await)
            }
        };
        let headers = headers.unwrap_or_else(|| self.get_session_headers());
        let result = self.post_message(body, &headers, Some(CONTROL_MESSAGE_TIMEOUT)).await;
        if completes_handshake {
            self.start_event_listener();
        }
        let mut response = result?;
        if response.status().is_success() {
            return Ok(());
        }
        let body = self.read_body(&mut response).await?;
        Err(self.endpoint.describe_http_error(response.status(), response.headers(), &body))
    }
}
