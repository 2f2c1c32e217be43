//! Browser security for every page: a strict content security policy, and cross-site request forgery protection.

use axum::extract::Request;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::layout::render_error_page;

/// The default content security policy. `form-action` must be its last directive, so that a page whose form redirects
/// to another origin can remove or extend it.
pub const DEFAULT_CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'";

const DEFAULT_HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, DEFAULT_CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    // With `no-referrer`, browsers would submit same-origin forms with `Origin: null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Rejects cross-origin requests with an unsafe method (403), and adds the security headers that the handler did not
/// set. Apply this middleware to every route that is authenticated by a cookie.
pub async fn apply_browser_security(request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || !is_cross_origin(&request) {
        next.run(request).await
    } else {
        render_error_page(StatusCode::FORBIDDEN, "Another site sent this request, so nothing was changed.")
    };
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Returns whether a page of another origin initiated `request`.
///
/// Browsers send `Sec-Fetch-Site` to HTTPS and loopback servers, and `Origin` with every form. A request with neither
/// header comes from a non-browser client, which has no access to a browser's cookies.
fn is_cross_origin(request: &Request) -> bool {
    let get_header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    match (get_header("sec-fetch-site"), get_header("origin")) {
        // `Sec-Fetch-Site` takes precedence, because a reverse proxy may have rewritten `Host`.
        (Some(fetch_site), _) => !matches!(fetch_site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let host = get_header("host").or(request.uri().authority().map(|authority| authority.as_str()));
            origin.split_once("://").is_none_or(|(_, authority)| Some(authority) != host)
        }
        (None, None) => false,
    }
}
