//! The error type of the service API. It has a code for callers to branch on, and is serialized in sync responses.

use std::fmt;

use pathrule_shared::{OutsideWorkspaceError, hint, word_enum};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::stored_item::StoredItem;

/// The maximum length of an unknown id that an error message quotes.
const MAX_QUOTED_ID_BYTES: usize = 200;

/// A result whose error type defaults to [`ServiceError`].
pub type Result<T, E = ServiceError> = std::result::Result<T, E>;

word_enum! {
    /// The category of a [`ServiceError`].
    ErrorCode {
        /// The item is not at the expected version.
        Conflict = "conflict",
        /// The node already has an item with the same kind and title.
        Duplicate = "duplicate",
        /// The item, revision or workspace does not exist.
        NotFound = "not_found",
        /// The request is invalid.
        InvalidArgs = "invalid_args",
        /// The change weakens a rule, so it was stored as a proposal and not applied.
        NeedsReview = "needs_review",
        /// The team server is unreachable.
        Offline = "offline",
        /// The caller is not authenticated, or not authorized.
        PermissionDenied = "permission_denied",
        /// Any other failure, such as an I/O error.
        Failed = "failed",
    }
}

/// A failed service call. It is displayed and serialized as `MESSAGE; HINT`, so that a peer of any version shows the
/// hint. A front end can add its own hint, based on `code`.
#[derive(Clone, Debug, thiserror::Error, Deserialize)]
pub struct ServiceError {
    /// The error category.
    pub code: ErrorCode,
    /// The description of the failure.
    pub message: String,
    /// The suggested fix. In an error from the team server, it is part of `message`.
    #[serde(skip)]
    pub hint: Option<String>,
    /// The current item, for [`ErrorCode::Conflict`].
    pub current: Option<Box<StoredItem>>,
    /// The id of the existing item, for [`ErrorCode::Duplicate`].
    pub existing_id: Option<String>,
}

impl ServiceError {
    /// Creates an error that references no item.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, current: None, existing_id: None }
    }

    /// Sets the suggested fix to `hint`.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Creates an [`ErrorCode::InvalidArgs`] error.
    pub fn invalid_arguments(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArgs, message)
    }

    /// Creates an [`ErrorCode::NotFound`] error for the item `id`, which suggests `closest_id` if it is set.
    pub fn item_not_found(id: &str, closest_id: Option<&str>) -> Self {
        let id = &id[..id.floor_char_boundary(MAX_QUOTED_ID_BYTES)];
        let hint = closest_id.map(|closest_id| format!("did you mean `{closest_id}`?"));
        Self { hint, ..Self::new(ErrorCode::NotFound, format!("no item has the id `{id}`")) }
    }

    /// Creates an [`ErrorCode::Conflict`] error that contains the `current` item.
    pub fn version_conflict(current: StoredItem) -> Self {
        let message = format!("`{}` has changed, and is now at version {}", current.item.id, current.item.version);
        Self { current: Some(Box::new(current)), ..Self::new(ErrorCode::Conflict, message) }
    }
}

impl fmt::Display for ServiceError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(formatter, "{}; {hint}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl Serialize for ServiceError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("ServiceError", 4)?;
        fields.serialize_field("code", &self.code)?;
        fields.serialize_field("message", &self.to_string())?;
        fields.serialize_field("current", &self.current)?;
        fields.serialize_field("existing_id", &self.existing_id)?;
        fields.end()
    }
}

impl From<anyhow::Error> for ServiceError {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            let (message, hint) = hint::split_message_and_hint(&error);
            Self { hint, ..Self::new(ErrorCode::Failed, message) }
        })
    }
}

impl From<serde_json::Error> for ServiceError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(ErrorCode::Failed, error.to_string())
    }
}

impl From<OutsideWorkspaceError> for ServiceError {
    fn from(error: OutsideWorkspaceError) -> Self {
        Self::invalid_arguments(error.to_string()).with_hint("write paths from its root, as in /web")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hint_is_serialized_in_message_and_displayed_once() {
        let error = ServiceError::invalid_arguments("the title is empty").with_hint("pass --title");
        let json = serde_json::to_string(&error).unwrap();
        let expected_json =
            r#"{"code":"invalid_args","message":"the title is empty; pass --title","current":null,"existing_id":null}"#;
        assert_eq!(json, expected_json);
        assert_eq!(serde_json::from_str::<ServiceError>(&json).unwrap().to_string(), error.to_string());
    }
}
