//! Normalizes whitespace and letter case.

use unicode_normalization::UnicodeNormalization;

/// Trims `text`, and replaces each run of whitespace with one space.
pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Applies Unicode normalization and case folding to `name`, so that names which a file system or a user would confuse
/// are equal.
pub fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // Converting to uppercase first unifies `ß` with `ss`, and `ς` with `σ`.
    name.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect()
}
