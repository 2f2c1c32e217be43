//! Simulates what common programs read and print. `write_commands` simulates the programs that change files.

use std::path::Path;

use super::{Interpreter, StandardInput, create_empty_output};
use crate::command::{Branch, SimpleCommand, contains_word, get_program_name};
use crate::escapes;
use crate::file_search::{self, FilePredicate};
use crate::file_system::FileType;
use crate::options::{self, ParsedArguments};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// Commands whose arguments are not paths, and that change no file.
const NO_FILE_ACCESS_COMMANDS: &str = "true false : exit return set sleep wait kill date whoami id uname hostname \
                                       printenv alias type man help seq tr ps pgrep test [ } umask unset export break \
                                       continue clear nproc";
/// Commands whose operands are paths, and that change no file content.
const READ_ONLY_COMMANDS: &str = "head tail less more bat nl wc cut uniq diff cmp comm file stat realpath readlink tac \
                                  rev od xxd hexdump strings column paste md5sum sha1sum sha256sum shasum base64 chmod \
                                  chown rmdir";
/// Commands for which an operand without `/` or `.` is a directory and not a subcommand.
const DIRECTORY_OPERAND_COMMANDS: &str =
    "pytest ruff mypy black flake8 pylint eslint prettier biome jest vitest gofmt cloc tokei tar zip code";
/// Git subcommands for which an operand without `/` or `.` can be a path.
const GIT_PATH_SUBCOMMANDS: &str = "add diff log show blame restore status ls-files ls-tree clean grep";
/// Git subcommands that do not change the working tree. `commit` can run hooks, but these only reformat files that
/// were already checked.
const GIT_NON_WRITING_SUBCOMMANDS: &str = "add diff log show blame status ls-files ls-tree grep rev-parse branch tag \
                                           remote config fetch push describe reflog shortlog commit";

impl Interpreter<'_> {
    /// Simulates a program that is not a wrapper or a shell. `words` are its arguments.
    pub(super) fn simulate_program(
        &mut self,
        command_name: &str,
        words: &[String],
        input: &mut StandardInput,
    ) -> TextExpression {
        let program = get_program_name(command_name);
        match program {
            "echo" => return escapes::format_echo_output(words).as_str().into(),
            "printf" => {
                let output = escapes::format_printf_output(words, self.remaining_bytes);
                if !self.consume_byte_budget(output.len()) {
                    return TextExpression::create_unknown();
                }
                return output.as_str().into();
            }
            "true" | ":" => return create_empty_output(),
            "set" => {
                self.is_cd_guarded |=
                    words.iter().any(|word| word == "errexit" || word.starts_with('-') && word.contains('e'));
                return create_empty_output();
            }
            "pwd" if !self.directory_state.is_directory_unknown => {
                return to_path_output(&self.directory_state.current_directory);
            }
            "basename" | "dirname" => {
                return get_basename_or_dirname(program, words)
                    .map_or_else(TextExpression::create_unknown, TextExpression::from);
            }
            "which" => return words.join("\n").as_str().into(),
            "git" => return self.simulate_git(words, input),
            "fd" | "fdfind" => return self.simulate_fd(words),
            _ if contains_word(program, NO_FILE_ACCESS_COMMANDS) => return TextExpression::create_unknown(),
            _ => {}
        }
        let arguments = ParsedArguments::parse_for_program(program, words);
        let operands = arguments.get_operands();
        match program {
            "cat" => return self.concatenate_inputs(&operands, input),
            "mktemp" => return self.simulate_mktemp(&arguments),
            "realpath" if let [operand] = words => {
                if let Some(path) = self.to_absolute_path(operand) {
                    self.effects.record_access(&path, self.file_system);
                    return to_path_output(&self.file_system.resolve_path(&path));
                }
            }
            // These options preserve the set of paths.
            "sort" | "uniq"
                if matches!(input, Some(TextExpression::SearchOutput(_)))
                    && words.iter().all(|word| contains_word(word, "-u -z -r")) =>
            {
                return self.concatenate_inputs(&[], input);
            }
            "grep" | "egrep" | "fgrep" | "rg" | "ag" => {
                return self.simulate_grep(program, &arguments, input.take().is_some());
            }
            "ls" | "tree" | "du" if operands.is_empty() => self.record_operand_accesses(["."]),
            "ls" | "tree" | "du" => {
                self.record_operand_accesses(operands.iter().copied());
                let is_file = |operand: &&str| {
                    let path = self.directory_state.current_directory.join(operand);
                    self.file_system.get_file_type(&path) == Some(FileType::File)
                };
                if program == "ls" && operands.iter().all(is_file) {
                    return operands.join("\n").as_str().into();
                }
            }
            "chmod" | "chown" => self.record_operand_accesses(operands.into_iter().skip(1)),
            _ if contains_word(program, READ_ONLY_COMMANDS) => self.record_operand_accesses(operands),
            _ => match self.simulate_write_command(program, words, &arguments, input) {
                Some(output) => return output,
                None => {
                    self.record_unknown_program(command_name, words, &arguments);
                    self.interpret_unknown_wrapper(input);
                }
            },
        }
        TextExpression::create_unknown()
    }

    /// Records that a program may write any file, and that it accesses the existing paths among its arguments.
    pub(super) fn record_unknown_program(&mut self, command_name: &str, words: &[String], arguments: &ParsedArguments) {
        self.effects.has_unknown_writes = true;
        if command_name.contains('/') {
            self.record_existing_paths([command_name], false);
        }
        let accepts_bare_names = contains_word(get_program_name(command_name), DIRECTORY_OPERAND_COMMANDS);
        self.record_existing_paths(arguments.get_operands(), accepts_bare_names);
        let attached_values = words.iter().filter_map(|word| Some(word.strip_prefix('-')?.split_once('=')?.1));
        self.record_existing_paths(attached_values, false);
        self.record_existing_paths(arguments.get_option_values("-f --file --manifest-path"), false);
    }

    /// Returns a path that does not exist yet, and that is unique within the call.
    fn simulate_mktemp(&mut self, arguments: &ParsedArguments) -> TextExpression {
        let template = if arguments.has_option("-t") { None } else { arguments.get_operands().pop() };
        let name = format!("{}.{}", template.unwrap_or("tmp.XXXXXX"), self.effects.commands.len());
        let path = match (arguments.get_option_value("-p --tmpdir"), template) {
            (Some(directory), _) => format!("{directory}/{name}"),
            (None, Some(_)) => name,
            (None, None) => format!("{}/{name}", self.file_system.get_temporary_directory().display()),
        };
        if arguments.has_option("-d --directory")
            && let Some(directory) = self.resolve_write_target(&path)
        {
            self.created_directories.push(directory);
        }
        path.as_str().into()
    }

    fn simulate_git(&mut self, words: &[String], input: &mut StandardInput) -> TextExpression {
        let subcommand_line = ParsedArguments::parse_leading_options(words, options::get_options_with_values("git")).1;
        let Some((subcommand, words)) = subcommand_line.split_first() else { return TextExpression::create_unknown() };
        let mut arguments = ParsedArguments::parse_for_program("git", subcommand_line);
        arguments.0.remove(0);
        let operands = arguments.get_operands();
        match subcommand.as_str() {
            "rev-parse" if arguments.has_option("--show-toplevel") && !self.directory_state.is_directory_unknown => {
                if let Some(root) = self.file_system.find_repository_root(&self.directory_state.current_directory) {
                    return to_path_output(root);
                }
            }
            "branch" | "rev-parse" | "symbolic-ref"
                if matches!(
                    (words.first().map(String::as_str), &operands[..]),
                    (Some("--show-current"), []) | (Some("--abbrev-ref" | "--short"), ["HEAD"])
                ) =>
            {
                if let Some(Branch::Named(name)) = self.effects.commands.last().map(SimpleCommand::resolve_branch) {
                    return format!("{name}\n").as_str().into();
                }
            }
            "rm" | "mv" if arguments.has_option("--cached") => self.record_operand_accesses(operands),
            "rm" if operands.iter().any(|operand| file_search::has_wildcard(operand)) => {
                if let Some(search) = self.create_git_search(&operands, &FilePredicate::IsDirectory(false)) {
                    for path in search.find_matching_paths() {
                        self.record_delete(&path, false);
                    }
                }
            }
            "rm" | "mv" => _ = self.simulate_write_command(subcommand, words, &arguments, input),
            "apply" if !arguments.has_option("--check --stat --cached -R --reverse") => {
                let diff = self.concatenate_inputs(&operands, input);
                self.record_unified_diff(&diff, &arguments, 1);
            }
            "submodule" if operands.first() == Some(&"foreach") => {
                let after_foreach = ParsedArguments::parse_leading_options(words, "").1.get(1..).unwrap_or_default();
                let command = ParsedArguments::parse_leading_options(after_foreach, "").1;
                self.interpret_source(&command.join(" "), &mut None);
            }
            "bisect" if words.first().is_some_and(|word| word == "run") => {
                self.effects.has_unknown_writes = true;
                self.interpret_command(&words[1..], &mut None);
            }
            _ => {
                if subcommand == "rebase" {
                    for code in arguments.get_option_values("-x --exec") {
                        self.interpret_source(code, &mut None);
                    }
                }
                self.effects.has_unknown_writes |= !contains_word(subcommand, GIT_NON_WRITING_SUBCOMMANDS);
                self.record_git_accesses(subcommand, &arguments);
                if matches!(subcommand.as_str(), "grep" | "ls-files") {
                    return self.simulate_git_listing(subcommand, &arguments);
                }
            }
        }
        TextExpression::create_unknown()
    }

    /// Records the existing paths among the operands of git's `subcommand`.
    fn record_git_accesses(&mut self, subcommand: &str, arguments: &ParsedArguments) {
        let has_pattern_operand = subcommand == "grep" && !arguments.has_option("-e");
        let operands = arguments.get_operands().into_iter().skip(usize::from(has_pattern_operand));
        let paths = operands.map(|operand| match operand.split_once(':') {
            Some((_revision, path)) if subcommand == "show" => path,
            _ => operand,
        });
        let accepts_bare_names = contains_word(subcommand, GIT_PATH_SUBCOMMANDS) || arguments.has_option("--");
        self.record_existing_paths(paths, accepts_bare_names);
    }
}

fn to_path_output(path: &Path) -> TextExpression {
    TextExpression::from(&*path.to_string_lossy())
}

/// Returns the output of `basename` or `dirname` with the arguments `words`, or `None` if it is unknown.
fn get_basename_or_dirname<'a>(program: &str, words: &'a [String]) -> Option<&'a str> {
    let path = Path::new(words.first().filter(|word| !word.starts_with(['-', UNKNOWN_PLACEHOLDER]))?);
    if program == "dirname" {
        return path.parent()?.to_str().map(|directory| if directory.is_empty() { "." } else { directory });
    }
    let name = path.file_name()?.to_str()?;
    Some(words.get(1).and_then(|suffix| name.strip_suffix(suffix)).unwrap_or(name))
}
