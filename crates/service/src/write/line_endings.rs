//! Detects and converts line endings.

/// Returns the line ending of the first line of `text`: `"\r\n"`, or else `"\n"`.
pub(super) fn detect_line_ending(text: &str) -> &'static str {
    if text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}

/// Replaces every LF and CRLF in `text` with `line_ending`.
pub(super) fn convert_line_endings(text: &str, line_ending: &str) -> String {
    let normalized = text.replace("\r\n", "\n");
    if line_ending == "\n" { normalized } else { normalized.replace('\n', line_ending) }
}
