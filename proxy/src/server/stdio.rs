//! Serves one client on stdin and stdout.
//!
//! rmcp's stdio transport ignores a malformed line, drops a last line that has no line ending, and abandons pending
//! requests soon after stdin closes. This transport responds in all three cases.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use pathrule_shared::files;
use pathrule_shared::limits::MAX_MESSAGE_BYTES;
use pathrule_transport::jsonrpc::{INVALID_REQUEST, PARSE_ERROR, RawMessage, recover_request_id};
use pathrule_transport::stdio::{InputLine, StdoutWriter, read_line};
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, BufReader};
use tokio::sync::{mpsc, watch};

use super::handler::{LocalMcpHandler, ServiceFactory, ToolListingMode};

/// Serves the tools until stdin has closed and every request has a response, or until stdout has closed. Fails if stdin
/// cannot be read or the MCP handshake fails.
pub fn run_stdio_server(service_factory: ServiceFactory, listing_mode: ToolListingMode) -> Result<()> {
    let working_directory = files::resolve_path(&std::env::current_dir().unwrap_or_default());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
        let client = Arc::new(StdioPeer {
            output: StdoutWriter::spawn_writer(stdout),
            pending_request_ids: watch::Sender::default(),
        });
        let (sender, messages) = mpsc::channel(1);
        let transport = StdioTransport { client: client.clone(), messages, has_sent_request: false };
        let serve = async {
            Ok(LocalMcpHandler::new(service_factory, working_directory, listing_mode)
                .serve(transport)
                .await?
                .waiting()
                .await?)
        };
        let result: Result<()> = tokio::select! {
            read_result = client.read_messages(stdin, &sender) => read_result.context("cannot read stdin"),
            serve_result = serve => serve_result.map(drop),
            () = client.output.wait_until_closed() => Ok(()),
        };
        client.output.flush().await;
        result
    });
    // A thread may be blocked reading stdin.
    runtime.shutdown_background();
    result
}

/// The client's stdout queue, and the ids of its requests that have no response yet.
struct StdioPeer {
    output: StdoutWriter,
    pending_request_ids: watch::Sender<HashSet<RequestId>>,
}

impl StdioPeer {
    async fn read_messages(
        &self,
        stdin: impl AsyncRead + Unpin,
        messages: &mpsc::Sender<ClientJsonRpcMessage>,
    ) -> io::Result<()> {
        let mut stdin = BufReader::with_capacity(64 << 10, stdin);
        while let Some(line) = read_line(&mut stdin).await? {
            match line {
                InputLine::Complete(line) => {
                    if let Some(message) = self.parse_line(&line).await {
                        self.track_request(&message);
                        _ = messages.send(message).await;
                    }
                }
                InputLine::TooLong { head, tail } => {
                    let cause = format!("the message is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20);
                    self.reject_message(recover_request_id(&head, &tail), INVALID_REQUEST, cause).await;
                }
            }
        }
        _ = self.pending_request_ids.subscribe().wait_for(HashSet::is_empty).await;
        Ok(())
    }

    /// Parses `line`. If it is a malformed request, writes an error response and returns `None`.
    async fn parse_line(&self, line: &[u8]) -> Option<ClientJsonRpcMessage> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        if line.is_empty() {
            return None;
        }
        let error = match serde_json::from_slice(line) {
            Ok(message) => return Some(message),
            Err(error) => error,
        };
        // Never respond to a response or a notification: two peers could exchange errors indefinitely.
        let messages = str::from_utf8(line).ok().and_then(RawMessage::parse_messages).unwrap_or_default();
        if !matches!(&messages[..], [message] if message.is_response() || message.id.is_none()) {
            let (code, cause) = if error.is_data() {
                (INVALID_REQUEST, "the line is not one JSON-RPC 2.0 request".into())
            } else {
                (PARSE_ERROR, format!("the line is not JSON: {error}"))
            };
            self.reject_message(recover_request_id(line, line), code, cause).await;
        }
        None
    }

    async fn reject_message(&self, id: Option<Box<RawValue>>, code: i64, cause: String) {
        let response = json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": cause } });
        self.output.write_line(format!("{response}\n").into_bytes()).await;
    }

    fn track_request(&self, message: &ClientJsonRpcMessage) {
        match message {
            // A subscription has no response to wait for.
            JsonRpcMessage::Request(request)
                if !matches!(request.request, ClientRequest::SubscriptionsListenRequest(_)) =>
            {
                self.pending_request_ids.send_modify(|ids| _ = ids.insert(request.id.clone()));
            }
            JsonRpcMessage::Notification(notification) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notification.notification {
                    self.complete_request(cancelled.params.request_id.as_ref());
                }
            }
            _ => {}
        }
    }

    fn complete_request(&self, id: Option<&RequestId>) {
        self.pending_request_ids.send_if_modified(|ids| id.is_some_and(|id| ids.remove(id)));
    }
}

struct StdioTransport {
    client: Arc<StdioPeer>,
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    has_sent_request: bool,
}

impl Transport<RoleServer> for StdioTransport {
    type Error = serde_json::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        self.has_sent_request |= matches!(message, JsonRpcMessage::Request(_));
        let client = self.client.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            client.output.write_line(line).await;
            match &message {
                JsonRpcMessage::Response(response) => client.complete_request(Some(&response.id)),
                JsonRpcMessage::Error(error) => client.complete_request(error.id.as_ref()),
                _ => {}
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.messages.recv().await? {
                // Before the handshake, rmcp treats an unexpected response as a fatal error.
                JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) if !self.has_sent_request => {}
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}
