//! Detects patterns, paths and globs that are syntactically valid, but match nothing, match everything, or contain the
//! notation of another language. These run for every loaded item, so they compile no pattern and read no file.

mod key_combinations;
mod regex_pattern;
mod scope;

use pathrule_workspace::diagnostic::Diagnostic;

pub use self::key_combinations::{Contradiction, find_contradictions, has_condition_target};
pub(crate) use self::key_combinations::{lint_key_combinations, lint_unknown_key};
pub(crate) use self::regex_pattern::{is_character_class, matches_every_text};
pub use self::scope::{expand_braces, is_file_extension};
pub(crate) use self::scope::{lint_globs, lint_path};
use crate::rule_keys::ListSyntax;

const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

/// Returns a diagnostic if `pattern`, a valid value of the check `key`, cannot match what its author intended.
pub(crate) fn lint_check_pattern(key: &str, syntax: ListSyntax, pattern: &str) -> Option<Diagnostic> {
    const CURLY_QUOTE_DEFECT: (&str, &str) =
        ("has curly quotes, which are matched literally", "use straight quotes; in a regex, [“] matches a curly one");
    let (reason, hint) = match syntax {
        ListSyntax::Text => return None,
        ListSyntax::Glob => scope::lint_glob_pattern(pattern)?,
        ListSyntax::Regex if is_in_curly_quotes(pattern) => CURLY_QUOTE_DEFECT,
        ListSyntax::Regex => regex_pattern::lint_regex(pattern)?,
        // A string literal may contain any character.
        _ if pattern.contains(['"', '\'', '`']) => return None,
        _ if pattern.contains(CURLY_QUOTES) => CURLY_QUOTE_DEFECT,
        ListSyntax::Code if pattern.contains(r"\.") || pattern.contains(r"\(") => {
            ("has regex escapes, but is matched as code", "remove the backslashes, or use `forbid_text`")
        }
        _ => return None,
    };
    Some(Diagnostic::new(format!("`{key}: {pattern}` {reason}"), hint))
}

/// Returns whether the unquoted `value` ends in what YAML would parse as a comment. `color: #fff` and `issue #\d+` do
/// not.
pub(crate) fn has_trailing_comment(value: &str) -> bool {
    // In verbose mode, the regex engine skips the comment.
    !value.starts_with("(?x")
        && value.match_indices('#').any(|(offset, _)| {
            let (before, after) = (&value[..offset], &value[offset + 1..]);
            let is_prose = after.chars().all(|c| c.is_alphabetic() || " ,'".contains(c))
                && !after.chars().all(|c| c.is_ascii_hexdigit());
            before.ends_with([' ', '\t']) && (after.starts_with(' ') || before.ends_with("  ") || is_prose)
        })
}

/// Returns whether one pair of curly quotes encloses `value` and contains a word. `“|”` and `“\w+”` search for the
/// quotes themselves, and contain none.
fn is_in_curly_quotes(value: &str) -> bool {
    let is_quote = |c| CURLY_QUOTES.contains(&c) || c == '"' || c == '\'';
    let Some(inner) = value.strip_prefix(CURLY_QUOTES).and_then(|rest| rest.strip_suffix(is_quote)) else {
        return false;
    };
    !inner.contains(CURLY_QUOTES) && inner.split(|c: char| !c.is_alphabetic()).any(|word| word.len() > 1)
}

#[cfg(test)]
mod tests;
