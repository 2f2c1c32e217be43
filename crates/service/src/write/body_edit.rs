//! Applies a [`BodyEdit`] to an item's body.

use std::ops::Range;

use pathrule_format::markdown::{classify_code_lines, parse_heading};
use pathrule_format::text::fold_case;

use super::line_endings::convert_line_endings;
use crate::types::{BodyEdit, Result, ServiceError};

/// The maximum number of headings that an error message lists.
const MAX_LISTED_HEADINGS: usize = 20;

/// Applies `edit` to `body`. Inserted text is converted to `line_ending`, and the line endings of the rest are preserved.
///
/// Fails with `InvalidArgs` if the edit's substring or heading does not match exactly once.
pub(super) fn apply_body_edit(body: &str, edit: &BodyEdit, line_ending: &str) -> Result<String> {
    let normalize_block =
        |text: &str| convert_line_endings(text.trim_end().trim_start_matches(['\u{feff}', '\r', '\n']), line_ending);
    let (leading_newlines, content) = body.split_at(body.len() - body.trim_start_matches(['\r', '\n']).len());
    Ok(match edit {
        BodyEdit::Replace { text } => {
            [leading_newlines, &join_paragraphs(&[&normalize_block(text)], line_ending)].concat()
        }
        BodyEdit::Append { text } => {
            let joined = join_blocks(content.trim_end(), &normalize_block(text), line_ending);
            [leading_newlines, &joined, line_ending].concat()
        }
        BodyEdit::Prepend { text } => {
            let joined = join_blocks(&normalize_block(text), content.trim_end(), line_ending);
            [leading_newlines, &joined, line_ending].concat()
        }
        BodyEdit::StrReplace { find, replace } => {
            let range = find_unique_match(body, find)?;
            [&body[..range.start], &convert_line_endings(replace, line_ending), &body[range.end..]].concat()
        }
        BodyEdit::ReplaceSection { heading, body: text } => {
            let range = find_section_range(body, heading)?;
            let (prefix, suffix) = (body[..range.start].trim_end(), body[range.end..].trim_end());
            join_paragraphs(&[prefix, &normalize_block(text), suffix], line_ending)
        }
    })
}

/// Joins the non-empty `paragraphs` with blank lines, and terminates the last line.
fn join_paragraphs(paragraphs: &[&str], line_ending: &str) -> String {
    let paragraphs: Vec<&str> = paragraphs.iter().copied().filter(|paragraph| !paragraph.is_empty()).collect();
    if paragraphs.is_empty() { String::new() } else { paragraphs.join(&line_ending.repeat(2)) + line_ending }
}

/// Joins `first` and `second` with a blank line, or without one if `second` continues a list or a table.
fn join_blocks(first: &str, second: &str, line_ending: &str) -> String {
    let is_list_or_table_line = |line: &str| ["- ", "* ", "|"].iter().any(|marker| line.starts_with(marker));
    let line_ending_count = match (first.lines().next_back(), second.lines().next()) {
        (None, _) | (_, None) => 0,
        (Some(previous), Some(next)) if is_list_or_table_line(previous) && is_list_or_table_line(next) => 1,
        _ => 2,
    };
    [first, &line_ending.repeat(line_ending_count), second].concat()
}

/// Returns the byte range of the only occurrence of `substring` in `body`.
///
/// CRLF matches LF, because callers read the body with LF line endings regardless of those in the file.
fn find_unique_match(body: &str, substring: &str) -> Result<Range<usize>> {
    let normalized_body = convert_line_endings(body, "\n");
    let substring = convert_line_endings(substring, "\n");
    let start = match normalized_body.find(&substring) {
        Some(start) if !substring.is_empty() => start,
        _ => {
            return Err(ServiceError::invalid_arguments(
                "`find` does not occur in the text; read the item, and copy the words exactly",
            ));
        }
    };
    if normalized_body.rfind(&substring) != Some(start) {
        return Err(ServiceError::invalid_arguments("`find` occurs more than once; add the words around it"));
    }
    Ok(to_original_offset(body, start)..to_original_offset(body, start + substring.len()))
}

/// Converts a byte offset in the LF-normalized form of `body` to the corresponding offset in `body`.
fn to_original_offset(body: &str, normalized_offset: usize) -> usize {
    let mut offset = normalized_offset;
    for (crlf_offset, _) in body.match_indices("\r\n") {
        if crlf_offset >= offset {
            break;
        }
        offset += 1;
    }
    offset
}

/// A Markdown heading outside a code block.
struct Heading<'a> {
    /// The number of `#` characters.
    level: usize,
    text: &'a str,
    /// The byte range of the line, including its line ending.
    line_range: Range<usize>,
}

fn list_headings(body: &str) -> Vec<Heading<'_>> {
    let mut headings = Vec::new();
    let mut offset = 0;
    for (line, is_code) in classify_code_lines(body) {
        if !is_code && let Some(text) = parse_heading(line) {
            let level = line.len() - line.trim_start_matches('#').len();
            headings.push(Heading { level, text, line_range: offset..offset + line.len() });
        }
        offset += line.len();
    }
    headings
}

/// Returns the byte range between `heading` and the next heading of the same or a higher level, or the end of `body`.
fn find_section_range(body: &str, heading: &str) -> Result<Range<usize>> {
    let headings = list_headings(body);
    let requested_text = fold_case(parse_heading(heading.trim()).unwrap_or(heading.trim()));
    let matching_indices: Vec<usize> =
        (0..headings.len()).filter(|&index| fold_case(headings[index].text) == requested_text).collect();
    let [index] = matching_indices[..] else {
        let heading_texts: Vec<&str> = headings.iter().map(|heading| heading.text).take(MAX_LISTED_HEADINGS).collect();
        let message = format!("{} headings match; the text has [{}]", matching_indices.len(), heading_texts.join("; "));
        return Err(ServiceError::invalid_arguments(message));
    };
    let Heading { level, line_range, .. } = &headings[index];
    if let Some(next) = headings[index + 1..].iter().find(|next| next.level <= *level) {
        return Ok(line_range.end..next.line_range.start);
    }
    if classify_code_lines(&format!("{body}\n\n")).last().is_some_and(|(_, is_code)| is_code) {
        return Err(ServiceError::invalid_arguments(
            "a code block is not closed, so the section's end is unknown; close it first",
        ));
    }
    Ok(line_range.end..body.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const SAMPLE_BODY: &str = "# A\n\none\n\n## B\n\n```sh\n# C\n```\n\n### D\n\ntwo\n\n## C\n\n- aaa\n";

    fn apply_json_edit(body: &str, edit: &Value, line_ending: &str) -> Result<String> {
        apply_body_edit(body, &serde_json::from_value(edit.clone()).unwrap(), line_ending)
    }

    #[test]
    fn edits_produce_same_text_with_lf_and_crlf() {
        for (edit, expected) in [
            (json!({"op": "append", "text": "- b"}), format!("{SAMPLE_BODY}- b\n")),
            (json!({"op": "append", "text": "\nx\r\ny\n"}), format!("{SAMPLE_BODY}\nx\ny\n")),
            (json!({"op": "prepend", "text": "x"}), format!("x\n\n{SAMPLE_BODY}")),
            (
                json!({"op": "str_replace", "find": "\none\n\n", "replace": "1\n"}),
                SAMPLE_BODY.replace("\none\n\n", "1\n"),
            ),
            (
                json!({"op": "replace_section", "heading": "## b", "body": "x"}),
                "# A\n\none\n\n## B\n\nx\n\n## C\n\n- aaa\n".into(),
            ),
            (json!({"op": "replace_section", "heading": "C", "body": "x"}), SAMPLE_BODY.replace("- aaa", "x")),
        ] {
            for line_ending in ["\n", "\r\n"] {
                assert_eq!(
                    apply_json_edit(&SAMPLE_BODY.replace('\n', line_ending), &edit, line_ending).unwrap(),
                    expected.replace('\n', line_ending),
                    "{edit}"
                );
            }
        }
    }

    #[test]
    fn rejects_edit_with_zero_or_multiple_matches() {
        for find in ["", "three", "aa", "##"] {
            assert!(
                apply_json_edit(SAMPLE_BODY, &json!({"op": "str_replace", "find": find, "replace": ""}), "\n").is_err(),
                "{find}"
            );
        }
        assert!(
            apply_json_edit(SAMPLE_BODY, &json!({"op": "replace_section", "heading": "E", "body": ""}), "\n").is_err()
        );
    }

    #[test]
    fn section_replacement_preserves_section_after_code_block() {
        let edit = json!({"op": "replace_section", "heading": "A", "body": "x"});
        let build_body = |text: &str| format!("## A\n\n{text}\n\n## B\n\nkeep\n");
        for code in ["~~~\n```\n~~~", "````\n```\n````", "```a``` is inline", "1. ```sh\n   ls\n   ```"] {
            assert_eq!(apply_json_edit(&build_body(code), &edit, "\n").unwrap(), build_body("x"), "{code}");
        }
        assert!(apply_json_edit(&build_body("```sh\nls"), &edit, "\n").unwrap_err().message.contains("not closed"));
    }
}
