//! Finds the parts of a URL and its headers that must be redacted from error messages.

use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::HeaderMap;

/// Shorter parts of a URL or header value are treated as ordinary words, and are not redacted.
const MIN_SECRET_BYTES: usize = 8;

/// Returns the parts of `url` and `headers` that no message may quote, longest first. Error pages and OAuth errors
/// often echo them.
pub(super) fn collect_secrets(url: &Url, headers: &HeaderMap) -> Vec<String> {
    let values = headers.values().filter_map(|value| value.to_str().ok());
    let components = [url.path(), url.query().unwrap_or_default(), url.username(), url.password().unwrap_or_default()];
    let parts = components.into_iter().chain(values).flat_map(|text| text.split(['/', '&', '=', ' ']).chain([text]));
    let mut secrets: Vec<String> =
        parts.flat_map(list_secret_encodings).filter(|part| part.len() >= MIN_SECRET_BYTES).collect();
    // The leading slash distinguishes a short path from an ordinary word.
    if url.path().len() > 1 && url.path() != "/mcp" {
        secrets.push(url.path().to_owned());
    }
    if let Some(query) = url.query() {
        secrets.push(format!("?{query}"));
    }
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

/// Returns `secret` verbatim, decoded and re-encoded, and the fragments that other escaping schemes leave intact.
fn list_secret_encodings(secret: &str) -> Vec<String> {
    let decoded = percent_decode_str(secret).decode_utf8_lossy();
    let encoded = decoded.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
    let fragments = decoded.split(['/', '&', '=', ' ', '+']).map(str::to_owned);
    fragments.chain([secret.to_owned(), decoded.to_string(), decoded.replace('+', " "), encoded]).collect()
}
