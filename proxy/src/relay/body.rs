//! Reads a complete response body, within the message size limit.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use pathrule_shared::limits::MAX_MESSAGE_BYTES;
use pathrule_transport::jsonrpc::RawMessage;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_core::{SseDecoder, SseEvent};

use super::backpressure::ThrottledBodyReader;
use super::diagnostics::format_size_limit_error;
use super::state::Relay;

/// The media type of server-sent events.
pub const EVENT_STREAM_MEDIA_TYPE: &str = "text/event-stream";

/// Returns whether the `Content-Type` of `response` is `text/event-stream`.
pub fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(EVENT_STREAM_MEDIA_TYPE))
}

/// Returns the data of the first event in the complete stream `body` that contains a JSON-RPC response.
fn find_response_event(body: &[u8]) -> Option<Vec<u8>> {
    let (mut decoder, mut remaining) = (create_event_decoder(), Bytes::copy_from_slice(body));
    while let Some(event) = decoder.next(&mut remaining) {
        if let Ok(SseEvent::Message(event)) = event
            && RawMessage::parse_messages(&event.data)
                .is_some_and(|messages| messages.iter().any(RawMessage::is_response))
        {
            return Some(event.data.as_bytes().to_vec());
        }
    }
    None
}

/// Creates a decoder that rejects events over [`MAX_MESSAGE_BYTES`].
pub fn create_event_decoder() -> SseDecoder {
    SseDecoder::with_limit(const { NonZeroUsize::new(MAX_MESSAGE_BYTES).unwrap() })
}

impl Relay {
    /// Reads the body of `response`. Fails if it is truncated or exceeds [`MAX_MESSAGE_BYTES`].
    ///
    /// An error response may be labelled as an event stream, whether or not it is one. If it is, this returns the
    /// JSON-RPC response in it.
    pub async fn read_body(&self, response: &mut Response) -> Result<Vec<u8>> {
        ensure!(
            response.content_length().unwrap_or(0) <= MAX_MESSAGE_BYTES as u64,
            format_size_limit_error("the server's response")
        );
        let mut body = Vec::new();
        let mut body_reader = ThrottledBodyReader::new(self);
        while let Some(chunk) = body_reader.read_chunk(response).await.context("the server's response was truncated")? {
            ensure!(body.len() + chunk.len() <= MAX_MESSAGE_BYTES, format_size_limit_error("the server's response"));
            body.extend_from_slice(&chunk);
        }
        if is_event_stream(response)
            && let Some(event_data) = find_response_event(&body)
        {
            return Ok(event_data);
        }
        Ok(body)
    }
}
