//! Parses a workspace's `config.toml`.

use pathrule_shared::external::ExternalFormat;
use pathrule_shared::item::ParseEnumError;
use pathrule_shared::scope::Glob;
use pathrule_shared::{Scope, WorkspacePath};
use pathrule_workspace::diagnostic::{Diagnostic, find_closest_match};
use pathrule_workspace::discovery::CONFIG_FILE;
use toml_edit::{Document, Item as TomlItem};

use crate::front_matter::{normalize_key, split_top_level_commas};
use crate::parse;

/// The version of the `.pathrule/` format that this build writes.
const FORMAT_VERSION: usize = 1;
const CONFIG_KEYS: &[&str] = &["version", "budget", "skip_formats", "skip_paths"];

/// The settings of a workspace.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The format version of `.pathrule/`.
    pub version: usize,
    /// The maximum number of characters of context in one hook response.
    pub budget: usize,
    /// The external rule files to skip.
    pub skip_filter: SkipFilter,
}

/// Matches the external rule files that `skip_formats` and `skip_paths` disable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SkipFilter {
    formats: Vec<ExternalFormat>,
    globs: Vec<Glob>,
}

impl SkipFilter {
    /// Returns whether the rule file of `format` at the workspace-relative path `file` is disabled.
    pub fn matches_file(&self, format: ExternalFormat, file: &str) -> bool {
        let scope = Scope { globs: self.globs.clone(), ..Scope::default() };
        self.formats.contains(&format)
            || scope.has_include_globs() && WorkspacePath::parse_path(file).is_ok_and(|path| scope.matches_path(&path))
    }
}

impl Default for Config {
    fn default() -> Self {
        Self { version: FORMAT_VERSION, budget: 4000, skip_filter: SkipFilter::default() }
    }
}

impl Config {
    /// Parses `text`. An invalid setting produces a diagnostic and retains its default, so that rules stay enforced.
    pub fn parse_toml(text: &str) -> (Self, Vec<Diagnostic>) {
        let text = text.trim_start_matches('\u{feff}');
        let add_location = |diagnostic: Diagnostic, span: Option<std::ops::Range<usize>>| {
            let line = text.bytes().take(span.unwrap_or_default().start).filter(|&byte| byte == b'\n').count() + 1;
            diagnostic.with_line(line).with_file(CONFIG_FILE)
        };
        let mut config = Self::default();
        let document = match Document::parse(text) {
            Ok(document) => document,
            Err(error) => {
                let diagnostic = Diagnostic::new(format!("not valid TOML: {}", error.message()), "write `key = value`");
                return (config, vec![add_location(diagnostic, error.span())]);
            }
        };
        let mut diagnostics = Vec::new();
        for (key, value) in document.iter() {
            if let Err(diagnostic) = config.apply_setting(key, value) {
                diagnostics.push(add_location(diagnostic, value.span()));
            }
        }
        (config, diagnostics)
    }

    fn apply_setting(&mut self, key: &str, value: &TomlItem) -> Result<(), Diagnostic> {
        match normalize_key(key).as_str() {
            "version" => {
                self.version = parse_positive_integer(key, value, FORMAT_VERSION)?;
                if self.version > FORMAT_VERSION {
                    let message = format!("format version {} is newer than this Pathrule knows", self.version);
                    return Err(Diagnostic::new(message, "upgrade Pathrule; until then some items may be misread"));
                }
            }
            "budget" => self.budget = parse_positive_integer(key, value, Self::default().budget)?,
            "skipformats" => parse_list(key, value, &mut self.skip_filter.formats, |word| {
                word.parse()
                    .map_err(|error: ParseEnumError| Diagnostic::new(error.to_string(), "name one of those formats"))
            })?,
            "skippaths" => parse_list(key, value, &mut self.skip_filter.globs, parse::parse_glob)?,
            other => {
                let hint = match find_closest_match(other, CONFIG_KEYS.iter().copied()) {
                    Some(suggestion) => format!("rename it to `{suggestion}`"),
                    None => format!("the settings are {}", CONFIG_KEYS.join(", ")),
                };
                return Err(Diagnostic::new(format!("unknown setting `{key}`"), hint));
            }
        }
        Ok(())
    }
}

/// Parses `value`, an array or a comma-separated string. Appends the valid entries to `output`, and returns the
/// diagnostic of the first invalid one.
fn parse_list<T>(
    key: &str,
    value: &TomlItem,
    output: &mut Vec<T>,
    parse_entry: fn(&str) -> Result<T, Diagnostic>,
) -> Result<(), Diagnostic> {
    let texts: Option<Vec<_>> = match value.as_array() {
        Some(array) => array.iter().map(|entry| entry.as_str()).collect(),
        None => value.as_str().map(|text| vec![text]),
    };
    let texts = texts.ok_or_else(|| {
        Diagnostic::new(format!("`{key}` is not a list of strings"), format!("write `{key} = [\"…\"]`"))
    })?;
    let mut result = Ok(());
    for entry in texts.into_iter().flat_map(split_top_level_commas).filter(|entry| !entry.is_empty()) {
        match parse_entry(entry) {
            Ok(parsed) => output.push(parsed),
            Err(diagnostic) => result = result.and(Err(diagnostic)),
        }
    }
    result
}

fn parse_positive_integer(key: &str, value: &TomlItem, example: usize) -> Result<usize, Diagnostic> {
    let number = value.as_integer().and_then(|number| number.try_into().ok());
    number.or_else(|| value.as_str()?.trim().parse().ok()).filter(|&number| number > 0).ok_or_else(|| {
        Diagnostic::new(
            format!("`{key}` is not a whole number above zero"),
            format!("write it like `{key} = {example}`"),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_bom_crlf_key_case_and_quoted_numbers() {
        for text in ["budget = 900", "\u{feff}version = 1\r\n\r\nBudget = \"900\"\r\n"] {
            assert_eq!(Config::parse_toml(text), (Config { budget: 900, ..Config::default() }, vec![]), "{text}");
        }
    }

    #[test]
    fn invalid_setting_is_reported_and_retains_default() {
        for text in ["\nbudget = -1", "\nbugdet = 9", "\nbudget: 9"] {
            let (config, diagnostics) = Config::parse_toml(text);
            assert_eq!((config, diagnostics[0].line), (Config::default(), Some(2)), "{text}");
        }
    }
}
