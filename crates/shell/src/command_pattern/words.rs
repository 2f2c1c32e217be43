//! Compares one word of a pattern with one word of a command.

use std::path::Path;

use crate::file_search;

/// The `|`-separated alternatives of one word of a pattern.
pub(super) type Alternatives = Vec<String>;

/// Returns the non-empty alternatives of `word`.
pub(super) fn split_alternatives(word: &str) -> impl Iterator<Item = &str> {
    word.split('|').filter(|alternative| !alternative.is_empty())
}

/// Returns the rest of `word` if its first path component is `~` or `$HOME`.
pub(super) fn strip_home_prefix(word: &str) -> Option<&str> {
    word.strip_prefix('~').or(word.strip_prefix("$HOME")).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Expands `~` and `$HOME` in a pattern's `word`, because the interpreter expands them in a command.
pub(super) fn expand_home_directory(word: &str, home_directory: Option<&Path>) -> String {
    match (home_directory, strip_home_prefix(word)) {
        (Some(home_directory), Some(rest)) => format!("{}{rest}", home_directory.display()),
        _ => word.into(),
    }
}

/// Compares two arguments, ignoring a leading `./` and a trailing `/`.
pub(super) fn is_same_argument(expected: &str, actual: &str) -> bool {
    fn normalize_argument(word: &str) -> &str {
        let trimmed = word.trim_start_matches("./").trim_end_matches('/');
        if trimmed.is_empty() { &word[..word.len().min(1)] } else { trimmed }
    }
    normalize_argument(expected) == normalize_argument(actual)
}

/// Returns whether `word` matches `pattern`, in which `*` is the only wildcard.
pub(super) fn matches_word_pattern(pattern: &str, word: &str) -> bool {
    if !pattern.contains('*') {
        return pattern == word;
    }
    let wildcard = pattern.replace('[', "\\[").replace('?', "\\?");
    file_search::matches_wildcard(&wildcard, word)
}

/// Returns whether `text` matches `pattern`, ignoring case and the amount of whitespace.
pub(super) fn matches_text_pattern(pattern: &str, text: &str) -> bool {
    let normalize_text = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    matches_word_pattern(&normalize_text(pattern), &normalize_text(text))
}
