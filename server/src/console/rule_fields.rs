//! The editor's fields and the item page's rows for a rule's checks, conditions and examples: one for each rule key.

use std::collections::BTreeMap;

use pathrule_format::rule_keys::{KeyRole, KeyValue, ListSyntax, RULE_KEYS, RuleKey};
use pathrule_service::write::convert_rule_values;
use pathrule_shared::item::Checks;
use serde::Deserialize;
use serde_json::Value;

/// The line between two examples in a field, since an example can have several lines.
const EXAMPLE_SEPARATOR: &str = "---";

/// The text of each form field, by name. Names that are not rule keys are ignored.
#[derive(Clone, Default, Deserialize)]
pub struct RuleFields(BTreeMap<String, String>);

/// The form control that edits a key.
#[derive(PartialEq)]
pub enum FieldControl {
    /// A text area.
    Text,
    /// A checkbox.
    Checkbox,
    /// A selection among the values of `read_only`.
    ReadOnly,
    /// A number input.
    Number,
}

/// One rule key, prepared for a template.
pub struct RuleField {
    /// The front-matter key, which is also the name of the form field.
    pub name: &'static str,
    /// The label.
    pub label: String,
    /// The key's definition.
    pub summary: &'static str,
    /// The form control.
    pub control: FieldControl,
    /// The text of the form field.
    pub text: String,
    /// The values in `text`.
    pub values: Vec<String>,
}

/// The fields of the keys that have one role.
pub struct RuleFieldGroup {
    /// The heading.
    pub title: &'static str,
    /// How to enter several values.
    pub help: &'static str,
    /// Whether the editor expands the group: it has the checks, or a field with a value.
    pub is_expanded: bool,
    /// The fields, in the order of the key table.
    pub fields: Vec<RuleField>,
}

impl RuleFields {
    /// Fills a field for each key that is set in `checks`.
    pub fn from_checks(checks: &Checks) -> Self {
        let mut fields = BTreeMap::new();
        for key in RULE_KEYS {
            let values = key.list_values(checks);
            if !values.is_empty() {
                let separator = if is_multiline(key) { format!("\n{EXAMPLE_SEPARATOR}\n") } else { "\n".into() };
                fields.insert(key.name.into(), values.join(&separator));
            }
        }
        Self(fields)
    }

    /// Returns whether the fields represent `checks` without loss, which they do unless a value contains its separator.
    pub fn can_represent(checks: &Checks) -> bool {
        let fields = Self::from_checks(checks);
        RULE_KEYS.iter().all(|key| fields.parse_values(key) == key.list_values(checks))
    }

    /// Iterates over every rule key with its value for a patch.
    pub fn iter_front_matter(&self) -> impl Iterator<Item = (&'static str, Value)> {
        RULE_KEYS.iter().map(|key| (key.name, convert_rule_values(key, &self.parse_values(key))))
    }

    /// Lists the editor's fields, grouped by role.
    pub fn list_editor_groups(&self) -> Vec<RuleFieldGroup> {
        build_groups(|key| (self.0.get(key.name).cloned().unwrap_or_default(), self.parse_values(key)))
    }

    fn parse_values(&self, key: &RuleKey) -> Vec<String> {
        let Some(text) = self.0.get(key.name) else { return Vec::new() };
        // `on` is the default value of a checkbox.
        if text == "on" && matches!(key.value, KeyValue::Flag(..) | KeyValue::ReadOnly) {
            return vec!["true".into()];
        }
        // Values are not trimmed, because a leading or trailing space can be intentional.
        let lines: Vec<_> = text.lines().collect();
        let mut values: Vec<String> = if is_multiline(key) {
            lines.split(|line| *line == EXAMPLE_SEPARATOR).map(|example| example.join("\n")).collect()
        } else {
            lines.into_iter().map(String::from).collect()
        };
        values.retain(|value| !value.trim().is_empty());
        values
    }
}

/// Lists the keys that are set in `checks`, grouped by role. Omits the empty groups.
pub fn list_item_groups(checks: &Checks) -> Vec<RuleFieldGroup> {
    let mut groups = build_groups(|key| (String::new(), key.list_values(checks)));
    for group in &mut groups {
        group.fields.retain(|field| !field.values.is_empty());
    }
    groups.retain(|group| !group.fields.is_empty());
    groups
}

/// Builds a field for every key. `get_content` returns a key's field text and its values.
fn build_groups(get_content: impl Fn(&RuleKey) -> (String, Vec<String>)) -> Vec<RuleFieldGroup> {
    let mut groups = Vec::new();
    for (role, title, help) in [
        (KeyRole::Check, "Checks", "Optional; one pattern per line"),
        (KeyRole::Condition, "Conditions", "One pattern per line"),
        (KeyRole::Example, "Examples", "Separated by a line with ---"),
    ] {
        let mut fields = Vec::new();
        for key in RULE_KEYS.iter().filter(|key| key.role == role) {
            let control = match key.value {
                KeyValue::List(..) => FieldControl::Text,
                KeyValue::Flag(..) => FieldControl::Checkbox,
                KeyValue::ReadOnly => FieldControl::ReadOnly,
                KeyValue::LineCount => FieldControl::Number,
            };
            let (text, values) = get_content(key);
            let (name, summary) = (key.name, key.summary);
            fields.push(RuleField { name, label: format_label(key), summary, control, text, values });
        }
        let is_expanded = role == KeyRole::Check || fields.iter().any(|field| !field.values.is_empty());
        groups.push(RuleFieldGroup { title, help, is_expanded, fields });
    }
    groups
}

fn is_multiline(key: &RuleKey) -> bool {
    matches!(key.value, KeyValue::List(ListSyntax::Text, ..))
}

/// Derives a label from the name of `key`: `forbid_command` becomes "Forbidden commands".
fn format_label(key: &RuleKey) -> String {
    let label = match (key.value, key.name.split_once('_')) {
        (KeyValue::List(..), Some((verb @ ("forbid" | "require"), noun))) => {
            let adjective = if verb == "forbid" { "Forbidden" } else { "Required" };
            format!("{adjective} {noun}{}", if matches!(noun, "text" | "code") { "" } else { "s" })
        }
        _ => key.name.replace('_', " "),
    };
    label[..1].to_uppercase() + &label[1..]
}
