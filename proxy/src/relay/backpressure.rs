//! Throttles the reading of response bodies, so that a backlog stays with the server instead of in this process.

use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use pathrule_transport::endpoint::format_root_cause;
use reqwest::Response;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::state::Relay;

/// A message that has reached this size needs one of `Relay::large_read_permits`.
const LARGE_READ_THRESHOLD_BYTES: usize = 4 << 10;
/// A large read releases its permit if the server sends nothing for this long.
const LARGE_READ_IDLE_TIMEOUT: Duration = Duration::from_millis(200);

/// Reads the chunks of one message.
pub struct ThrottledBodyReader<'a> {
    relay: &'a Relay,
    bytes_read: usize,
    permit: Option<SemaphorePermit<'a>>,
}

impl<'a> ThrottledBodyReader<'a> {
    /// Creates a reader that has read no bytes and holds no permit.
    pub fn new(relay: &'a Relay) -> Self {
        Self { relay, bytes_read: 0, permit: None }
    }

    /// Reads the next chunk of `response` once stdout has capacity. Returns `None` at the end of the body.
    pub async fn read_chunk(&mut self, response: &mut Response) -> Result<Option<Bytes>> {
        if self.bytes_read >= LARGE_READ_THRESHOLD_BYTES && self.permit.is_none() {
            self.permit = Some(self.relay.large_read_permits.acquire().await?);
        }
        self.relay.output.reserve_capacity().await;
        let chunk = if self.permit.is_some()
            && let Ok(chunk) = timeout(LARGE_READ_IDLE_TIMEOUT, response.chunk()).await
        {
            chunk
        } else {
            self.permit = None;
            response.chunk().await
        };
        let chunk = chunk.map_err(|error| anyhow!(format_root_cause(&error)))?;
        self.bytes_read += chunk.as_ref().map_or(0, Bytes::len);
        Ok(chunk)
    }
}
