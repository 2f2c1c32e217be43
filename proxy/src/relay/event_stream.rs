//! Reads server-sent events: the stream of one request, which is resumed if interrupted, and the GET stream of
//! server-initiated messages.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use pathrule_transport::jsonrpc::RawMessage;
use pathrule_transport::oauth::BrowserPolicy;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use sse_core::{SseDecoder, SseEvent};
use tokio::time::{Instant, sleep, timeout};

use super::backpressure::ThrottledBodyReader;
use super::body::{EVENT_STREAM_MEDIA_TYPE, create_event_decoder, is_event_stream};
use super::diagnostics::format_size_limit_error;
use super::message::{RelayRequest, ResponseLine};
use super::session::{self, SESSION_ID_HEADER};
use super::state::Relay;

const INITIAL_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A connection that stays open this long resets the backoff, even if it delivered no event.
const BACKOFF_RESET_THRESHOLD: Duration = Duration::from_secs(5);
/// A request fails after this many consecutive reconnections without progress, which take about 16 seconds.
const MAX_RESUME_ATTEMPTS: u32 = 6;
/// How long a stream may stay open after its response before the connection is dropped.
const STREAM_DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The state of one event stream, which persists across reconnections.
struct EventStreamState {
    decoder: SseDecoder,
    /// The minimum delay before reconnecting, from the server's `retry` field.
    retry_delay: Duration,
    /// The number of reconnections since the stream last made progress.
    reconnect_count: u32,
}

/// Why reading from one connection stopped.
enum StreamTermination {
    Responded(ResponseLine),
    Closed,
    Failed(anyhow::Error),
}

impl EventStreamState {
    fn new() -> Self {
        Self { decoder: create_event_decoder(), retry_delay: Duration::ZERO, reconnect_count: 0 }
    }

    fn get_last_event_id(&self) -> Option<HeaderValue> {
        self.decoder.last_event_id().filter(|id| !id.is_empty())?.parse().ok()
    }

    async fn wait_before_reconnect(&mut self) {
        let backoff = INITIAL_BACKOFF.saturating_mul(2_u32.saturating_pow(self.reconnect_count)).min(MAX_BACKOFF);
        self.reconnect_count = self.reconnect_count.saturating_add(1);
        self.decoder.reconnect();
        sleep(backoff.max(self.retry_delay)).await;
    }
}

/// Why the GET stream is no longer read.
#[derive(PartialEq)]
pub enum ListenerExit {
    /// The server does not offer a GET stream.
    Unsupported,
    /// The server no longer knows the session.
    SessionExpired,
}

fn is_retryable_status(status: StatusCode) -> bool {
    // 409 means that the server has not yet detected that the previous connection closed.
    matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..=599)
}

impl Relay {
    /// Reads events from `response` until the response to `request` arrives. An interrupted stream is resumed from its
    /// last event id in the session that `headers` identify, at most [`MAX_RESUME_ATTEMPTS`] times in a row.
    pub async fn read_streamed_response(
        &self,
        request: &RelayRequest,
        response: Response,
        headers: &HeaderMap,
    ) -> Result<ResponseLine> {
        let mut stream = EventStreamState::new();
        let mut termination = self.read_events(&mut stream, response, Some(request)).await?;
        loop {
            let cause = match termination {
                StreamTermination::Responded(response_line) => return Ok(response_line),
                StreamTermination::Closed => anyhow!("the server closed the stream"),
                StreamTermination::Failed(cause) => cause,
            };
            if request.stateless_version.is_some()
                || stream.get_last_event_id().is_none()
                || stream.reconnect_count >= MAX_RESUME_ATTEMPTS
            {
                return Err(cause.context("the event stream ended before the response, and the call may have run"));
            }
            stream.wait_before_reconnect().await;
            termination = match self.open_stream(&stream, headers).await {
                Ok(response) if response.status().is_success() && is_event_stream(&response) => {
                    self.read_events(&mut stream, response, Some(request)).await?
                }
                Ok(response) => {
                    if !is_retryable_status(response.status()) {
                        stream.decoder.clear();
                    }
                    StreamTermination::Failed(anyhow!("resuming the stream returned HTTP {}", response.status()))
                }
                Err(error) => StreamTermination::Failed(error),
            };
        }
    }

    /// Forwards the messages of the GET stream of the session that `headers` identify, reconnecting as needed.
    pub async fn run_event_listener(&self, headers: &HeaderMap) -> ListenerExit {
        let mut stream = EventStreamState::new();
        let mut has_opened = false;
        loop {
            match self.open_stream(&stream, headers).await {
                Ok(response) if response.status().is_success() && is_event_stream(&response) => {
                    has_opened = true;
                    _ = self.read_events(&mut stream, response, None).await;
                }
                Ok(mut response) if !is_retryable_status(response.status()) => {
                    let body = self.read_body(&mut response).await.unwrap_or_default();
                    // A 404 for the first GET only means that the server has no such route.
                    if has_opened
                        && headers.contains_key(SESSION_ID_HEADER)
                        && session::is_session_expired(response.status(), &body, None)
                    {
                        return ListenerExit::SessionExpired;
                    }
                    if stream.get_last_event_id().is_none() {
                        return ListenerExit::Unsupported;
                    }
                    // The server may have discarded only that event, so retry without `Last-Event-ID`.
                    stream.decoder.clear();
                }
                Ok(_) | Err(_) => {}
            }
            stream.wait_before_reconnect().await;
        }
    }

    async fn open_stream(&self, stream: &EventStreamState, headers: &HeaderMap) -> Result<Response> {
        let mut headers = headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM_MEDIA_TYPE));
        if let Some(id) = stream.get_last_event_id() {
            headers.insert("last-event-id", id);
        }
        self.endpoint.send_request(Method::GET, BrowserPolicy::Never, |request| request.headers(headers.clone())).await
    }

    /// Routes the events of one connection until it ends or delivers the response to `request`. An oversized event is
    /// an error if there is a `request`, and is logged otherwise.
    async fn read_events(
        &self,
        stream: &mut EventStreamState,
        mut response: Response,
        request: Option<&RelayRequest>,
    ) -> Result<StreamTermination> {
        let (opened_at, initial_event_id) = (Instant::now(), stream.get_last_event_id());
        let mut body_reader = ThrottledBodyReader::new(self);
        let termination = loop {
            let mut chunk = match body_reader.read_chunk(&mut response).await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break StreamTermination::Closed,
                Err(error) => break StreamTermination::Failed(error),
            };
            while let Some(event) = stream.decoder.next(&mut chunk) {
                body_reader = ThrottledBodyReader::new(self);
                match event {
                    Ok(SseEvent::Retry(delay)) => stream.retry_delay = Duration::from_millis(delay.into()),
                    Ok(SseEvent::Message(event)) if event.event == "message" => {
                        let messages = RawMessage::parse_messages(&event.data).unwrap_or_default();
                        if let Some(response_line) = self.route_messages(&messages, request).await {
                            // The connection is reused only if the body is read to its end.
                            let drain_body = async move { while let Ok(Some(_)) = response.chunk().await {} };
                            tokio::spawn(timeout(STREAM_DRAIN_TIMEOUT, drain_body));
                            return Ok(StreamTermination::Responded(response_line));
                        }
                    }
                    Ok(SseEvent::Message(_)) => {}
                    Err(_) if request.is_some() => bail!(format_size_limit_error("the server's response")),
                    Err(_) => self.log_error(&anyhow!(format_size_limit_error("a message from the server"))),
                }
            }
        };
        if opened_at.elapsed() >= BACKOFF_RESET_THRESHOLD || stream.get_last_event_id() != initial_event_id {
            stream.reconnect_count = 0;
        }
        Ok(termination)
    }
}
