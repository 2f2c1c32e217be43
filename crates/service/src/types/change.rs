//! Write requests, their authors and their results.

use std::fmt;

use pathrule_shared::Kind;
use pathrule_shared::item::ContentHash;
use pathrule_shared::layer::Layer;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A request to change one item.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Change {
    /// Creates an item.
    Create {
        /// The kind of the new item.
        kind: Kind,
        /// The layer that stores the new item.
        layer: Layer,
        /// The text from which the id is derived. Defaults to the title. An id that is in use gets a numeric suffix.
        name: Option<String>,
        /// The content, applied to an empty file.
        patch: Patch,
        /// Whether to create the item even if its node has one with the same kind, layer and title.
        allow_duplicate: bool,
    },
    /// Edits an item.
    Update {
        /// The item id.
        id: String,
        /// The version that the item must have. Required if `patch` replaces the body or the whole file.
        expected: Option<ContentHash>,
        /// The edits to apply.
        patch: Patch,
    },
    /// Moves an item to the trash.
    Delete {
        /// The item id.
        id: String,
        /// The version that the item must have.
        expected: Option<ContentHash>,
    },
    /// Restores an item from the trash.
    Restore {
        /// The item id.
        id: String,
    },
    /// Restores the text that an item had before a revision, or rejects the revision if it is a proposal.
    Revert {
        /// The item id.
        id: String,
        /// The revision number. Defaults to the item's latest applied revision.
        revision: Option<i64>,
        /// The version that the item must have. If `None`, any change since `revision` is a conflict.
        expected: Option<ContentHash>,
    },
    /// Applies a proposal, or removes an assistant's applied revision from the review queue. Only a user may approve.
    #[serde(rename = "keep")]
    Approve {
        /// The item id.
        id: String,
        /// The revision number.
        revision: i64,
    },
}

impl Change {
    /// Returns the id of the changed item, or `None` for [`Self::Create`].
    pub fn get_item_id(&self) -> Option<&str> {
        match self {
            Self::Create { .. } => None,
            Self::Update { id, .. }
            | Self::Delete { id, .. }
            | Self::Restore { id }
            | Self::Revert { id, .. }
            | Self::Approve { id, .. } => Some(id),
        }
    }

    /// Returns whether this creates or changes an item in the team layer.
    pub fn targets_team_layer(&self) -> bool {
        matches!(self, Self::Create { layer: Layer::Team, .. })
            || self.get_item_id().is_some_and(|id| id.starts_with(Layer::Team.get_id_prefix()))
    }
}

/// Edits to an item file, applied in the order `text`, `body`, `keys`. The rest of the file is preserved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Patch {
    /// The replacement for the whole file.
    pub text: Option<String>,
    /// The front matter keys to set, each to a string, a list of strings or a boolean. Null, `""` and `[]` remove a key.
    pub keys: Map<String, Value>,
    /// The edit to the body.
    pub body: Option<BodyEdit>,
}

impl Patch {
    /// Adds an edit that sets the front matter key `name` to `value`.
    pub fn with_key(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.keys.insert(name.into(), value.into());
        self
    }

    /// Sets the body edit to one that replaces the body with `text`.
    pub fn with_body(self, text: impl Into<String>) -> Self {
        Self { body: Some(BodyEdit::Replace { text: text.into() }), ..self }
    }
}

/// An edit to an item's body, which is the text after the front matter.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum BodyEdit {
    /// Replaces the whole body.
    Replace {
        /// The new body.
        text: String,
    },
    /// Inserts a block at the end.
    Append {
        /// The text to insert.
        text: String,
    },
    /// Inserts a block at the start.
    Prepend {
        /// The text to insert.
        text: String,
    },
    /// Replaces a substring.
    StrReplace {
        /// The substring, which must occur exactly once.
        find: String,
        /// The replacement.
        replace: String,
    },
    /// Replaces the text between a heading and the next heading of the same or a higher level.
    ReplaceSection {
        /// The heading, with or without its `#` prefix. It must match exactly one heading, ignoring case.
        heading: String,
        /// The new text of the section.
        body: String,
    },
}

/// The result of a successful [`Change`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteResult {
    /// The item id.
    pub id: String,
    /// The location of the item, for display: a file path, or a URL for a team item.
    pub file: String,
    /// The item's version after the change, or `None` if it is deleted.
    pub version: Option<ContentHash>,
    /// The number of the recorded revision, or `None` if the text did not change.
    pub revision: Option<i64>,
    /// A description of content that is valid but probably unintended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// The originator of a change or an activity entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Author {
    /// The name of the user who acted, or on whose behalf the assistant acted.
    #[serde(rename = "person")]
    pub user: Option<String>,
    /// The client name, if an assistant acted. An assistant's writes are queued for review, and cannot weaken a rule.
    pub assistant: Option<String>,
}

impl Author {
    /// Creates the author for a direct action of the user `name`.
    pub fn from_user(name: impl Into<String>) -> Self {
        Self { user: Some(name.into()), assistant: None }
    }

    /// Creates the author for an action of an assistant that runs in `client`.
    pub fn from_assistant(client: impl Into<String>) -> Self {
        Self { user: None, assistant: Some(client.into()) }
    }
}

impl fmt::Display for Author {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.assistant, &self.user) {
            (Some(client), Some(user)) => write!(formatter, "assistant ({client}) for {user}"),
            (Some(client), None) => write!(formatter, "assistant ({client})"),
            (None, user) => formatter.write_str(user.as_deref().unwrap_or("person")),
        }
    }
}
