//! An HTTP endpoint and the credentials sent with each request: the user's headers, or an OAuth token after the server
//! has sent a challenge.

mod secrets;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use pathrule_shared::{StateDirectory, WithHint, env, hint};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};

use self::secrets::collect_secrets;
use crate::http;
use crate::oauth::{BearerChallenge, BrowserPolicy, ClientOptions, OAuthSession};

const MAX_REDIRECTS: usize = 5;
/// Allows one token refresh, one sign-in and one scope upgrade per request.
const MAX_AUTHORIZATION_ATTEMPTS: usize = 3;
const MAX_EXCERPT_CHARS: usize = 200;
const REDACTION_PLACEHOLDER: &str = "[hidden]";
/// Limits how much of an error response is read in order to quote it.
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);
/// A header whose name contains one of these substrings is treated as an API key.
const API_KEY_HEADER_SUBSTRINGS: [&str; 4] = ["key", "token", "secret", "auth"];

/// A server URL with its HTTP client and credentials.
pub struct Endpoint {
    url: Url,
    client: Client,
    /// `None` if the URL or an `Authorization` header supplies credentials.
    oauth_session: Option<Arc<OAuthSession>>,
    has_api_key_header: bool,
    /// The strings to redact from error messages, longest first.
    secrets: Vec<String>,
}

impl Endpoint {
    /// Creates an endpoint for `url` without sending a request.
    ///
    /// Each of `headers` has the form `Name: value`, where `${NAME}` expands to an environment variable. Fails if a
    /// header is malformed or references an unset variable.
    pub fn new(
        url: Url,
        headers: &[String],
        client_options: ClientOptions,
        state_directory: &StateDirectory,
    ) -> Result<Self> {
        let mut default_headers = HeaderMap::new();
        for header in headers {
            let (name, template) = split_header(header)?;
            let mut value = HeaderValue::from_str(expand_variables(template)?.trim())
                .with_context(|| format!("the value of the header {name} contains a control character"))?;
            value.set_sensitive(true);
            default_headers.append(name, value);
        }
        let has_credentials = default_headers.contains_key(AUTHORIZATION) || !url.username().is_empty();
        let oauth_session = if has_credentials {
            None
        } else {
            Some(Arc::new(OAuthSession::load_session(state_directory, url.clone(), client_options)))
        };
        let has_api_key_header = default_headers
            .keys()
            .any(|name| API_KEY_HEADER_SUBSTRINGS.iter().any(|substring| name.as_str().contains(substring)));
        let secrets = collect_secrets(&url, &default_headers);
        let origin = url.origin();
        // Follow only same-origin 307 and 308 redirects. Any other would turn a POST into a GET, or disclose headers
        // and messages to a third party.
        let redirect_policy = Policy::custom(move |attempt| {
            let method_preserving_statuses = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];
            let is_safe = method_preserving_statuses.contains(&attempt.status()) && attempt.url().origin() == origin;
            if is_safe && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        let client =
            http::create_client_builder(&url)?.default_headers(default_headers).redirect(redirect_policy).build()?;
        Ok(Self { url, client, oauth_session, has_api_key_header, secrets })
    }

    /// Returns the OAuth session, or `None` if the URL or an `Authorization` header supplies credentials.
    pub fn get_oauth_session(&self) -> Option<&OAuthSession> {
        self.oauth_session.as_deref()
    }

    /// Sends a `method` request, to which `configure_request` adds the headers and body.
    ///
    /// The request is retried only after a bearer challenge, at most three times. Fails on a connection error, or if no
    /// token can be obtained under `browser_policy`. An HTTP error status is returned as a response.
    pub async fn send_request(
        &self,
        method: Method,
        browser_policy: BrowserPolicy,
        configure_request: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut authorization_count = 0;
        loop {
            let token = self.get_oauth_session().and_then(OAuthSession::get_access_token);
            let mut request = configure_request(self.client.request(method.clone(), self.url.clone()));
            if let Some(token) = &token {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(|error| self.describe_transport_error(&error))?;
            let Some(oauth_session) = &self.oauth_session else { return Ok(response) };
            if response.status() != StatusCode::UNAUTHORIZED {
                oauth_session.record_token_accepted(token.as_deref());
            }
            let is_api_key_rejected =
                self.has_api_key_header && token.is_none() && !response.headers().contains_key(WWW_AUTHENTICATE);
            if is_api_key_rejected || authorization_count >= MAX_AUTHORIZATION_ATTEMPTS {
                return Ok(response);
            }
            let Some(challenge) = BearerChallenge::from_response(&response) else {
                return Ok(response);
            };
            authorization_count += 1;
            if let Err(error) = oauth_session.handle_challenge(challenge, token, browser_policy).await {
                let status = response.status();
                let body = tokio::time::timeout(ERROR_BODY_TIMEOUT, read_error_body(response)).await;
                let excerpt = self.format_body_excerpt(&body.ok().flatten().unwrap_or_default());
                return Err(error.context(format!("the server returned HTTP {status}{excerpt}, and sign-in failed")));
            }
        }
    }

    fn describe_transport_error(&self, error: &reqwest::Error) -> anyhow::Error {
        let origin = self.url.origin().ascii_serialization();
        if error.is_connect() {
            return anyhow!("cannot connect to {origin}: {}", format_root_cause(error));
        }
        anyhow!("{origin} did not respond, and may have run the call: {}", format_root_cause(error))
    }

    /// Builds the error for an HTTP response that contains no JSON-RPC response. It names the origin of a redirect, or
    /// quotes a redacted excerpt of `body`.
    pub fn describe_http_error(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> anyhow::Error {
        if let Some(target) = headers.get(LOCATION).and_then(|target| self.url.join(target.to_str().ok()?).ok())
            && status.is_redirection()
        {
            let origin = target.origin().ascii_serialization();
            return anyhow!("the server redirects to an address at {origin} (HTTP {status}); give the final URL");
        }
        anyhow!("the server returned HTTP {status} with no JSON-RPC response{}", self.format_body_excerpt(body))
    }

    /// Returns a colon and the start of `body` on one line, or an empty string if `body` is blank.
    fn format_body_excerpt(&self, body: &[u8]) -> String {
        // Redact before truncating, because a truncated secret would no longer match.
        let body = self.redact_secrets(&String::from_utf8_lossy(body));
        let words = body.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let excerpt: String = words.flat_map(|word| " ".chars().chain(word.chars())).take(MAX_EXCERPT_CHARS).collect();
        if excerpt.is_empty() { excerpt } else { format!(":{excerpt}") }
    }

    /// Formats `error`, its causes and its hint as one line, with credentials replaced by `[hidden]`.
    pub fn format_redacted_error(&self, error: &anyhow::Error) -> String {
        match hint::split_message_and_hint(error) {
            (message, Some(hint)) => self.redact_secrets(&format!("{message}; {hint}")),
            (message, None) => self.redact_secrets(&message),
        }
    }

    fn redact_secrets(&self, text: &str) -> String {
        let mut redacted = text.to_owned();
        if let Some(token) = self.get_oauth_session().and_then(OAuthSession::get_access_token) {
            redacted = redacted.replace(&*token, REDACTION_PLACEHOLDER);
        }
        for secret in &self.secrets {
            redacted = redacted.replace(secret, REDACTION_PLACEHOLDER);
        }
        redacted
    }
}

async fn read_error_body(mut response: Response) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BODY_BYTES
        && let Some(chunk) = response.chunk().await.ok()?
    {
        body.extend_from_slice(&chunk);
    }
    Some(body)
}

/// Returns the message of the innermost source of `error`.
pub fn format_root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    anyhow::Chain::new(error).last().map(ToString::to_string).unwrap_or_default()
}

/// Parses `input` as an HTTP or HTTPS URL. The error never quotes `input`, which may contain a secret.
pub fn parse_url(input: &str) -> Result<Url> {
    let url = Url::parse(input).context("the server's URL is not valid").and_then(|url| match url.scheme() {
        "http" | "https" => Ok(url),
        _ => bail!("the server's URL does not start with https:// or http://"),
    });
    url.with_hint("give it in full, as in https://example.com/mcp")
}

/// Splits a `Name: value` argument into its name and unexpanded value. Fails if `input` does not start with a valid
/// header name and a colon.
pub fn split_header(input: &str) -> Result<(HeaderName, &str)> {
    let header = input.split_once(':').and_then(|(name, value)| Some((name.trim().parse().ok()?, value)));
    header.context("a --header does not start with a name and a colon").with_hint("write it as 'X-Api-Key: ${API_KEY}'")
}

/// Replaces each `${NAME}` in `template` with the trimmed value of that environment variable.
fn expand_variables(template: &str) -> Result<String> {
    let mut parts = template.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}').context("a --header has a `${` with no `}`")?;
        let value = env::get_string_variable(name)
            .with_context(|| format!("a --header uses the variable {name}, which is not set"))
            .with_hint("set it in the environment that the client gives this server")?;
        expanded.extend([value.trim(), rest]);
    }
    Ok(expanded)
}
