//! Matches the part of a pattern that follows the program name.

use std::path::Path;

use super::option_synonyms::parse_with_synonyms;
use super::words::{self, Alternatives, is_same_argument, matches_text_pattern, matches_word_pattern};
use crate::command::{SimpleCommand, contains_word};
use crate::dry_run;
use crate::options::{self, Argument};
use crate::unknown_wrappers::is_sql_client;

/// A leading word that matches any operand. No pattern source contains it, because its words are not empty.
pub(super) const ANY_OPERAND: &str = "";
/// Options that take no value in any known program, so the next word is the subcommand.
const BOOLEAN_FLAGS: &str = "-q -s -v -y -g -r -D --quiet --silent --verbose --debug --yes --global --recursive \
                             --force --json --dry-run --offline --locked --frozen --if-present --workspaces --help";
/// Subcommands that are never an option's value, so `npm --any-option run install` does not match `npm install`.
const KNOWN_SUBCOMMANDS: &str = "run exec get describe list show info view help search plan";
/// A longer word after a single dash is one option name, such as `-delete`.
const MAX_BUNDLED_OPTIONS: usize = 4;

/// The arguments that a command must have.
#[derive(Debug)]
pub(super) struct ArgumentPattern {
    /// The words that must be the first operands, in order.
    pub leading: Vec<Alternatives>,
    /// The options and wildcards, which match at any position.
    pub unordered: Vec<Alternatives>,
}

impl ArgumentPattern {
    /// Classifies `words`, the arguments of `program` in a pattern.
    pub(super) fn from_words(program: &str, words: &[Alternatives]) -> Self {
        let value_options = options::get_options_with_values(program);
        let mut words = words.iter().peekable();
        let mut arguments: Vec<Alternatives> = Vec::new();
        while let Some(names) = words.next() {
            // In `kubectl --context prod delete`, `prod` is the option's value, not a leading operand.
            let takes_value = names.iter().all(|name| contains_word(name, value_options));
            arguments.push(match words.next_if(|next| takes_value && !next.iter().any(|word| word.starts_with('-'))) {
                Some(values) => {
                    names.iter().flat_map(|name| values.iter().map(move |value| format!("{name}={value}"))).collect()
                }
                None => names.clone(),
            });
        }
        let is_unordered =
            |alternatives: &Alternatives| alternatives.iter().any(|word| word.starts_with('-') || word.contains('*'));
        let (unordered, leading) = arguments.into_iter().partition(is_unordered);
        Self { leading, unordered }
    }

    /// Returns the pattern with `~` and `$HOME` replaced by `home_directory`.
    pub(super) fn expand_home_directory(&self, home_directory: Option<&Path>) -> Self {
        let expand_word = |word: &String| match word.split_once('=') {
            Some((name, value)) => format!("{name}={}", words::expand_home_directory(value, home_directory)),
            None => words::expand_home_directory(word, home_directory),
        };
        let expand_words =
            |words: &[Alternatives]| words.iter().map(|word| word.iter().map(expand_word).collect()).collect();
        Self { leading: expand_words(&self.leading), unordered: expand_words(&self.unordered) }
    }

    /// Returns whether the pattern names `subcommand` as its first operand.
    pub(super) fn may_start_with(&self, subcommand: &str) -> bool {
        self.leading.first().is_some_and(|names| names.iter().any(|name| name == subcommand))
    }

    /// Returns the pattern without the words that could name a remote or a branch.
    pub(super) fn retain_options(&self) -> Self {
        let is_option = |words: &&Alternatives| words.iter().all(|word| word.starts_with(['-', '+', ':']));
        Self { leading: Vec::new(), unordered: self.unordered.iter().filter(is_option).cloned().collect() }
    }

    /// Returns whether `words`, one spelling of the arguments of `command`, match the pattern.
    pub(super) fn matches_arguments(&self, command: &SimpleCommand, words: &[String]) -> bool {
        let is_present = |expected: &String| words.iter().any(|word| matches_leading_word(expected, word));
        // Most patterns fail here, before the arguments are parsed.
        if !self.leading.iter().all(|alternatives| alternatives.iter().any(is_present)) {
            return false;
        }
        // Only a lone `--help` is exempt. Given a further word, some programs run and treat `--help` as a file name.
        let is_help = |words: &[String]| words.get(self.leading.len()..).is_some_and(|rest| rest == ["--help"]);
        let is_push_help = command.program == "git" && command.arguments == ["push", "--help"];
        if (is_help(words) || is_push_help) && !self.contains_option("--help") {
            return false;
        }
        let arguments = parse_with_synonyms(&command.program, words);
        let has_argument = |expected: &String| {
            if expected.len() > 1 && expected.starts_with('-') {
                has_matching_options(expected, &command.program, words, &arguments)
            } else {
                self.has_matching_value(expected, command, words, &arguments)
            }
        };
        self.unordered.iter().all(|alternatives| alternatives.iter().any(has_argument))
            && self.matches_leading_arguments(command, &arguments)
            && !self.excludes_dry_run(&command.program, words)
    }

    /// Returns whether `program` with `words` is a dry run whose option the pattern does not name.
    fn excludes_dry_run(&self, program: &str, words: &[String]) -> bool {
        let Some(options) = dry_run::find_dry_run_options(program, words) else { return false };
        let names_option = |expected: &String| {
            let name = expected.split('=').next().unwrap_or_default().trim_end_matches('*');
            options
                .iter()
                .any(|option| name == *option || option.len() == 2 && is_bundle(name) && name.contains(&option[1..]))
        };
        !self.unordered.iter().flatten().any(names_option)
    }

    /// Returns whether an operand or an option's value matches `expected`, a pattern word that is not an option.
    fn has_matching_value(
        &self,
        expected: &str,
        command: &SimpleCommand,
        words: &[String],
        arguments: &[Argument],
    ) -> bool {
        let is_sql = is_sql_client(&command.program);
        let is_text = expected.contains('*') && (is_sql || expected.contains(' '));
        let matches_value = |value: &str| {
            if is_text { matches_text_pattern(expected, value) } else { matches_word_pattern(expected, value) }
        };
        let matches_argument = |argument: &Argument| match argument {
            Argument::Operand(word) => {
                is_same_argument(expected, word)
                    || matches_value(word)
                    || matches_workspace_path(expected, word, command)
            }
            Argument::Option(name, value) => {
                // A message is prose. It is compared only if the pattern names the subcommand that takes it.
                let is_skipped_message = self.leading.is_empty()
                    && contains_word(&command.program, "git gh")
                    && contains_word(name, "-m -t -b --message --title --body");
                matches_word_pattern(expected, name) || !is_skipped_message && value.is_some_and(matches_value)
            }
        };
        // The value of an unknown short option may be attached to it, as in `-hprod.example.com`.
        let matches_attached_value = |word: &String| {
            word.starts_with('-')
                && !word.starts_with("--")
                && !is_bundle(word)
                && command.program != "git"
                && word.get(2..).is_some_and(matches_value)
        };
        arguments.iter().any(matches_argument)
            || words.iter().any(matches_attached_value)
            || is_sql && command.stdin_script.as_deref().is_some_and(matches_value)
    }

    /// Returns whether the operands start with `self.leading`.
    ///
    /// The word after an unknown option is either an operand or that option's value, so both cases are tracked.
    fn matches_leading_arguments(&self, command: &SimpleCommand, arguments: &[Argument]) -> bool {
        // The number of leading words matched by each interpretation of the arguments so far.
        let mut match_counts = vec![0];
        let mut may_be_value = false;
        for argument in arguments {
            if match_counts.contains(&self.leading.len()) {
                break;
            }
            let advance_matches = |word: &str| -> Vec<usize> {
                let is_expected =
                    |count: &&usize| self.leading[**count].iter().any(|expected| matches_leading_word(expected, word));
                match_counts.iter().filter(is_expected).map(|count| count + 1).collect()
            };
            let (mut next_counts, is_skippable) = match argument {
                // A pattern can include an option's value, as in `gcloud --project live`.
                Argument::Option(name, Some(value)) if self.contains_option(name) => (advance_matches(value), true),
                Argument::Option(..) => (Vec::new(), true),
                Argument::Operand(word) => (
                    advance_matches(word),
                    may_be_value && !contains_word(word, KNOWN_SUBCOMMANDS)
                        || is_configuration_operand(&command.program, word),
                ),
            };
            if is_skippable {
                next_counts.extend(&match_counts);
            }
            next_counts.sort_unstable();
            next_counts.dedup();
            match_counts = next_counts;
            may_be_value = matches!(argument, Argument::Option(name, None) if may_take_value(&command.program, name));
        }
        match_counts.contains(&self.leading.len())
    }

    fn contains_option(&self, name: &str) -> bool {
        self.unordered.iter().flatten().any(|word| word == name)
    }
}

fn matches_leading_word(expected: &str, word: &str) -> bool {
    expected == ANY_OPERAND || is_same_argument(expected, word)
}

/// Returns whether `operand` is a file of a command such as `mv`, and its path from the workspace root matches the
/// wildcard `expected`.
fn matches_workspace_path(expected: &str, operand: &str, command: &SimpleCommand) -> bool {
    let is_file_command = contains_word(&command.program, "mv cp rm")
        || command.program == "git" && command.arguments.iter().any(|word| contains_word(word, "mv rm add"));
    if !is_file_command
        || !expected.contains('/')
        || command.is_directory_unknown
        || contains_word(operand, "mv rm add")
    {
        return false;
    }
    let Some(root) = command.file_system.find_workspace_root(&command.working_directory) else { return false };
    let path = command.file_system.resolve_path(&command.working_directory.join(operand));
    path.strip_prefix(root).is_ok_and(|path| matches_word_pattern(expected, &path.to_string_lossy().replace('\\', "/")))
}

/// Returns whether `operand` is a setting, as in `cargo +nightly publish` and `make ENV=prod deploy`.
fn is_configuration_operand(program: &str, operand: &str) -> bool {
    program == "cargo" && operand.starts_with('+')
        || operand.contains('=') && contains_word(program, "make just rake task")
}

fn may_take_value(program: &str, option: &str) -> bool {
    // All of git's global options that take a value are known, and the other listed programs have no subcommands.
    !contains_word(program, "git rm cp mv chmod chown")
        && !contains_word(option, BOOLEAN_FLAGS)
        && !option.starts_with("--no-")
        && option != "--"
}

/// Returns whether `word` is one or several short options, such as `-rf`.
fn is_bundle(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|letters| {
        letters.len() <= MAX_BUNDLED_OPTIONS
            && !options::is_number(letters)
            && letters.chars().all(|letter| letter.is_ascii_alphanumeric())
    })
}

/// Returns whether `words`, parsed as `arguments`, contain the option or the bundle of options `expected`.
fn has_matching_options(expected: &str, program: &str, words: &[String], arguments: &[Argument]) -> bool {
    if expected.starts_with("--") || !options::supports_option_bundling(program) {
        return has_matching_option(expected, program, arguments);
    }
    if is_bundle(expected) {
        return expected[1..].chars().all(|letter| has_matching_option(&format!("-{letter}"), program, arguments));
    }
    has_matching_option(expected, program, arguments) || words.iter().any(|word| matches_word_pattern(expected, word))
}

/// Returns whether an option in `arguments` matches `expected`, which has the form `NAME` or `NAME=VALUE`.
fn has_matching_option(expected: &str, program: &str, arguments: &[Argument]) -> bool {
    let ignores_case = is_sql_client(program) || expected.contains(' ');
    arguments.iter().enumerate().any(|(index, argument)| {
        let Argument::Option(name, value) = argument else { return false };
        let value = match arguments.get(index + 1) {
            Some(Argument::Operand(next)) if value.is_none() && expected.contains('=') => Some(*next),
            _ => *value,
        };
        let matches_value = |value: &str| match expected.split_once('=') {
            Some((expected_name, text)) if ignores_case && text.contains('*') => {
                expected_name == name && matches_text_pattern(text, value)
            }
            _ => matches_word_pattern(expected, &format!("{name}={value}")),
        };
        matches_word_pattern(expected, name) || value.is_some_and(matches_value)
    })
}
