//! Matches the first word of a pattern: a program's name and, optionally, its directory.

use std::path::Path;

use super::words::{expand_home_directory, matches_word_pattern};
use crate::command::{SimpleCommand, split_command_name};
use crate::file_system::{EmptyFileSystem, FileSystem};
use crate::placeholder::UNKNOWN_PLACEHOLDER;

/// One alternative of the first word of a pattern.
#[derive(Clone, Debug)]
pub(super) struct ProgramPattern {
    /// The program name, which may contain `*`.
    pub name: String,
    /// The directory as written, with its trailing separator.
    directory: Option<String>,
    /// Whether `name` also matches with any version suffix, such as `pip3.12` for `pip`.
    ignores_version: bool,
}

fn strip_version(program: &str) -> &str {
    program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

impl ProgramPattern {
    /// Parses `command_name`. A pattern that `is_program_only` can forbid `python` in order to require `python3`.
    pub(super) fn from_command_name(command_name: &str, is_program_only: bool) -> Self {
        let (directory, name) = split_command_name(command_name);
        let ignores_version =
            matches!(name, "pip" | "pip3") || matches!(name, "python" | "python3") && !is_program_only;
        Self { name: name.into(), directory: directory.map(String::from), ignores_version }
    }

    /// Returns whether `program` has the pattern's name, regardless of its directory.
    pub(super) fn matches_name(&self, program: &str) -> bool {
        matches_word_pattern(&self.name, program)
            || self.ignores_version && strip_version(program) == strip_version(&self.name)
    }

    /// Returns whether the program of `command` has the pattern's name and is in the pattern's directory.
    ///
    /// A relative directory matches at any depth, so `node_modules/.bin/*` covers every package of a repository.
    pub(super) fn matches_command(&self, command: &SimpleCommand) -> bool {
        if !self.matches_name(&command.program) {
            return false;
        }
        let Some(expected) = &self.directory else { return true };
        let expected = expand_home_directory(expected, command.home_directory.as_deref());
        let expected_components: Vec<_> =
            expected.split(['/', '\\']).filter(|name| !matches!(*name, "" | "." | "..")).collect();
        let has_wildcard_name = self.name.contains('*');
        if expected_components.is_empty() && !has_wildcard_name {
            return true;
        }
        let Some(actual) = &command.program_directory else { return false };
        if !has_wildcard_name && actual.trim_end_matches(['/', '\\']).ends_with(UNKNOWN_PLACEHOLDER) {
            return true;
        }
        // Symlinks are not resolved, because the pattern names the path that is typed.
        let actual = EmptyFileSystem.resolve_path(&command.working_directory.join(actual.replace('\\', "/")));
        if expected_components.is_empty() {
            return actual == command.working_directory.join(&expected);
        }
        let anchor = if Path::new(&expected).has_root() { "" } else { "*" };
        let wildcard = format!("{anchor}/{}", expected_components.join("/"));
        let actual = actual.to_string_lossy().replace('\\', "/");
        matches_word_pattern(&wildcard, &format!("/{}", actual.trim_start_matches('/')))
    }
}
