//! Diagnostics about a file, each with a hint that tells the user how to fix it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An error in an item file or a configuration file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// The path of the file, as displayed to the user.
    pub file: String,
    /// The 1-based line number, or `None` if the diagnostic applies to the whole file.
    pub line: Option<usize>,
    /// The description of the error.
    pub message: String,
    /// The suggested fix.
    pub hint: String,
}

impl Diagnostic {
    /// Creates a diagnostic without a location. The caller sets one with [`Self::with_file`] and [`Self::with_line`].
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), ..Self::default() }
    }

    /// Sets the 1-based line number.
    pub fn with_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Sets the file path.
    pub fn with_file(self, file: &str) -> Self {
        Self { file: file.into(), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Returns the candidate of which `input` is most likely a typo. The edit distance must be at most 1, or 2 for a
/// candidate of more than 5 bytes with the same first character.
pub fn find_closest_match<'a>(input: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let close_matches =
        candidates.into_iter().filter(|word| word.len().abs_diff(input.len()) <= 2).filter_map(|word| {
            let distance = strsim::osa_distance(input, word);
            let max_distance = if word.len() > 5 && word.chars().next() == input.chars().next() { 2 } else { 1 };
            (distance <= max_distance).then_some((distance, word))
        });
    close_matches.min().map(|(_, word)| word)
}
