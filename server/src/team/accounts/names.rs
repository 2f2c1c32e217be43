//! Validates the display names of users, workspaces, tokens and OAuth clients.

use crate::team::error::{HttpError, HttpResult};

const MAX_NAME_CHARS: usize = 80;

/// Returns `input` trimmed. Fails with 400 if it is empty, exceeds [`MAX_NAME_CHARS`] or contains a control character.
pub fn validate_name(input: &str) -> HttpResult<&str> {
    let name = input.trim();
    if name.is_empty() || name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
        return Err(HttpError::bad_request(format!("A name must be one line of 1 to {MAX_NAME_CHARS} characters.")));
    }
    Ok(name)
}
