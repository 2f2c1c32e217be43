//! Reads the front matter of an external rule file, and collects its globs and diagnostics.

use pathrule_format::front_matter::{FrontMatterDocument, FrontMatterField};
use pathrule_format::{parse, text};
use pathrule_shared::WorkspacePath;
use pathrule_shared::external::ActivationMode;
use pathrule_shared::scope::Glob;
use pathrule_workspace::diagnostic::Diagnostic;

/// Extended glob groups are not rewritten in a longer pattern.
const MAX_GLOB_BYTES: usize = 1024;

/// The front matter of one external rule file. Reading an invalid field records a diagnostic and yields a default.
pub struct ExternalFrontMatter<'a> {
    /// The file's path relative to its rule location.
    pub(super) relative_path: &'a str,
    /// The globs that `set_scope_from_patterns` has parsed.
    pub(super) globs: Vec<Glob>,
    pub(super) diagnostics: Vec<Diagnostic>,
    document: &'a FrontMatterDocument<'a>,
    /// The directory that the file applies to.
    directory: &'a WorkspacePath,
}

impl<'a> ExternalFrontMatter<'a> {
    pub(super) fn new(
        document: &'a FrontMatterDocument<'a>,
        directory: &'a WorkspacePath,
        relative_path: &'a str,
    ) -> Self {
        Self { relative_path, globs: Vec::new(), diagnostics: Vec::new(), document, directory }
    }

    fn read_field<T: Default>(
        &mut self,
        key: &str,
        parse_value: fn(&FrontMatterField<'a>) -> Result<T, Diagnostic>,
    ) -> T {
        match self.document.find_field(key).map(parse_value) {
            Some(Ok(value)) => value,
            Some(Err(diagnostic)) => {
                self.diagnostics.push(diagnostic);
                T::default()
            }
            None => T::default(),
        }
    }

    pub(super) fn read_bool(&mut self, key: &str) -> bool {
        self.read_field(key, FrontMatterField::parse_bool).unwrap_or_default()
    }

    pub(super) fn read_word(&mut self, key: &str) -> Option<String> {
        self.read_field(key, FrontMatterField::parse_word)
    }

    /// Returns the text of `key` with its whitespace collapsed.
    pub(super) fn read_single_line(&mut self, key: &str) -> Option<String> {
        self.read_field(key, FrontMatterField::parse_text).map(|text| text::collapse_whitespace(&text))
    }

    /// Returns the normalized glob patterns in the list under `key`.
    pub(super) fn read_patterns(&mut self, key: &str) -> Vec<String> {
        let entries = self.read_field(key, FrontMatterField::parse_comma_list);
        entries.iter().flat_map(|entry| normalize_glob_entry(entry)).collect()
    }

    /// Returns whether `key` lists one of `catch_all_patterns` and no negated pattern.
    pub(super) fn matches_all_files(&mut self, key: &str, catch_all_patterns: &[&str]) -> bool {
        let patterns = self.read_patterns(key);
        patterns.iter().any(|pattern| catch_all_patterns.contains(&pattern.as_str()))
            && !patterns.iter().any(|pattern| pattern.starts_with('!'))
    }

    /// Returns whether the value of `key` is `[]`.
    pub(super) fn is_empty_list(&mut self, key: &str) -> bool {
        self.document.find_field(key).is_some_and(|field| field.is_flow_sequence())
            && self.read_patterns(key).is_empty()
    }

    /// Calls [`Self::set_scope_from_patterns`] with the patterns under `key`.
    pub(super) fn set_scope_from_key(&mut self, key: &str) -> Option<ActivationMode> {
        let patterns = self.read_patterns(key);
        self.set_scope_from_patterns(key, patterns)
    }

    /// Parses `patterns`, the value of `key`, into `globs`, and returns the resulting activation mode.
    ///
    /// Returns `None` if `key` is absent or empty. Returns `Manual` if invalid patterns leave no usable scope, because
    /// the rule must not apply to every file instead.
    pub(super) fn set_scope_from_patterns(&mut self, key: &str, patterns: Vec<String>) -> Option<ActivationMode> {
        let field = self.document.find_field(key)?;
        if patterns.is_empty() && field.parse_comma_list().is_ok() {
            return None;
        }
        for pattern in &patterns {
            // Some rules in a subdirectory have globs that are relative to the repository root.
            let relative_pattern =
                pattern.strip_prefix(self.directory.as_relative_str()).filter(|rest| rest.starts_with('/'));
            match parse::parse_glob(relative_pattern.unwrap_or(pattern)) {
                Ok(glob) => self.globs.push(glob),
                Err(diagnostic) => self.diagnostics.push(diagnostic.with_line(field.line_number)),
            }
        }
        let has_usable_scope =
            !self.globs.is_empty() && (self.globs.len() == patterns.len() || !self.globs.iter().all(Glob::is_negated));
        Some(if has_usable_scope { ActivationMode::Glob } else { ActivationMode::Manual })
    }

    /// Returns the activation mode of a rule without globs, which depends on whether it has a description.
    pub(super) fn get_unscoped_activation(&mut self) -> ActivationMode {
        if self.read_single_line("description").is_some() { ActivationMode::Described } else { ActivationMode::Manual }
    }

    /// Records a diagnostic at the line of `key`, if that field exists.
    pub(super) fn add_diagnostic(&mut self, key: &str, message: &str, hint: &str) {
        if let Some(field) = self.document.find_field(key) {
            self.diagnostics.push(field.create_diagnostic(message, hint));
        }
    }
}

/// Converts one list entry to standard globs. Unconverted, `*.c; *.h` and `*.@(c|h)` would match nothing.
fn normalize_glob_entry(entry: &str) -> Vec<String> {
    let mut glob = entry.to_owned();
    while let Some((prefix, rest)) = glob.split_once("@(").or_else(|| glob.split_once("+("))
        && let Some((alternatives, suffix)) = rest.split_once(')')
        && glob.len() <= MAX_GLOB_BYTES
    {
        glob = format!("{prefix}{{{}}}{suffix}", alternatives.replace('|', ","));
    }
    let words: Vec<_> = glob.split([' ', ';']).filter(|word| !word.is_empty()).map(String::from).collect();
    let is_glob_list = words.iter().all(|word| word.contains('*') && word.contains('{') == word.contains('}'));
    if is_glob_list { words } else { vec![glob] }
}
