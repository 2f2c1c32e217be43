//! Converts an item to form fields, and edited fields to a patch that contains only the user's changes.

use pathrule_format::front_matter::FrontMatterDocument;
use pathrule_service::types::{Patch, StoredItem};
use pathrule_shared::Kind;
use pathrule_shared::item::Priority;
use serde::Deserialize;
use serde_json::Value;

use super::rule_fields::RuleFields;

/// The editor's fields, named after the front-matter keys. An empty field represents the key's default value.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ItemFields {
    /// The item's title.
    pub title: String,
    /// A one-line description of when the item is useful.
    pub description: String,
    /// The scope's paths, in the format of [`format_paths`].
    pub path: String,
    /// The scope's globs, separated by commas.
    pub globs: String,
    /// The source files, in the format of [`format_paths`].
    pub sources: String,
    /// The name of a priority.
    pub priority: String,
    /// The name of an enforcement level.
    pub enforcement: String,
    /// The Markdown body.
    pub body: String,
    /// The file's raw text. If it is set, it is edited instead of all other fields.
    pub text: Option<String>,
    /// The checks, conditions and examples.
    #[serde(flatten)]
    pub rule_fields: RuleFields,
}

impl ItemFields {
    /// Fills one field per key from `stored_item`.
    pub fn from_stored_item(stored_item: &StoredItem) -> Self {
        let StoredItem { item, text, .. } = stored_item;
        let has_enforcement_key =
            text.as_ref().is_some_and(|text| FrontMatterDocument::from_text(text).find_field("enforcement").is_some());
        Self {
            title: item.title.clone(),
            description: item.description.clone().unwrap_or_default(),
            path: format_paths(&item.scope.paths),
            globs: Vec::from_iter(item.scope.globs.iter().map(ToString::to_string)).join(", "),
            sources: format_paths(&item.sources),
            priority: if item.priority == Priority::default() { String::new() } else { item.priority.to_string() },
            enforcement: if has_enforcement_key { item.enforcement.to_string() } else { String::new() },
            rule_fields: RuleFields::from_checks(&item.checks),
            body: item.body.clone(),
            text: None,
        }
    }

    /// Returns a copy without the rule-only fields unless `kind` is `Rule`. The form hides them but still submits them.
    pub fn filter_for_kind(&self, kind: Kind) -> Self {
        if kind == Kind::Rule {
            return self.clone();
        }
        let Self { title, description, path, globs, sources, priority, body, text, .. } = self.clone();
        Self { title, description, path, globs, sources, priority, body, text, ..Self::default() }
    }

    /// Returns whether separate fields represent `stored_item` without loss: it has no diagnostic and no multiline
    /// pattern.
    pub fn can_represent(stored_item: &StoredItem) -> bool {
        stored_item.diagnostics.is_empty() && RuleFields::can_represent(&stored_item.item.checks)
    }

    /// Returns each front-matter key with the value of its field.
    fn to_front_matter(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let common_keys = [
            ("title", self.title.trim().into()),
            ("description", self.description.trim().into()),
            ("path", parse_paths(&self.path)),
            ("globs", self.globs.trim().into()),
            ("sources", parse_paths(&self.sources)),
            ("priority", self.priority.trim().into()),
            ("enforcement", self.enforcement.trim().into()),
        ];
        common_keys.into_iter().chain(self.rule_fields.iter_front_matter())
    }

    /// Builds the patch that changes `original` into `self`.
    pub fn build_patch(&self, original: &Self) -> Patch {
        if let Some(text) = &self.text {
            return Patch { text: Some(normalize_line_endings(text)), ..Patch::default() };
        }
        let mut patch = Patch::default();
        for ((key, value), (_, original_value)) in self.to_front_matter().zip(original.to_front_matter()) {
            if value != original_value {
                patch = patch.with_key(key, value);
            }
        }
        let body = normalize_line_endings(&self.body);
        if body.trim_end() == original.body.trim_end() { patch } else { patch.with_body(body) }
    }

    /// Formats the non-empty fields as one text, for comparison with other fields.
    pub fn format_for_diff(&self) -> String {
        if let Some(text) = &self.text {
            return normalize_line_endings(text);
        }
        let mut front_matter = String::new();
        for (key, value) in self.to_front_matter() {
            match value {
                Value::Null => {}
                Value::Array(values) if values.len() == 1 => {
                    front_matter += &format!("{key}: {}\n", values[0].as_str().unwrap_or_default())
                }
                Value::String(text) if text.is_empty() => {}
                Value::String(text) => front_matter += &format!("{key}: {text}\n"),
                value => front_matter += &format!("{key}: {value}\n"),
            }
        }
        format!("{front_matter}\n{}\n", normalize_line_endings(&self.body).trim_end())
    }
}

/// Converts CRLF to LF. Browsers submit every line ending as CRLF.
fn normalize_line_endings(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Formats `paths` separated by commas, or as a JSON array if any path contains a comma.
pub fn format_paths(paths: &[impl ToString]) -> String {
    let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
    if paths.iter().any(|path| path.contains(',')) { Value::from(paths).to_string() } else { paths.join(", ") }
}

/// Parses the format of [`format_paths`] into a front-matter value: an array for JSON, and otherwise a string.
pub fn parse_paths(text: &str) -> Value {
    match serde_json::from_str::<Vec<String>>(text) {
        Ok(paths) => paths.into(),
        Err(_) => text.trim().into(),
    }
}
