//! Parses the bearer challenge of a 401 or 403 response.

use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;

/// A server's request for a bearer token, or for a token with more scopes.
pub struct BearerChallenge {
    /// The `WWW-Authenticate` value, if the server sent one.
    pub header: Option<String>,
    /// The space-separated scopes that an otherwise valid token lacks.
    pub missing_scopes: Option<String>,
}

impl BearerChallenge {
    /// Returns the challenge of a 401 response, or of a 403 response with `insufficient_scope`. Returns `None` for any
    /// other response, and for another authentication scheme.
    pub fn from_response(response: &Response) -> Option<Self> {
        let status = response.status();
        if status != StatusCode::UNAUTHORIZED && status != StatusCode::FORBIDDEN {
            return None;
        }
        let mut challenges =
            response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let header = challenges.find(|challenge| challenge.to_ascii_lowercase().contains("bearer")).map(str::to_owned);
        if status == StatusCode::UNAUTHORIZED {
            // Servers of MCP revision 2025-03-26 send no `WWW-Authenticate` header.
            let accepts_bearer = header.is_some() || !response.headers().contains_key(WWW_AUTHENTICATE);
            return accepts_bearer.then_some(Self { header, missing_scopes: None });
        }
        let params = WWWAuthenticateParams::parse(header.as_deref()?, response.url());
        params.is_insufficient_scope().then(|| Self { header, missing_scopes: Some(params.scope.unwrap_or_default()) })
    }
}
