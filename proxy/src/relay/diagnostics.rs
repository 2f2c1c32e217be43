//! The relay's messages for the user. They go to stderr, because stdout carries the protocol.

use std::io::{self, Write};

use pathrule_shared::limits::MAX_MESSAGE_BYTES;

/// Formats the error for a message over [`MAX_MESSAGE_BYTES`]. `subject` names the message.
pub fn format_size_limit_error(subject: &str) -> String {
    format!("{subject} is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
}

/// Prints `text` to stderr as a warning from the proxy. Write errors are ignored.
pub fn print_warning(text: &str) {
    _ = writeln!(io::stderr(), "pathrule proxy: {text}");
}

/// Prints the `url` that starts a sign-in to stderr. Write errors are ignored.
pub fn print_sign_in_prompt(url: &str) {
    _ = writeln!(io::stderr(), "pathrule: to sign in, open {url}");
}
