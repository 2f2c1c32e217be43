//! Converts the JSON value of a patch key to standard YAML, which other tools can also parse.

use serde_json::Value;

use super::line_endings::convert_line_endings;
use crate::types::{Result, ServiceError};

/// The keys for which a single string may be a comma-separated list.
pub(super) const COMMA_LIST_KEYS: &[&str] = &["path", "globs", "sources"];
/// The keys whose whitespace is collapsed to single spaces.
const SINGLE_LINE_KEYS: &[&str] = &["title", "name", "description"];
/// The unquoted scalars that YAML 1.1 parses as null or a boolean.
const YAML_RESERVED_WORDS: &[&str] = &["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

/// Converts `value`, a scalar or an array of scalars for the key `name`, to strings. Null and blank entries are dropped.
///
/// Fails with `InvalidArgs` for an object, a nested array, or a control character other than LF and tab.
pub(super) fn normalize_values(name: &str, value: &Value) -> Result<Vec<String>> {
    let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let mut values = Vec::new();
    for entry in entries {
        let text = match entry {
            Value::Null => continue,
            Value::String(text) if SINGLE_LINE_KEYS.contains(&name) => {
                text.split_whitespace().collect::<Vec<_>>().join(" ")
            }
            Value::String(text) if COMMA_LIST_KEYS.contains(&name) => text.trim().into(),
            Value::String(text) => convert_line_endings(text, "\n"),
            Value::Bool(_) | Value::Number(_) => entry.to_string(),
            Value::Array(_) | Value::Object(_) => {
                return Err(ServiceError::invalid_arguments(format!("`{name}` must be a string or a list of strings")));
            }
        };
        if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
            return Err(ServiceError::invalid_arguments(format!("`{name}` contains a control character")));
        }
        if !text.trim().is_empty() {
            values.push(text);
        }
    }
    Ok(values)
}

/// Formats `values`, the normalized form of `value`, as a YAML scalar or flow sequence for the normalized `key`.
///
/// If `needs_quotes`, a string is quoted even if it is a valid plain scalar.
pub(super) fn format_yaml_value(key: &str, value: &Value, values: &[String], needs_quotes: bool) -> String {
    if let [scalar] = values {
        // As a scalar, such an array element would be parsed as a comma-separated list.
        let needs_sequence =
            value.is_array() && COMMA_LIST_KEYS.contains(&key) && scalar.contains([',', '[', '\'', '"']);
        if !needs_sequence {
            let is_unquoted = value.is_boolean() || value.is_number() || (is_plain_scalar(scalar) && !needs_quotes);
            return if is_unquoted { scalar.clone() } else { quote_scalar(scalar) };
        }
    }
    format!("[{}]", values.iter().map(|value| quote_scalar(value)).collect::<Vec<_>>().join(", "))
}

/// Returns whether YAML parses the unquoted `text` as that same string.
fn is_plain_scalar(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(|c: char| matches!(c, '#' | '\\') || (c.is_whitespace() && c != ' '))
        && !YAML_RESERVED_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Quotes `text` with single quotes, or as a JSON string if it has more than one line.
fn quote_scalar(text: &str) -> String {
    if text.contains('\n') { Value::from(text).to_string() } else { format!("'{}'", text.replace('\'', "''")) }
}
