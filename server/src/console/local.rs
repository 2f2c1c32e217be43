//! The single-user console server on loopback. A browser exchanges a single-use token for a session cookie.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};
use parking_lot::Mutex;
use pathrule_shared::WithHint;

use super::context::Console;
use super::layout::render_error_page;
use super::{assets, security};
use crate::secret::{generate_secret, hash_secret};

/// The server of `pathrule ui`, bound to a loopback port.
pub struct LocalConsoleServer {
    listener: TcpListener,
    auth_state: Arc<LocalAuthState>,
}

struct LocalAuthState {
    address: SocketAddr,
    /// The token of the current sign-in URL. It is replaced after each use.
    sign_in_token: Mutex<String>,
    /// The value of the session cookie.
    session_secret: String,
}

impl LocalConsoleServer {
    /// Binds `port` on 127.0.0.1, or any free port if it is 0. Fails if the port is unavailable.
    pub fn bind_port(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}"))
            .with_hint("omit --port to use any free port")?;
        listener.set_nonblocking(true)?;
        let auth_state = LocalAuthState {
            address: listener.local_addr()?,
            sign_in_token: Mutex::new(generate_secret()),
            session_secret: generate_secret(),
        };
        Ok(Self { listener, auth_state: Arc::new(auth_state) })
    }

    /// Returns the single-use URL that signs a browser in.
    pub fn get_sign_in_url(&self) -> String {
        self.auth_state.get_sign_in_url()
    }

    /// Serves `console` until the process is terminated. Prints a new sign-in URL to stderr after each sign-in.
    pub fn serve_console(self, console: Console) -> Result<()> {
        let router = super::build_router()
            .fallback(async || render_error_page(StatusCode::NOT_FOUND, "There is no such page."))
            .layer(Extension(console))
            .layer(middleware::from_fn_with_state(self.auth_state, authenticate_browser))
            .merge(assets::build_router())
            .layer(middleware::from_fn(require_loopback_host))
            .layer(middleware::from_fn(security::apply_browser_security));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { Ok(axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await?) })
    }
}

impl LocalAuthState {
    fn get_sign_in_url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.sign_in_token.lock())
    }

    /// Returns the session cookie's name. It includes the port, because browsers share cookies between ports.
    fn get_cookie_name(&self) -> String {
        format!("pathrule-{}", self.address.port())
    }

    /// Returns whether `token` is the current sign-in token, and replaces the token if it is.
    fn consume_token(&self, token: &str) -> bool {
        let mut sign_in_token = self.sign_in_token.lock();
        let is_valid = is_same_secret(token, &sign_in_token);
        if is_valid {
            *sign_in_token = generate_secret();
        }
        is_valid
    }
}

/// Compares the hashes of two secrets, so that the comparison's duration reveals nothing about `expected`.
fn is_same_secret(actual: &str, expected: &str) -> bool {
    hash_secret(actual) == hash_secret(expected)
}

/// Returns whether `Host` is a loopback name, and `Origin` is absent or equal to it.
///
/// This rejects DNS rebinding and other sites' scripts. Any port is accepted, so that port forwarding works.
fn is_loopback_request(headers: &HeaderMap) -> bool {
    let get_header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = get_header(header::HOST).unwrap_or_default();
    host.parse().is_ok_and(|authority: Authority| ["127.0.0.1", "localhost", "[::1]"].contains(&authority.host()))
        && get_header(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
}

async fn require_loopback_host(request: Request, next: Next) -> Response {
    if !is_loopback_request(request.headers()) {
        let message = "The console accepts requests only from its own pages, at 127.0.0.1 or localhost.";
        return render_error_page(StatusCode::FORBIDDEN, message);
    }
    next.run(request).await
}

/// Exchanges a valid `?token=` for the session cookie, and rejects other requests without that cookie (401).
async fn authenticate_browser(
    State(auth_state): State<Arc<LocalAuthState>>,
    cookies: CookieJar,
    request: Request,
    next: Next,
) -> Response {
    let has_session = cookies
        .get(&auth_state.get_cookie_name())
        .is_some_and(|cookie| is_same_secret(cookie.value(), &auth_state.session_secret));
    match request.uri().query().and_then(|query| query.strip_prefix("token=")) {
        Some(token) if auth_state.consume_token(token) => {
            _ = writeln!(io::stderr(), "Opened. For another browser, use {}", auth_state.get_sign_in_url());
            let cookie = Cookie::build((auth_state.get_cookie_name(), auth_state.session_secret.clone()))
                .path("/")
                .http_only(true)
                .same_site(SameSite::Lax);
            (cookies.add(cookie), Redirect::to("/")).into_response()
        }
        Some(_) if has_session => Redirect::to("/").into_response(),
        None if has_session => next.run(request).await,
        _ => render_error_page(
            StatusCode::UNAUTHORIZED,
            "Each link works once. Open the latest one that “pathrule ui” printed.",
        ),
    }
}
