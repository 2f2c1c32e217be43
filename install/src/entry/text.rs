//! Text edits that preserve a file's byte order mark, line endings and final newline.

use std::io::ErrorKind::NotFound;
use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use anyhow::Result;
use similar::{ChangeTag, TextDiff};

/// The byte order mark.
pub const BOM: &str = "\u{feff}";

/// Reads `file`, or returns `None` if it does not exist. Fails if it is not a regular UTF-8 file.
pub fn read_text(file: &Path) -> io::Result<Option<String>> {
    match fs::metadata(file) {
        Err(error) if error.kind() == NotFound => Ok(None),
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("not a regular file")),
        _ => fs::read_to_string(file).map(Some),
    }
}

/// Applies `edit` to `text` with LF line endings and no byte order mark, then restores both. Unchanged lines retain
/// their line ending, and new lines get the predominant one.
pub fn edit_normalized_text(text: &str, edit: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    let (bom, text) = text.strip_prefix(BOM).map_or(("", text), |rest| (BOM, rest));
    let normalized = text.replace("\r\n", "\n");
    let edited = edit(&normalized)?;
    if normalized.len() == text.len() {
        return Ok(format!("{bom}{edited}"));
    }
    let split_lines = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
    let (original_lines, normalized_lines, edited_lines) =
        (split_lines(text), split_lines(&normalized), split_lines(&edited));
    let line_ending =
        if 2 * (text.len() - normalized.len()) >= normalized.matches('\n').count() { "\r\n" } else { "\n" };
    let mut restored = String::from(bom);
    for line in TextDiff::from_slices(&normalized_lines, &edited_lines).iter_all_changes() {
        match (line.tag(), line.old_index()) {
            (ChangeTag::Equal, Some(index)) => restored.push_str(original_lines[index]),
            (ChangeTag::Insert, _) => restored.push_str(&line.value().replace('\n', line_ending)),
            _ => {}
        }
    }
    Ok(restored)
}

/// Appends `paragraph` after a blank line. The result ends with a newline only if `text` does or is empty.
pub fn append_paragraph(text: &str, paragraph: &str) -> String {
    match text {
        "" => format!("{paragraph}\n"),
        _ if text.ends_with('\n') => format!("{text}\n{paragraph}\n"),
        _ => format!("{text}\n\n{paragraph}"),
    }
}

/// Reverses [`append_paragraph`]: removes the lines that `range` spans, and a blank line before them.
pub fn remove_paragraph(text: &str, range: Range<usize>) -> String {
    let head = text[..range.start].trim_end_matches([' ', '\t']);
    let head = if head.ends_with("\n\n") { &head[..head.len() - 1] } else { head };
    match text[range.end..].split_once('\n') {
        Some((_, tail)) => format!("{head}{tail}"),
        None => head.strip_suffix('\n').unwrap_or(head).into(),
    }
}
