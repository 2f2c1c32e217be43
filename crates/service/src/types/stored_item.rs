//! An item together with the file text from which it was parsed.

use pathrule_format::front_matter::FrontMatterDocument;
use pathrule_format::parse::ParsedItem;
use pathrule_policy::validation::parse_and_validate_item;
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, Kind};
use pathrule_workspace::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

/// A parsed item, its file text and its parse diagnostics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredItem {
    /// The parsed item.
    pub item: Item,
    /// The whole file, or `None` if the service cannot edit the item, as for an external rule file.
    pub text: Option<String>,
    /// The diagnostics from parsing `text`.
    #[serde(rename = "problems")]
    pub diagnostics: Vec<Diagnostic>,
}

impl StoredItem {
    /// Parses `text` as the item `id`, whose display path is `file`.
    ///
    /// If the scope cannot be parsed, `item` is a placeholder, so that the file can still be displayed and fixed.
    pub fn from_text(kind: Kind, id: &str, file: &str, text: String) -> Self {
        let ParsedItem { item, diagnostics } = parse_and_validate_item(kind, id, file, &text);
        let item = item.unwrap_or_else(|| Item {
            id: id.into(),
            kind,
            title: id.into(),
            body: FrontMatterDocument::from_text(&text).get_normalized_body(),
            file: file.into(),
            version: ContentHash::from_bytes(text.as_bytes()),
            ..Item::default()
        });
        Self { item, text: Some(text), diagnostics }
    }
}
