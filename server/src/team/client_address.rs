//! Extracts the client's IP address for rate limiting.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::HeaderMap;
use axum::http::request::Parts;

use super::error::{HttpError, HttpResult};
use super::state::SharedState;

/// The client's IPv4 address, or the /64 prefix of its IPv6 address.
pub struct ClientAddress(pub IpAddr);

impl FromRequestParts<SharedState> for ClientAddress {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &SharedState) -> HttpResult<Self> {
        let ConnectInfo(peer_address) = ConnectInfo::<SocketAddr>::from_request_parts(parts, state).await?;
        let forwarded_address = if state.origin.is_behind_proxy { parse_forwarded_for(&parts.headers) } else { None };
        Ok(Self(match forwarded_address.unwrap_or(peer_address.ip()).to_canonical() {
            // One subscriber controls an entire /64 prefix.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        }))
    }
}

/// Parses the last `X-Forwarded-For` entry, which the proxy appended. A client can forge the earlier entries.
fn parse_forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let last_header = headers.get_all("x-forwarded-for").iter().next_back()?;
    last_header.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
}
