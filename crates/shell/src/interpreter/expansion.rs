//! Word expansion: variables, substitutions, field splitting, braces, `~` and wildcards.

use std::path::Path;

use super::Interpreter;
use crate::escapes::unescape_pattern;
use crate::file_search;
use crate::parser::ast::{ExpansionModifier, ShellWord, WordPart};
use crate::placeholder::UNKNOWN_PLACEHOLDER;

/// Brace expansion of one word stops after this many results.
const MAX_BRACE_WORDS: usize = 1024;
/// A longer word is text and not a path, so its braces and wildcards are not expanded.
const MAX_PATTERN_BYTES: usize = 4096;
/// The maximum combined length of the value and the pattern in `${value%pattern}`.
const MAX_TRIMMED_BYTES: usize = 512;
const METACHARACTERS: [char; 9] = ['\\', '*', '?', '[', ']', '{', '}', ',', '~'];

impl Interpreter<'_> {
    /// Expands `word` to one string, without field splitting or wildcards, as in an assignment or a here-document.
    pub(super) fn expand_to_string(&mut self, word: &ShellWord) -> String {
        word.iter().map(|part| self.expand_word_part(part).join(" ")).collect()
    }

    /// Expands `word` to zero or more arguments.
    pub(super) fn expand_to_fields(&mut self, word: &ShellWord) -> Vec<String> {
        // One pattern per field, with quoted metacharacters escaped. `None` is a field that has no text yet.
        let mut patterns: Vec<Option<String>> = vec![None];
        let mut append_text = |text: &str, starts_field: bool| match patterns.last_mut() {
            Some(last) if !starts_field => last.get_or_insert_default().push_str(text),
            _ => patterns.push((!text.is_empty()).then(|| text.into())),
        };
        for part in word {
            match part {
                WordPart::Unquoted(text) => append_text(text, false),
                WordPart::Variable { is_quoted: false, .. }
                | WordPart::CommandSubstitution { is_quoted: false, .. } => {
                    let value = self.expand_word_part(part).join(" ").replace('\\', "\\\\");
                    for (index, field) in value.split([' ', '\t', '\n']).enumerate() {
                        if index > 0 || !field.is_empty() {
                            append_text(field, index > 0);
                        }
                    }
                }
                _ => {
                    for (index, value) in self.expand_word_part(part).iter().enumerate() {
                        append_text(&escape_metacharacters(value), index > 0);
                    }
                }
            }
        }
        let mut fields = Vec::new();
        for pattern in patterns.into_iter().flatten() {
            if !pattern.contains(METACHARACTERS) {
                fields.push(pattern);
            } else if pattern.len() > MAX_PATTERN_BYTES {
                fields.push(unescape_pattern(&pattern));
            } else {
                for pattern in expand_braces(pattern) {
                    fields.extend(self.expand_pathname(pattern));
                }
            }
        }
        fields
    }

    /// Returns the values of `part`. Only an array variable can have other than one value.
    fn expand_word_part(&mut self, part: &WordPart) -> Vec<String> {
        match part {
            WordPart::Unquoted(text) => vec![unescape_pattern(text)],
            WordPart::Quoted(text) => vec![text.clone()],
            WordPart::Variable { name, modifier, .. } => self.expand_variable(name, modifier),
            WordPart::CommandSubstitution { script, .. } => {
                let output = self.run_in_subshell(|shell| shell.interpret_script(script, &mut None));
                let text = if self.reads_substituted_files {
                    self.evaluate_text_from_files(&output)
                } else {
                    self.evaluate_text(&output)
                };
                vec![text.trim_end_matches('\n').into()]
            }
            WordPart::ProcessSubstitution(script) => {
                let output = self.run_in_subshell(|shell| shell.interpret_script(script, &mut None));
                self.process_substitutions.push(output);
                vec![format!("/dev/fd/{}", self.process_substitutions.len() - 1)]
            }
            WordPart::Unknown(script) => {
                self.run_in_subshell(|shell| shell.interpret_script(script, &mut None));
                vec![UNKNOWN_PLACEHOLDER.into()]
            }
        }
    }

    fn expand_variable(&mut self, name: &str, modifier: &ExpansionModifier) -> Vec<String> {
        if let Some(values) = self.get_variable(name)
            && self.consume_budget_for_strings(&values)
        {
            return match modifier {
                ExpansionModifier::Trim(operation) => {
                    values.iter().map(|value| trim_by_pattern(value, operation)).collect()
                }
                _ => values,
            };
        }
        match modifier {
            ExpansionModifier::DefaultValue(word) => vec![self.expand_to_string(word)],
            _ => vec![UNKNOWN_PLACEHOLDER.into()],
        }
    }

    /// Returns the values of the variable or positional parameter `name`, or `None` if they are unknown.
    pub(super) fn get_variable(&self, name: &str) -> Option<Vec<String>> {
        if let Some(values) = self.variables.get(if name == "*" { "@" } else { name }) {
            return Some(values.to_vec());
        }
        if let Ok(position) = name.parse::<usize>() {
            return Some(vec![self.variables.get("@")?.get(position.checked_sub(1)?)?.clone()]);
        }
        let to_values = |directory: &Path| vec![directory.to_string_lossy().into_owned()];
        let state = &self.directory_state;
        match name {
            "PWD" if !state.is_directory_unknown => Some(to_values(&state.current_directory)),
            "OLDPWD" => state.previous_directory.as_deref().map(to_values),
            "HOME" => self.home_directory.as_deref().map(to_values),
            "TMPDIR" => Some(to_values(&self.file_system.get_temporary_directory())),
            _ => None,
        }
    }

    /// Expands a leading `~` and the wildcards of `pattern`. Returns the unescaped pattern if no path matches.
    pub(super) fn expand_pathname(&mut self, mut pattern: String) -> Vec<String> {
        if pattern == "~" || pattern.starts_with("~/") {
            let home_directory = match self.get_variable("HOME") {
                Some(values) => escape_metacharacters(&values.concat()),
                None => UNKNOWN_PLACEHOLDER.into(),
            };
            pattern.replace_range(..1, &home_directory);
        }
        if file_search::has_wildcard(&pattern) && self.to_absolute_path(&pattern).is_some() && self.check_budget() {
            let directory = &self.directory_state.current_directory;
            let (paths, is_truncated) =
                file_search::expand_wildcards(directory, &pattern, self.search_deadline, self.file_system);
            self.effects.has_unknown_writes |= is_truncated;
            if !paths.is_empty() {
                return paths;
            }
        }
        vec![unescape_pattern(&pattern)]
    }
}

/// Removes a prefix or a suffix from `value`. For `${value%.*}`, `operation` is `%.*`.
fn trim_by_pattern(value: &str, operation: &str) -> String {
    if value.len() + operation.len() > MAX_TRIMMED_BYTES || value.contains(UNKNOWN_PLACEHOLDER) {
        return UNKNOWN_PLACEHOLDER.into();
    }
    let removes_suffix = operation.starts_with('%');
    let removes_longest = operation.starts_with("%%") || operation.starts_with("##");
    let wildcard = &operation[1 + usize::from(removes_longest)..];
    let splits = (0..=value.len()).filter_map(|offset| value.split_at_checked(offset));
    let mut remainders = splits.filter_map(|(prefix, suffix)| {
        let (remainder, removed) = if removes_suffix { (prefix, suffix) } else { (suffix, prefix) };
        file_search::matches_wildcard(wildcard, removed).then_some(remainder)
    });
    // The first split has the longest suffix and the shortest prefix.
    let remainder = if removes_suffix == removes_longest { remainders.next() } else { remainders.next_back() };
    remainder.unwrap_or(value).into()
}

fn escape_metacharacters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if METACHARACTERS.contains(&c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Expands each `{a,b}` in `pattern`. After [`MAX_BRACE_WORDS`] results, the remaining braces stay unexpanded.
pub(super) fn expand_braces(pattern: String) -> Vec<String> {
    let mut expanded = Vec::new();
    let mut stack = vec![pattern];
    while let Some(pattern) = stack.pop() {
        if expanded.len() + stack.len() < MAX_BRACE_WORDS
            && let Some(delimiters) = find_brace_delimiters(&pattern)
        {
            let (prefix, suffix) = (&pattern[..delimiters[0]], &pattern[delimiters[delimiters.len() - 1] + 1..]);
            for &[start, end] in delimiters.array_windows().rev() {
                stack.push([prefix, &pattern[start + 1..end], suffix].concat());
            }
        } else {
            expanded.push(pattern);
        }
    }
    expanded
}

/// Returns the byte offsets of the braces and commas of the first group that closes and contains a comma.
fn find_brace_delimiters(pattern: &str) -> Option<Vec<usize>> {
    let mut open_groups: Vec<Vec<usize>> = Vec::new();
    let mut bytes = pattern.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'{' => open_groups.push(vec![offset]),
            b',' if let Some(delimiters) = open_groups.last_mut() => delimiters.push(offset),
            b'}' => {
                if let Some(mut delimiters) = open_groups.pop()
                    && delimiters.len() > 1
                {
                    delimiters.push(offset);
                    return Some(delimiters);
                }
            }
            _ => {}
        }
    }
    None
}
