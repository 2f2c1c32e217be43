//! The mapping between service error codes and HTTP statuses, for the console and the `/sync` endpoint.

use axum::http::StatusCode;
use pathrule_service::types::{ErrorCode, ServiceError};

/// Returns the HTTP status of a response that reports `error`.
pub fn get_error_status(error: &ServiceError) -> StatusCode {
    get_code_status(error.code)
}

fn get_code_status(code: ErrorCode) -> StatusCode {
    match code {
        ErrorCode::InvalidArgs => StatusCode::BAD_REQUEST,
        ErrorCode::PermissionDenied => StatusCode::FORBIDDEN,
        ErrorCode::NotFound => StatusCode::NOT_FOUND,
        ErrorCode::Conflict | ErrorCode::Duplicate | ErrorCode::NeedsReview => StatusCode::CONFLICT,
        ErrorCode::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        ErrorCode::Offline => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Returns the error code of a handler that failed with `status`.
///
/// It is never a code that describes an item or a connection, because `status` alone does not identify one.
pub fn get_error_code(status: StatusCode) -> ErrorCode {
    let default_code = if status.is_client_error() { ErrorCode::InvalidArgs } else { ErrorCode::Failed };
    let specific_codes = [ErrorCode::PermissionDenied, ErrorCode::NotFound];
    specific_codes.into_iter().find(|&code| get_code_status(code) == status).unwrap_or(default_code)
}
