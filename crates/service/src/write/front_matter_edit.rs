//! Sets and removes front matter keys in place, and preserves the comments attached to them.

use pathrule_format::front_matter::{FrontMatterDocument, FrontMatterField, HeaderState, normalize_key, strip_comment};
use pathrule_shared::Kind;
use serde_json::Value;

use super::yaml_value::{COMMA_LIST_KEYS, format_yaml_value, normalize_values};
use crate::types::{Result, ServiceError};

/// The normalized keys whose value is one of a fixed set of words.
const ENUM_KEYS: &[&str] = &["priority", "enforcement", "readonly"];

/// Returns `text` with a front matter header whose closing line is terminated. Fails if a header is not closed.
pub(super) fn ensure_header(mut text: String, line_ending: &str) -> Result<String> {
    let document = FrontMatterDocument::from_text(&text);
    let (body_start, has_body) = (text.len() - document.body.len(), !document.body.is_empty());
    match document.header {
        HeaderState::Unclosed(line) => {
            return Err(ServiceError::invalid_arguments(format!("the `---` on line {line} is not closed")));
        }
        HeaderState::Absent => text.insert_str(body_start, &format!("---{line_ending}---{line_ending}")),
        HeaderState::Present(_) if !has_body && !text.ends_with('\n') => text.push_str(line_ending),
        HeaderState::Present(_) => {}
    }
    Ok(text)
}

/// Sets the key `name` to `value` in the file `text`, or removes the key if `value` is empty.
///
/// Fails with `InvalidArgs` if `name` or `value` is invalid, or if the written field would parse as another value.
pub(super) fn set_front_matter_key(
    kind: Kind,
    text: String,
    name: &str,
    value: &Value,
    line_ending: &str,
) -> Result<String> {
    if name.is_empty() || name.starts_with('-') || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        return Err(ServiceError::invalid_arguments("a key is made of letters, digits, `_` and `-`"));
    }
    let values = normalize_values(name, value)?;
    if values.is_empty() && FrontMatterDocument::from_text(&text).find_field(name).is_none() {
        return Ok(text);
    }
    let text = ensure_header(text, line_ending)?;
    let document = FrontMatterDocument::from_text(&text);
    let stores_title_as_name =
        document.find_field("title").is_none() && (kind == Kind::Skill || document.find_field("name").is_some());
    let name = if name == "title" && stores_title_as_name { "name" } else { name };
    let key = normalize_key(name);
    // An unchanged list is not rewritten, which preserves its layout and the comment next to each entry.
    if value.is_array() && !values.is_empty() && has_list_value(&document, &key, &values) {
        return Ok(text);
    }

    let old_field = document.find_field(name);
    let indentation = document.fields.first().map_or("", |first| get_indentation(&text[first.span.clone()]));
    let comments = old_field.map(|field| extract_field_comments(&text[field.span.clone()], &key)).unwrap_or_default();
    let mut field_text = String::new();
    for comment in comments.continuation {
        field_text.extend([indentation, comment, line_ending]);
    }
    if !values.is_empty() {
        let needs_quotes = !comments.trailing.is_empty() && !is_enum_or_list_key(&key);
        let yaml = format_yaml_value(&key, value, &values, needs_quotes);
        let raw_key = old_field.map_or(name, |field| field.raw_key);
        field_text.extend([indentation, raw_key, ": ", &yaml, comments.trailing, line_ending]);
    }
    let new_text = replace_field(&text, name, &field_text);
    if let Some(field) = FrontMatterDocument::from_text(&new_text).find_field(name)
        && !parses_as_values(field, &key, &values, value.is_array())
    {
        return Err(ServiceError::invalid_arguments(format!(
            "the value of `{name}` cannot be represented in front matter"
        )));
    }
    Ok(new_text)
}

/// Returns whether `document` has exactly one field with the normalized `key`, and that field is the list `expected`.
fn has_list_value(document: &FrontMatterDocument, key: &str, expected: &[String]) -> bool {
    let mut fields = document.fields.iter().filter(|field| field.normalized_key == key);
    let (Some(field), None) = (fields.next(), fields.next()) else { return false };
    let parsed = if COMMA_LIST_KEYS.contains(&key) { field.parse_comma_list() } else { field.parse_list() };
    parsed.is_ok_and(|parsed| parsed == expected)
}

/// Returns whether `field` parses as `expected`. Unless `is_array`, a comma-separated string may parse as a list.
fn parses_as_values(field: &FrontMatterField, key: &str, expected: &[String], is_array: bool) -> bool {
    if COMMA_LIST_KEYS.contains(&key) {
        field.parse_comma_list().is_ok_and(|parsed| parsed == expected || (!is_array && parsed.len() > 1))
    } else if ENUM_KEYS.contains(&key) {
        field.parse_word().is_ok_and(|parsed| parsed.as_slice() == expected)
    } else {
        field.parse_list().is_ok_and(|parsed| parsed == expected)
    }
}

/// Replaces the first field called `name` with `field_text`, and removes the others. If there is no such field,
/// `field_text` is appended to the header. Returns `text` unchanged if it has no header.
pub(super) fn replace_field(text: &str, name: &str, field_text: &str) -> String {
    let document = FrontMatterDocument::from_text(text);
    let HeaderState::Present(header) = &document.header else { return text.into() };
    let key = normalize_key(name);
    let mut spans = document.fields.iter().filter(|field| field.normalized_key == key).map(|field| field.span.clone());
    let first_span = spans.next().unwrap_or(header.end..header.end);
    let mut new_text = [&text[..first_span.start], field_text].concat();
    let mut offset = first_span.end;
    for span in spans {
        new_text.push_str(&text[offset..span.start]);
        offset = span.end;
    }
    new_text + &text[offset..]
}

fn get_indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn is_enum_or_list_key(key: &str) -> bool {
    COMMA_LIST_KEYS.contains(&key) || ENUM_KEYS.contains(&key)
}

/// Returns whether ` #` starts a comment after an unquoted value of `key`. For other keys it is part of the value.
fn allows_unquoted_comments(key: &str) -> bool {
    is_enum_or_list_key(key) || key.ends_with("command")
}

/// The comments in one front matter field.
#[derive(Default)]
struct FieldComments<'a> {
    /// The comment at the end of the first line, including its leading whitespace. Empty if there is none.
    trailing: &'a str,
    /// The comments on the following lines.
    continuation: Vec<&'a str>,
}

fn extract_field_comments<'a>(field_text: &'a str, key: &str) -> FieldComments<'a> {
    let mut comments = FieldComments::default();
    let first_line = field_text.lines().next().unwrap_or_default().trim();
    let (key_and_value, comment) = first_line.split_at(strip_comment(first_line).len());
    let first_value_char = key_and_value.split_once(':').and_then(|(_, value)| value.trim_start().chars().next());
    let is_value_terminated = match first_value_char {
        None => true,
        Some('[') => key_and_value.ends_with(']'),
        Some(quote @ ('\'' | '"')) => key_and_value.ends_with(quote),
        Some(_) => false,
    };
    if is_value_terminated || (allows_unquoted_comments(key) && !comment.ends_with(['\'', '"', ']'])) {
        comments.trailing = comment;
    }
    // In a YAML block scalar, `#` is part of the value.
    let is_block_scalar =
        field_text.lines().any(|line| line.trim_end().trim_end_matches(['-', '+']).ends_with([' ', '|', '>']));
    if !is_block_scalar {
        comments.continuation = field_text.lines().skip(1).filter_map(|line| extract_line_comment(line, key)).collect();
    }
    comments
}

/// Returns the comment on one `line` of a list, which is either the whole line or follows an entry.
fn extract_line_comment<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let entry = line.trim().trim_start_matches('-').trim_start();
    let is_complete_value = |prefix: &str| match entry.chars().next() {
        Some(quote @ ('\'' | '"')) => prefix[1..].trim_end_matches([' ', '\t', ',', ']']).ends_with(quote),
        _ => allows_unquoted_comments(key),
    };
    for (offset, _) in entry.match_indices('#') {
        let (prefix, comment) = entry.split_at(offset);
        if prefix.is_empty() || (prefix.ends_with([' ', '\t']) && is_complete_value(prefix)) {
            return Some(comment);
        }
    }
    None
}
