//! The objects in a simulated PowerShell pipeline.

use std::rc::Rc;

use crate::limits::MAX_DEPTH;
use crate::parser::powershell::ast::ScriptBlock;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// The objects that an expression outputs. An array is flattened, and `$null` is empty.
pub(super) type Values = Vec<Value>;

/// One object, or for [`Value::Lines`] a sequence of strings.
#[derive(Clone)]
pub(super) enum Value {
    /// A string, a number, `True` or `False`. It may contain [`UNKNOWN_PLACEHOLDER`].
    String(String),
    /// A string that depends on the content of a file.
    Text(TextExpression),
    /// One string for each line of a file or of a program's output.
    Lines(TextExpression),
    /// A file or a directory, with its absolute path.
    FileItem(String),
    ScriptBlock(Rc<ScriptBlock>),
    HashTable(Rc<[(String, Values)]>),
}

impl Value {
    pub(super) fn create_unknown() -> Self {
        Self::String(UNKNOWN_PLACEHOLDER.into())
    }

    pub(super) fn from_bool(value: Option<bool>) -> Self {
        value.map_or_else(Self::create_unknown, |value| Self::String(if value { "True" } else { "False" }.into()))
    }

    /// Returns the text of a string or the path of a file item.
    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::FileItem(text) => Some(text),
            _ => None,
        }
    }

    /// Converts the value to text, without adding a line ending. A text that is nested too deeply is unknown.
    pub(super) fn to_text(&self) -> TextExpression {
        match self {
            Self::String(text) | Self::FileItem(text) => text.as_str().into(),
            Self::Text(text) | Self::Lines(text) if text.get_depth() < MAX_DEPTH => text.clone(),
            _ => TextExpression::create_unknown(),
        }
    }

    /// Estimates the number of bytes that a clone allocates.
    pub(super) fn estimate_size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::String(text) | Self::FileItem(text) => text.len(),
                Self::Text(text) | Self::Lines(text) => count_nodes(text) * size_of::<TextExpression>(),
                Self::HashTable(entries) => entries.iter().flat_map(|entry| &entry.1).map(Self::estimate_size).sum(),
                Self::ScriptBlock(_) => 0,
            }
    }
}

fn count_nodes(text: &TextExpression) -> usize {
    1 + match text {
        TextExpression::Concatenation(parts) => parts.iter().map(count_nodes).sum(),
        TextExpression::Edited(text, _) => count_nodes(text),
        _ => 0,
    }
}

pub(super) fn create_unknown_values() -> Values {
    vec![Value::create_unknown()]
}

/// Returns the text of `values` if it is one fully known string or file item.
pub(super) fn get_known_string(values: &[Value]) -> Option<&str> {
    let [value] = values else { return None };
    value.as_str().filter(|text| !text.contains(UNKNOWN_PLACEHOLDER))
}

/// Converts `values` to a boolean. Returns `None` if the result is unknown.
pub(super) fn to_bool(values: &[Value]) -> Option<bool> {
    if values.is_empty() {
        return Some(false);
    }
    Some(!matches!(get_known_string(values)?, "" | "0" | "False"))
}

/// Joins `values` into one string, with `separator` between them.
pub(super) fn join_values(values: &[Value], separator: &str) -> Value {
    if let Some(strings) = values.iter().map(Value::as_str).collect::<Option<Vec<_>>>() {
        return Value::String(strings.join(separator));
    }
    let separator = TextExpression::from(separator);
    let parts = values.iter().flat_map(|value| [separator.clone(), value.to_text()]).skip(1);
    Value::Text(TextExpression::Concatenation(parts.collect()))
}

/// Formats `values` as they are written to a file or to a program's stdin: one line for each.
pub(super) fn format_lines(values: &[Value]) -> TextExpression {
    if let Some(strings) = values.iter().map(Value::as_str).collect::<Option<Vec<_>>>() {
        return strings.into_iter().flat_map(|line| [line, "\n"]).collect::<String>().as_str().into();
    }
    let mut parts = Vec::new();
    for value in values {
        parts.push(value.to_text());
        if !matches!(value, Value::Lines(_)) {
            parts.push("\n".into());
        }
    }
    TextExpression::Concatenation(parts)
}
