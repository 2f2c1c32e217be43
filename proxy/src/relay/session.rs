//! The session state of MCP revision 2025-11-25, and the detection of an expired session.

use std::collections::BTreeMap;
use std::sync::Arc;

use pathrule_transport::jsonrpc::{METHOD_NOT_FOUND, RESOURCE_NOT_FOUND, RawMessage, get_member, parse_string};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::task::AbortHandle;

use super::message::RelayRequest;

/// The header that identifies the session.
pub const SESSION_ID_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
/// The header that names the protocol revision.
pub const PROTOCOL_VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// The methods that [`RelaySession::record_request`] records.
pub const SESSION_STATE_METHODS: [&str; 4] =
    ["initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"];

/// The current session, and the requests needed to recreate it.
#[derive(Default)]
pub struct RelaySession {
    /// The session id and the negotiated protocol version, once they are known.
    pub headers: HeaderMap,
    /// The client's `initialize` request, once the server has accepted it.
    pub initialize_request: Option<Arc<RelayRequest>>,
    /// The requests whose effect lasts for the session, by resource URI. The empty key is for the log level.
    pub state_requests: BTreeMap<String, Arc<RelayRequest>>,
    /// The task that reads the GET stream.
    pub listener: Option<AbortHandle>,
}

impl RelaySession {
    /// Records `request` for replay in a new session, if `response` reports success.
    pub fn record_request(&mut self, request: &Arc<RelayRequest>, response: &RawMessage) {
        if response.result.is_none() {
            return;
        }
        match request.method.as_str() {
            "initialize" => {
                self.headers.extend(get_negotiated_version(response));
                self.initialize_request = Some(request.clone());
            }
            "logging/setLevel" => _ = self.state_requests.insert(String::new(), request.clone()),
            "resources/subscribe" if let Some(uri) = request.get_resource_uri() => {
                self.state_requests.insert(uri, request.clone());
            }
            "resources/unsubscribe" if let Some(uri) = request.get_resource_uri() => {
                self.state_requests.remove(&uri);
            }
            _ => {}
        }
    }
}

/// Returns the protocol version header for the `initialize` result in `response`.
pub fn get_negotiated_version(response: &RawMessage) -> Option<(HeaderName, HeaderValue)> {
    Some((PROTOCOL_VERSION_HEADER, parse_string(get_member(response.result?, "protocolVersion")?)?.parse().ok()?))
}

/// Returns a map that contains only the session id of `headers`, if there is one.
pub fn extract_session_header(headers: &HeaderMap) -> HeaderMap {
    let mut session_headers = HeaderMap::new();
    if let Some(id) = headers.get(SESSION_ID_HEADER) {
        session_headers.insert(SESSION_ID_HEADER, id.clone());
    }
    session_headers
}

/// Returns whether `status` and `body` mean that the server does not know the session, and so did not execute
/// `request`.
pub fn is_session_expired(status: StatusCode, body: &[u8], request: Option<&RelayRequest>) -> bool {
    let body = String::from_utf8_lossy(body);
    // A server that echoes the request id has parsed the request, and may have executed it.
    let is_request_response = |message: &RawMessage| {
        let text = message.error.and_then(|error| parse_string(get_member(error, "message")?)).unwrap_or_default();
        let is_about_session =
            text.to_lowercase().contains("session") && message.get_error_code() != Some(RESOURCE_NOT_FOUND);
        message.get_error_code() == Some(METHOD_NOT_FOUND)
            || request.is_some_and(|request| message.is_response_to(&request.id)) && !is_about_session
    };
    match status {
        StatusCode::NOT_FOUND => !RawMessage::parse_messages(&body).unwrap_or_default().iter().any(is_request_response),
        // After a restart, servers built on the TypeScript SDK send these instead of the 404 that MCP specifies.
        StatusCode::BAD_REQUEST => ["Bad Request: No valid session ID", "Bad Request: Server not initialized"]
            .iter()
            .any(|phrase| body.contains(phrase)),
        _ => false,
    }
}
