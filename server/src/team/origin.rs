//! The server's public origin, and the validation of its listen address, TLS and `--public-url` options.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use pathrule_shared::WithHint;
use pathrule_transport::http::is_loopback;
use url::Url;

/// The scheme, host and port at which clients reach the server.
pub struct PublicOrigin {
    /// The origin without a trailing slash, such as `https://rules.example.com`.
    pub url: String,
    /// Whether a reverse proxy terminates TLS, in which case its `X-Forwarded-For` entry is trusted.
    pub is_behind_proxy: bool,
    is_loopback: bool,
}

impl PublicOrigin {
    /// Creates the origin from `public_url`, or from `listen_address` if that is `None`.
    ///
    /// Fails if passwords and tokens would cross a network unencrypted, if the address is unspecified (`0.0.0.0`),
    /// or if `public_url` is more than an origin.
    pub fn new(listen_address: SocketAddr, has_certificate: bool, public_url: Option<&Url>) -> Result<Self> {
        let listen_url = Url::parse(&format!("{}://{listen_address}", if has_certificate { "https" } else { "http" }))?;
        let url = public_url.unwrap_or(&listen_url);
        let is_https = url.scheme() == "https";
        if !(is_https || url.scheme() == "http" && is_loopback(url)) {
            return Err(anyhow!("a server with a non-loopback address must use HTTPS"))
                .with_hint("give --tls-cert and --tls-key, or the https:// --public-url of a TLS proxy in front");
        }
        if public_url.is_none() && listen_address.ip().is_unspecified() {
            return Err(anyhow!("cannot derive the public URL from the unspecified address {}", listen_address.ip()))
                .with_hint("give the server's name with --public-url");
        }
        let origin = url.origin().ascii_serialization();
        if url.as_str() != format!("{origin}/") {
            return Err(anyhow!("the public URL must contain only a scheme, a host and a port"))
                .with_hint(format!("give the server a host name of its own, such as {origin}"));
        }
        Ok(Self { url: origin, is_behind_proxy: is_https && !has_certificate, is_loopback: is_loopback(url) })
    }

    /// Builds the absolute URL of `path`, which is empty or starts with a slash.
    pub fn build_url(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    /// Returns whether clients connect with HTTPS.
    pub fn is_https(&self) -> bool {
        self.url.starts_with("https:")
    }

    /// Returns whether a request may have `host`. A loopback origin accepts only loopback hosts, to prevent DNS
    /// rebinding.
    pub fn accepts_host(&self, host: &str) -> bool {
        !self.is_loopback || Url::parse(&format!("http://{host}")).is_ok_and(|url| is_loopback(&url))
    }
}
