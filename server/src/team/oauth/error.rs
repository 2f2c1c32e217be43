//! The JSON error response of the OAuth endpoints.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::team::error::HttpError;

/// An error response with the fields `error` and `error_description`.
pub struct OAuthError {
    status: StatusCode,
    code: &'static str,
    description: String,
}

impl OAuthError {
    /// Creates an error with the OAuth error `code`. The status is 401 for an authentication failure, otherwise 400.
    pub fn new(code: &'static str, description: impl Into<String>) -> Self {
        let status = match code {
            "invalid_client" | "invalid_token" => StatusCode::UNAUTHORIZED,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, code, description: description.into() }
    }
}

impl From<HttpError> for OAuthError {
    fn from(HttpError { status, message }: HttpError) -> Self {
        let code = if status.is_server_error() { "server_error" } else { "invalid_request" };
        Self { status, code, description: message }
    }
}

impl From<sqlx::Error> for OAuthError {
    fn from(error: sqlx::Error) -> Self {
        HttpError::from(error).into()
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.code, "error_description": self.description }))).into_response()
    }
}
