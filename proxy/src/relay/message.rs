//! A request from the client and the response to it, each stored as its source text.

use bytes::Bytes;
use pathrule_transport::jsonrpc::{RawMessage, get_member, parse_string};
use reqwest::header::HeaderValue;
use serde_json::value::RawValue;

/// A JSON-RPC request from the client.
pub struct RelayRequest {
    /// The request id, as the client wrote it.
    pub id: Box<RawValue>,
    /// The method name.
    pub method: String,
    /// The source text of the request.
    pub body: Bytes,
    /// The protocol revision in the request's `_meta`. `None` if the request belongs to a session.
    pub stateless_version: Option<HeaderValue>,
}

impl RelayRequest {
    /// Parses `body`.
    pub fn parse_message(&self) -> Option<RawMessage<'_>> {
        RawMessage::parse_messages(str::from_utf8(&self.body).ok()?)?.pop()
    }

    /// Returns the `uri` parameter, if there is one.
    pub fn get_resource_uri(&self) -> Option<String> {
        parse_string(get_member(self.parse_message()?.params?, "uri")?)
    }
}

/// A valid JSON-RPC response, as one newline-terminated line.
pub struct ResponseLine(Vec<u8>);

impl ResponseLine {
    /// Converts `message` to the response to `request`, restoring the id if the server omitted or rounded it.
    pub fn new(request: &RelayRequest, message: &RawMessage) -> Self {
        if message.is_response_to(&request.id) {
            return Self(message.to_line());
        }
        Self((message.format_with_id(&request.id).replace(['\r', '\n'], "") + "\n").into_bytes())
    }

    /// Parses the line.
    pub fn parse_message(&self) -> RawMessage<'_> {
        str::from_utf8(&self.0)
            .ok()
            .and_then(|line| RawMessage::parse_messages(line)?.pop())
            .expect("a `ResponseLine` is built from a parsed message")
    }

    /// Returns the bytes of the line.
    pub fn into_line(self) -> Vec<u8> {
        self.0
    }
}
