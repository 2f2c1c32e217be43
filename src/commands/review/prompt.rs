//! The prompt of an interactive review.

use std::io::{self, Write};

use crate::output::HINT;

/// Prompts with `choices` plus skip and quit, and returns the first character of the response in lowercase.
/// Returns `None` for a blank line, and `q` at the end of stdin.
pub fn read_choice(out: &mut dyn Write, choices: &str) -> io::Result<Option<char>> {
    write!(out, "{HINT}{choices}, [s]kip or [q]uit?{HINT:#} ")?;
    out.flush()?;
    let Some(response) = io::stdin().lines().next() else { return Ok(Some('q')) };
    Ok(response?.trim().to_lowercase().chars().next())
}
