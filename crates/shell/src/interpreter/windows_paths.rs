//! Converts the paths in PowerShell and `cmd` commands to the form that the interpreter uses, on every platform.

use super::Interpreter;
use crate::file_search;

/// Replaces backslashes with forward slashes, and `NUL` with `/dev/null`.
///
/// Outside Windows, a path with a drive letter gets a leading slash, so that it is not taken for a relative path.
pub(super) fn normalize_windows_path(path: &str) -> String {
    if path.eq_ignore_ascii_case("nul") {
        return "/dev/null".into();
    }
    let has_drive = matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    let prefix = if has_drive && !cfg!(windows) { "/" } else { "" };
    format!("{prefix}{}", path.replace('\\', "/"))
}

impl Interpreter<'_> {
    /// Normalizes a program's `argument` if the text before its first backslash is a directory.
    ///
    /// In any other argument, such as a regex, a backslash is not a separator.
    pub(super) fn normalize_path_argument(&self, argument: String) -> String {
        let option_length = if argument.starts_with('-') { argument.find('=').map_or(0, |index| index + 1) } else { 0 };
        let (option, value) = argument.split_at(option_length);
        match value.split_once('\\').and_then(|(directory, _)| self.to_absolute_path(directory)) {
            Some(directory) if self.is_directory(&directory) => [option, &value.replace('\\', "/")].concat(),
            _ => argument,
        }
    }

    /// Returns the paths that `pattern`, which has forward slashes, matches. Returns `pattern` if there are none.
    pub(super) fn expand_windows_wildcards(&mut self, pattern: String) -> Vec<String> {
        if file_search::has_wildcard(&pattern) { self.expand_pathname(pattern) } else { vec![pattern] }
    }
}
