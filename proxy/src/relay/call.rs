//! Forwards one request to the server, and writes exactly one response for it to the client.

use std::sync::Arc;

use anyhow::Result;
use pathrule_transport::jsonrpc::{TRANSPORT_ERROR, format_error_line};
use reqwest::header::HeaderMap;

use super::diagnostics::print_warning;
use super::message::{RelayRequest, ResponseLine};
use super::pending::RequestSequence;
use super::session::{self, SESSION_ID_HEADER};
use super::state::Relay;

impl Relay {
    /// Forwards `request`, and writes its response or a transport error to the client, unless another task has already
    /// removed `sequence` from the pending requests.
    pub async fn handle_request(self: &Arc<Self>, sequence: RequestSequence, request: Arc<RelayRequest>) {
        let handshake_guard = self.handshake_lock.lock().await;
        // Later messages depend on the response to `initialize`, so only that request retains the guard.
        let handshake_guard = (request.method == "initialize").then_some(handshake_guard);
        let result = if handshake_guard.is_some() {
            self.initialize_session(&request).await
        } else {
            self.forward_request(&request).await
        };
        let line = match result {
            Ok(response_line) => self.process_response(&request, response_line),
            Err(error) => {
                let cause = self.endpoint.format_redacted_error(&error);
                print_warning(&format!("{}: {cause}", request.method.escape_debug()));
                format_error_line(&request.id, TRANSPORT_ERROR, &cause)
            }
        };
        if let Some(output_permit) = self.output.reserve_capacity().await
            && self.pending_requests.take_by_sequence(sequence).is_some()
        {
            output_permit.send(line);
        }
    }

    async fn initialize_session(&self, request: &RelayRequest) -> Result<ResponseLine> {
        Box::pin(self.end_session()).await;
        let response = self.post_message(&request.body, &self.build_request_headers(request), None).await?;
        let headers = session::extract_session_header(response.headers());
        // The server may send a request before it responds, and the client's response to it needs the session id.
        self.session.lock().headers = headers.clone();
        self.read_response(request, response, &headers).await
    }

    /// Posts `request` and reads its response. If the session has expired, renews it and retries once.
    async fn forward_request(self: &Arc<Self>, request: &RelayRequest) -> Result<ResponseLine> {
        let _connection_permit = self.connection_permits.acquire().await?;
        self.output.reserve_capacity().await;
        let mut headers = self.build_request_headers(request);
        let mut response = self.post_message(&request.body, &headers, None).await?;
        if response.status().is_client_error() && headers.contains_key(SESSION_ID_HEADER) {
            let body = self.read_body(&mut response).await?;
            if !session::is_session_expired(response.status(), &body, Some(request)) {
                return self.parse_response_body(request, &response, &body).await;
            }
            Box::pin(self.renew_session(&headers)).await?;
            headers = self.build_request_headers(request);
            response = self.post_message(&request.body, &headers, None).await?;
        }
        self.read_response(request, response, &headers).await
    }

    fn build_request_headers(&self, request: &RelayRequest) -> HeaderMap {
        if let Some(version) = &request.stateless_version
            && let Some(message) = request.parse_message()
        {
            return self.tool_headers.lock().build_headers(&message, version.clone());
        }
        self.get_session_headers()
    }

    /// Records the state that later messages depend on, and returns the line to write to the client.
    fn process_response(&self, request: &Arc<RelayRequest>, response_line: ResponseLine) -> Vec<u8> {
        match (&request.stateless_version, request.method.as_str()) {
            (Some(_), "tools/list") => {
                if let Some(filtered) = self.tool_headers.lock().register_tools(&response_line.parse_message()) {
                    return (filtered + "\n").into_bytes();
                }
            }
            (None, method) if session::SESSION_STATE_METHODS.contains(&method) => {
                self.session.lock().record_request(request, &response_line.parse_message());
            }
            _ => {}
        }
        response_line.into_line()
    }
}
