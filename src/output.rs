//! Terminal styles, and the text formatting that commands share.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use pathrule_shared::hint;
use pathrule_workspace::diagnostic::Diagnostic;

/// The style of errors and denials.
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
/// The style of hints and prompts.
pub const HINT: Style = AnsiColor::Cyan.on_default().bold();
/// The style of warnings and diagnostics.
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
/// The style of successful results and added lines.
pub const SUCCESS: Style = AnsiColor::Green.on_default();
/// The style of ids, paths and headings.
pub const NAME: Style = Style::new().bold();
/// The style of secondary information.
pub const DIM: Style = Style::new().dimmed();

/// Prints `error` to stderr, followed by its hint if it has one.
pub fn print_error(error: &anyhow::Error) {
    let (message, hint) = hint::split_message_and_hint(error);
    anstream::eprintln!("{ERROR}error:{ERROR:#} {message}");
    if let Some(hint) = hint {
        anstream::eprintln!("{HINT}hint:{HINT:#} {hint}");
    }
}

/// Writes a message line and a hint line for each of `diagnostics`.
pub fn write_diagnostics(out: &mut dyn Write, diagnostics: &[Diagnostic]) -> io::Result<()> {
    for diagnostic in diagnostics {
        writeln!(out, "{WARNING}problem:{WARNING:#} {diagnostic}\n{HINT}hint:{HINT:#} {}", diagnostic.hint)?;
    }
    Ok(())
}

/// Formats `count` with the singular `noun` or its regular plural: `1 file`, `2 files`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Replaces the control characters that could hide part of untrusted `text` on a terminal with U+FFFD.
/// Preserves tabs and newlines, and converts CRLF to LF.
pub fn sanitize_terminal_text(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Formats `unix_time_ms` as `YYYY-MM-DD HH:MM` in the local time zone.
pub fn format_timestamp(unix_time_ms: i64) -> String {
    let timestamp = jiff::Timestamp::from_millisecond(unix_time_ms).unwrap_or_default();
    timestamp.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}
