//! The error type of the team server's request handlers, and its conversions.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pathrule_service::types::ServiceError;

use crate::console::layout::render_error_page;
use crate::error_status::get_error_code;

/// The SQLSTATE (`character_not_in_repertoire`) that PostgreSQL returns for text that contains a NUL.
const INVALID_CHARACTER_SQLSTATE: &str = "22021";

/// The result of a request handler or a database operation.
pub type HttpResult<T> = Result<T, HttpError>;

/// A failed request. Converting an internal error logs its details, and produces a generic message.
#[derive(Debug)]
pub struct HttpError {
    /// The response status.
    pub status: StatusCode,
    /// Complete sentences for the client.
    pub message: String,
}

impl HttpError {
    /// Creates an error with `status`.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// Creates a 400 error.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// Creates a 403 error.
    pub fn permission_denied(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    /// Creates a 404 error.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl<E: Into<anyhow::Error>> From<E> for HttpError {
    fn from(error: E) -> Self {
        let error = error.into();
        let sqlstate = error.downcast_ref().and_then(sqlx::Error::as_database_error).and_then(|error| error.code());
        if sqlstate.is_some_and(|sqlstate| sqlstate == INVALID_CHARACTER_SQLSTATE) {
            return Self::bad_request("Text must not contain a NUL character.");
        }
        tracing::error!("{error:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "An internal error occurred. The server's log has the details.")
    }
}

impl From<HttpError> for ServiceError {
    fn from(HttpError { status, message }: HttpError) -> Self {
        // A `ServiceError` message is a lowercase clause without a period, to which each front end appends a hint.
        let (first_character, rest) = message.trim_end_matches('.').split_at(message.ceil_char_boundary(1));
        Self::new(get_error_code(status), first_character.to_lowercase() + rest)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        render_error_page(self.status, &self.message)
    }
}
