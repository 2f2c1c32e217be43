//! The patterns of `forbid_command` and `require_command`, such as `git push --force|-f`.

mod arguments;
mod option_synonyms;
mod program;
mod spellings;
#[cfg(all(test, unix))]
mod tests;
mod validation;
mod words;

use self::arguments::ArgumentPattern;
use self::program::ProgramPattern;
use self::words::{Alternatives, matches_word_pattern, split_alternatives, strip_home_prefix};
use crate::command::{SimpleCommand, split_assignment, split_command_name};
use crate::git::PushArguments;
use crate::unknown_wrappers;

/// A parsed pattern that matches a [`SimpleCommand`] by its environment, program and arguments.
#[derive(Debug)]
pub struct CommandPattern {
    /// The variables that must be set for the command, each with its accepted values.
    environment: Vec<(String, Alternatives)>,
    /// One form for each program and each equivalent spelling. A command must match one of them.
    forms: Vec<PatternForm>,
    is_program_only: bool,
}

/// One program with one spelling of the arguments.
#[derive(Debug)]
struct PatternForm {
    program: ProgramPattern,
    arguments: ArgumentPattern,
    /// Whether an argument starts with `~` or `$HOME`. It is expanded for each command with that command's home
    /// directory, so that a pattern does not depend on the host.
    uses_home_directory: bool,
}

impl CommandPattern {
    /// Parses `source` with the shell's quoting rules.
    ///
    /// Returns a message for the rule's author if `source` is malformed, would match every command or can match none.
    pub fn parse_pattern(source: &str) -> Result<Self, String> {
        let words = shlex::split(source).ok_or("a quote is not closed")?;
        let mut environment = Vec::new();
        for (name, values) in words.iter().map_while(|word| split_assignment(word)) {
            environment.push((name.into(), values.split('|').map(String::from).collect()));
        }
        let words = &words[environment.len()..];
        validation::validate_words(source, words, !environment.is_empty())?;
        let argument_words: Vec<Alternatives> =
            words[1..].iter().map(|word| split_alternatives(word).map(String::from).collect()).collect();
        let uses_home_directory = argument_words.iter().flatten().any(|word| strip_home_prefix(word).is_some());
        let is_program_only = argument_words.is_empty();
        let mut forms = Vec::new();
        for command_name in split_alternatives(&words[0]) {
            let program = ProgramPattern::from_command_name(command_name, is_program_only);
            let arguments = ArgumentPattern::from_words(&program.name, &argument_words);
            for (name, arguments) in spellings::list_pattern_spellings(&program.name, arguments) {
                let program = if name == program.name {
                    program.clone()
                } else {
                    ProgramPattern::from_command_name(&name, is_program_only)
                };
                forms.push(PatternForm { program, arguments, uses_home_directory });
            }
        }
        Ok(Self { environment, forms, is_program_only })
    }

    /// Returns whether the pattern is a program name without arguments.
    pub fn is_program_only(&self) -> bool {
        self.is_program_only
    }

    /// Returns whether `command`, or a command among the arguments of an unknown wrapper, matches the pattern.
    ///
    /// A dry run matches only if the pattern names its option. For a `git push`, this reads git's files once the
    /// pattern's subcommand and options have matched.
    pub fn matches_command(&self, command: &SimpleCommand) -> bool {
        self.matches_directly(command) || command.may_run_arguments && self.matches_wrapped_command(command)
    }

    fn matches_directly(&self, command: &SimpleCommand) -> bool {
        let is_set = |(name, values): &(String, Alternatives)| {
            let value = command.environment.iter().rfind(|(actual_name, _)| actual_name == name);
            value.is_some_and(|(_, value)| values.iter().any(|expected| matches_word_pattern(expected, value)))
        };
        self.environment.iter().all(is_set) && self.forms.iter().any(|form| form.matches_command(command))
    }

    fn matches_wrapped_command(&self, wrapper: &SimpleCommand) -> bool {
        let is_named =
            |word: &String| self.forms.iter().any(|form| form.program.matches_name(split_command_name(word).1));
        if !wrapper.arguments.iter().any(is_named) {
            return false;
        }
        for candidate in unknown_wrappers::find_command_candidates(&wrapper.program, &wrapper.arguments) {
            let (own_words, words) = wrapper.arguments.split_at(candidate.index);
            if candidate.source_offset.is_some() || !is_named(&words[0]) || self.is_program_only && !candidate.is_likely
            {
                continue;
            }
            let (directory, program) = split_command_name(&words[0]);
            let mut command = SimpleCommand {
                program: program.into(),
                program_directory: directory.map(String::from),
                arguments: words[1..].to_vec(),
                ..wrapper.clone()
            };
            let assignments = own_words.iter().filter_map(|word| split_assignment(word));
            command.environment.extend(assignments.map(|(name, value)| (name.into(), value.into())));
            if self.matches_directly(&command) {
                return true;
            }
        }
        false
    }
}

impl PatternForm {
    fn matches_command(&self, command: &SimpleCommand) -> bool {
        if !self.program.matches_command(command) {
            return false;
        }
        let home_directory = command.home_directory.as_deref();
        let expanded_pattern = self.uses_home_directory.then(|| self.arguments.expand_home_directory(home_directory));
        let pattern = expanded_pattern.as_ref().unwrap_or(&self.arguments);
        let matches_words = |words: &[String]| pattern.matches_arguments(command, words);
        if matches_words(&command.arguments)
            || spellings::rewrite_arguments(&command.program, &command.arguments)
                .is_some_and(|words| matches_words(&words))
        {
            return true;
        }
        if pattern.may_start_with("push")
            && let Some(push) = PushArguments::parse_command(command)
            && pattern.retain_options().matches_arguments(command, &push.get_words_with_implied_options())
        {
            return push.resolve_explicit_spellings().iter().any(|words| matches_words(words));
        }
        false
    }
}
