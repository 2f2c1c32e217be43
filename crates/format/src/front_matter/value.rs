//! Parses the raw text of one front-matter value as a scalar or a sequence.

use std::ops::Range;

use serde::de::DeserializeOwned;

pub(super) fn get_indent_width(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

pub(super) fn is_blank_or_comment(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

/// Returns whether `value` is a YAML flow sequence rather than a regex or a path that starts with a bracket.
pub(super) fn is_flow_sequence(value: &str) -> bool {
    let Some(inner) = value.strip_prefix('[') else { return false };
    let is_quoted = inner.trim_start().starts_with(['"', '\'']);
    let is_closed = strip_comment(value).ends_with(']') || value.ends_with(']');
    is_closed && (is_quoted || !inner.contains('[')) || is_quoted && !inner.contains(']')
}

pub(super) fn parse_flow_sequence(value: &str) -> Result<Vec<String>, String> {
    match parse_yaml_value::<Vec<String>>(value) {
        Ok(entries) if !entries.iter().any(|entry| entry.contains(BACKSPACE)) => Ok(entries),
        // Retry with single quotes: the backslashes of a double-quoted regex are intended literally.
        _ if value.contains('\\') && !value.contains('\'') => parse_yaml_value(&value.replace('"', "'")),
        other => other,
    }
}

/// Splits a YAML block sequence into entries, each with its continuation lines. Returns `None` for any other `value`.
pub(super) fn split_block_sequence(value: &str) -> Option<Vec<&str>> {
    let (first_line, rest) = value.split_once('\n')?;
    let first_entry = rest.lines().find(|line| !is_blank_or_comment(line))?;
    if !is_blank_or_comment(first_line) || !first_entry.trim_start().starts_with('-') {
        return None;
    }
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        end += line.len();
        let is_block_text = spans.last().is_some_and(|span| starts_block_scalar(&rest[span.clone()]));
        match (line.trim_start().strip_prefix('-'), spans.last_mut()) {
            (_, Some(span)) if is_block_text && get_indent_width(line) > get_indent_width(first_entry) => {
                span.end = end
            }
            (Some(entry), _) => spans.push(end - entry.len()..end),
            (None, Some(span)) if !is_blank_or_comment(line) => span.end = end,
            _ => {}
        }
    }
    Some(spans.into_iter().map(|span| &rest[span]).collect())
}

pub(super) fn starts_block_scalar(value: &str) -> bool {
    let first_line = strip_comment(value.lines().next().unwrap_or_default());
    first_line.strip_prefix(['|', '>']).is_some_and(|rest| rest.chars().all(|c| "+-".contains(c) || c.is_ascii_digit()))
}

/// The character to which YAML decodes `"\b"`, which users write for a regex word boundary.
const BACKSPACE: char = '\u{8}';

pub(super) fn parse_scalar(value: &str) -> Result<String, String> {
    let trimmed = value.trim();
    if starts_block_scalar(value) {
        return parse_yaml_value::<String>(trimmed).map(|text| text.trim_end_matches('\n').into());
    }
    let Some(quote) = trimmed.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        if matches!(trimmed, "null" | "~") || trimmed.starts_with("# ") {
            return Ok(String::new());
        }
        let lines = trimmed.lines().map(str::trim).filter(|line| !line.starts_with("# "));
        return Ok(lines.collect::<Vec<_>>().join(" "));
    };
    let Some((inner, after)) = trimmed[1..].rsplit_once(quote) else { return Err("its quote is not closed".into()) };
    let is_single_value = is_blank_or_comment(after) && !inner.contains(quote);
    if is_single_value && !inner.contains(['\\', '\n']) {
        return Ok(inner.into());
    }
    match parse_yaml_value::<String>(trimmed) {
        Ok(text) if !text.contains(BACKSPACE) => Ok(text),
        _ if is_single_value => Ok(inner.into()),
        // Plain text that starts with a quotation, such as `"Fast" means under 1 ms`.
        _ => Ok(trimmed.into()),
    }
}

fn parse_yaml_value<T: DeserializeOwned>(value: &str) -> Result<T, String> {
    #[derive(serde::Deserialize)]
    struct ValueWrapper<T> {
        value: T,
    }
    // Indent continuation lines, so that they belong to the field regardless of their original indentation.
    let document = format!("value: {}\n", value.replace('\n', "\n "));
    let wrapper: ValueWrapper<T> = serde_saphyr::from_str(&document).map_err(|error| {
        let reason = error.without_snippet().to_string();
        reason.split(" at line ").next().unwrap_or_default().to_owned()
    })?;
    Ok(wrapper.value)
}

/// Removes a ` #` comment from the last line of `text`, and trims the result.
pub fn strip_comment(text: &str) -> &str {
    let comment = text
        .match_indices('#')
        .find(|(offset, _)| text[..*offset].ends_with([' ', '\t']) && !text[*offset..].contains('\n'));
    comment.map_or(text, |(offset, _)| &text[..offset]).trim()
}

/// Splits `text` at the commas outside braces and brackets, and trims each part.
pub(crate) fn split_top_level_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_separator = move |c| {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim)
}
