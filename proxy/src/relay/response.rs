//! Reads the HTTP response to a POST, as JSON or as an event stream, and extracts the JSON-RPC response from it.

use anyhow::Result;
use pathrule_transport::jsonrpc::RawMessage;
use reqwest::Response;
use reqwest::header::HeaderMap;

use super::body::is_event_stream;
use super::message::{RelayRequest, ResponseLine};
use super::state::Relay;

impl Relay {
    /// Reads the JSON-RPC response to `request` from `response`. `headers` identify the session in which an interrupted
    /// event stream can be resumed.
    pub async fn read_response(
        &self,
        request: &RelayRequest,
        mut response: Response,
        headers: &HeaderMap,
    ) -> Result<ResponseLine> {
        if response.status().is_success() && is_event_stream(&response) {
            return Box::pin(self.read_streamed_response(request, response, headers)).await;
        }
        let body = self.read_body(&mut response).await?;
        self.parse_response_body(request, &response, &body).await
    }

    /// Extracts the response to `request` from `body`, and routes the other messages in it. Fails with a description of
    /// the HTTP `response` if there is none.
    pub async fn parse_response_body(
        &self,
        request: &RelayRequest,
        response: &Response,
        body: &[u8],
    ) -> Result<ResponseLine> {
        let response_line = match RawMessage::parse_messages(&String::from_utf8_lossy(body)).as_deref() {
            Some([message]) if message.is_response() => Some(ResponseLine::new(request, message)),
            Some(messages) => self.route_messages(messages, Some(request)).await,
            None => None,
        };
        response_line.ok_or_else(|| self.endpoint.describe_http_error(response.status(), response.headers(), body))
    }
}
