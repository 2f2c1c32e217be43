//! Dispatches a simple command, and simulates the builtins and the programs that run other commands.

use std::path::Path;
use std::sync::Arc;

use super::{Interpreter, StandardInput, create_empty_output, launchers};
use crate::command::{SimpleCommand, contains_word, get_program_name, is_interpreter, split_command_name};
use crate::options::{self, ParsedArguments};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;
use crate::{dry_run, git, unknown_wrappers};

const SHELL_PROGRAMS: &str = "sh bash zsh dash ksh ash fish";
/// Programs that change the files that they receive as arguments, or that run a program that may.
const FILE_WRITING_PROGRAMS: &str = "rm unlink shred mv cp sed gsed perl sd tee truncate touch git sudo env";
/// Only this many of the latest changes of branch are kept.
const MAX_BRANCH_CHANGES: usize = 32;
const XARGS_VALUE_OPTIONS: &str = "-I -n -P -L -d -a -s -E -J -j --max-args --max-procs --delimiter --arg-file";

impl Interpreter<'_> {
    /// Simulates the simple command whose expanded name and arguments are `words`.
    pub(super) fn interpret_command(&mut self, words: &[String], input: &mut StandardInput) -> TextExpression {
        let Some((command_name, arguments)) = words.split_first() else { return create_empty_output() };
        // A function is undefined while it runs, so its name refers to the program that it wraps and cannot recurse.
        if let Some(body) = self.functions.remove(command_name) {
            let outer_arguments = self.variables.get("@").map(|values| values.to_vec());
            self.set_variable("@", arguments.to_vec());
            let output = self.interpret_script(&body, input);
            self.set_variable("@", outer_arguments.unwrap_or_else(|| vec![UNKNOWN_PLACEHOLDER.into()]));
            self.functions.insert(command_name.clone(), body);
            return output;
        }
        let program = get_program_name(command_name);
        let dispatch = |shell: &mut Self| {
            shell.track_command(program, arguments, |shell| shell.dispatch_command(command_name, arguments, input))
        };
        // These builtins can change the state of the current shell.
        if matches!(
            program,
            "cd" | "pushd" | "popd" | "eval" | "source" | "." | "read" | "shift" | "builtin" | "command"
        ) {
            return self.run_with_depth_limit(dispatch);
        }
        self.run_in_subshell(|shell| {
            shell.apply_directory_options(program, arguments);
            shell.run_with_depth_limit(dispatch)
        })
    }

    /// Changes the working directory as specified by options such as `git -C`.
    fn apply_directory_options(&mut self, program: &str, arguments: &[String]) {
        let directory_options = launchers::get_directory_options(program);
        if directory_options.is_empty() {
            return;
        }
        let arguments = match program {
            "git" => ParsedArguments::parse_leading_options(arguments, options::get_options_with_values(program)).0,
            _ => ParsedArguments::parse_for_program(program, arguments),
        };
        for directory in arguments.get_option_values(directory_options) {
            self.change_directory(directory);
        }
    }

    /// Appends a command to the effects, with the shell's current state.
    pub(super) fn record_command(&mut self, command_name: &str, arguments: &[String], stdin_script: Option<String>) {
        self.consume_budget_for_strings(arguments);
        let (program_directory, program) = split_command_name(command_name);
        let status = self.status.start_command(self.effects.commands.len());
        let command = SimpleCommand {
            program: program.into(),
            arguments: arguments.to_vec(),
            working_directory: self.directory_state.current_directory.to_path_buf(),
            is_directory_unknown: self.directory_state.is_directory_unknown,
            is_in_project_environment: self.directory_state.is_in_project_environment,
            stdin_script,
            preceding_operation_count: self.effects.operations.len(),
            status,
            message_file_text: None,
            home_directory: self.home_directory.clone(),
            program_directory: program_directory.map(String::from),
            environment: self.collect_environment(),
            may_run_arguments: false,
            has_input: false,
            branch_changes: self.branch_changes.clone(),
            file_system: self.file_system,
        };
        if let Some(change) = git::parse_branch_change(&command) {
            let changes = Arc::make_mut(&mut self.branch_changes);
            if changes.len() == MAX_BRANCH_CHANGES {
                changes.remove(0);
            }
            changes.push(change);
        }
        self.effects.commands.push(command);
    }

    /// Stores the content of `path`, which may stand for `input`, as the message of the last recorded command.
    fn record_message_file(&mut self, path: &str, input: &mut StandardInput) {
        let text = match self.to_absolute_path(path) {
            Some(file) if path != "-" && !path.starts_with("/dev/") => {
                TextExpression::File(self.file_system.resolve_path(&file))
            }
            _ => self.concatenate_inputs(&[path], input),
        };
        let text = self.evaluate_text_from_files(&text);
        if let Some(command) = self.effects.commands.last_mut() {
            command.message_file_text = Some(text);
        }
    }

    /// Simulates the command that the last recorded program, whose syntax is unknown, marks among its arguments.
    ///
    /// If there is none, flags that program so that command patterns are compared with its arguments.
    pub(super) fn interpret_unknown_wrapper(&mut self, input: &mut StandardInput) {
        let Some(wrapper) = self.effects.commands.last_mut() else { return };
        let candidates = unknown_wrappers::find_command_candidates(&wrapper.program, &wrapper.arguments);
        if candidates.is_empty() {
            return;
        }
        let arguments = wrapper.arguments.clone();
        let starts_known_wrapper = |words: &[String]| {
            let (program, arguments) = (get_program_name(&words[0]), &words[1..]);
            let has_command_option = || ParsedArguments::parse_leading_options(arguments, "-o").0.has_option("-c");
            contains_word(program, SHELL_PROGRAMS) && has_command_option()
                || contains_word(program, "sudo npx bunx uvx") && !arguments.is_empty()
                || launchers::extract_launched_command(program, arguments).is_some()
                || launchers::extract_python_module_command(program, arguments).is_some()
        };
        let start_index = candidates
            .iter()
            .filter(|candidate| candidate.source_offset.is_none())
            .map(|candidate| candidate.index)
            .find(|index| *index > 0 && arguments[index - 1] == "--" || starts_known_wrapper(&arguments[*index..]));
        wrapper.may_run_arguments = start_index.is_none();
        for candidate in &candidates {
            if let Some(offset) = candidate.source_offset
                && start_index.is_none_or(|index| candidate.index < index)
            {
                self.run_in_subshell(|shell| shell.interpret_source(&arguments[candidate.index][offset..], &mut None));
            }
        }
        if let Some(index) = start_index {
            for word in &arguments[..index] {
                self.export_assignment(word);
            }
            self.interpret_command(&arguments[index..], input);
        }
    }

    fn dispatch_command(
        &mut self,
        command_name: &str,
        arguments: &[String],
        input: &mut StandardInput,
    ) -> TextExpression {
        let program = get_program_name(command_name);
        let stdin_script = match input {
            Some(text @ TextExpression::Literal(_))
                if is_interpreter(program) || unknown_wrappers::is_sql_client(program) =>
            {
                Some(self.evaluate_text(text))
            }
            _ => None,
        };
        self.record_command(command_name, arguments, stdin_script);
        if let Some(command) = self.effects.commands.last_mut() {
            command.has_input = input.is_some();
        }
        if let Some(path) = crate::message::find_message_file(program, arguments) {
            self.record_message_file(path, input);
        }
        if let Some((value_options, operand_count)) = launchers::get_wrapper_syntax(program) {
            let (options, operands) = ParsedArguments::parse_leading_options(arguments, value_options);
            return self.simulate_wrapper(program, &options, operands.get(operand_count..).unwrap_or_default(), input);
        }
        if let Some(sources) = launchers::extract_command_strings(program, arguments) {
            if sources.is_empty() && program == "su" {
                return self.simulate_shell(&[], input);
            }
            let outputs = sources.iter().map(|source| self.interpret_source(source, input));
            return TextExpression::Concatenation(outputs.collect());
        }
        match program {
            "cd" | "pushd" | "popd" => self.simulate_directory_builtin(program, arguments),
            "read" => {
                let line = self.evaluate_input(input);
                let names = ParsedArguments::parse_leading_options(arguments, "-d -p -n -t -u").1;
                let mut values = line.trim().splitn(names.len(), ' ');
                for name in names {
                    self.set_variable(name, vec![values.next().unwrap_or_default().into()]);
                }
                create_empty_output()
            }
            "shift" => {
                let count = arguments.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                let rest = self.variables.get("@").map(|values| values.iter().skip(count).cloned().collect());
                self.set_variable("@", rest.unwrap_or_else(|| vec![UNKNOWN_PLACEHOLDER.into()]));
                create_empty_output()
            }
            "source" | "." => self.simulate_script_invocation(arguments, input),
            "pwsh" | "powershell" => self.simulate_powershell(program, arguments, input),
            "cmd" => self.simulate_command_prompt(arguments, input),
            "xargs" => self.simulate_xargs(arguments, input),
            "parallel" => self.simulate_parallel(arguments, input),
            "find" => self.simulate_find(arguments),
            _ if contains_word(program, SHELL_PROGRAMS) => self.simulate_shell(arguments, input),
            _ => self.dispatch_external_command(command_name, arguments, input),
        }
    }

    fn dispatch_external_command(
        &mut self,
        command_name: &str,
        arguments: &[String],
        input: &mut StandardInput,
    ) -> TextExpression {
        let program = get_program_name(command_name);
        if let Some(words) = launchers::extract_python_module_command(program, arguments) {
            return self.interpret_command(&words, input);
        }
        if let Some(words) = launchers::extract_launched_command(program, arguments) {
            self.directory_state.is_in_project_environment = true;
            return self.interpret_command(&launchers::strip_version_suffix(words), input);
        }
        if let Some([name, arguments @ ..]) = launchers::extract_package_command(program, arguments) {
            self.directory_state.is_in_project_environment = true;
            self.record_command(name, arguments, None);
        }
        if command_name.contains('/') && (command_name.ends_with(".sh") || self.is_generated_shell_script(command_name))
        {
            return self.interpret_script_file(command_name, arguments, input);
        }
        if dry_run::find_dry_run_options(program, arguments).is_some() {
            let had_unknown_writes = self.effects.has_unknown_writes;
            self.record_unknown_program(
                command_name,
                arguments,
                &ParsedArguments::parse_for_program(program, arguments),
            );
            // Any other program may run a script that ignores the option, so the scan after the call still applies.
            self.effects.has_unknown_writes = had_unknown_writes || !contains_word(program, "git rsync patch");
            return TextExpression::create_unknown();
        }
        self.simulate_program(command_name, arguments, input)
    }

    /// Returns whether an earlier operation of this call wrote a script with a shell shebang to `path`.
    fn is_generated_shell_script(&mut self, path: &str) -> bool {
        if self.effects.operations.is_empty() {
            return false;
        }
        let Some(file) = self.to_absolute_path(path) else { return false };
        let code = self.evaluate_text(&TextExpression::File(self.file_system.resolve_path(&file)));
        code.lines().next().is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"))
    }

    /// Simulates a wrapper such as `sudo` or `env`. `words` follow the wrapper's own `options` and operands.
    fn simulate_wrapper(
        &mut self,
        program: &str,
        options: &ParsedArguments,
        words: &[String],
        input: &mut StandardInput,
    ) -> TextExpression {
        let (assignments, words) =
            words.split_at(words.iter().take_while(|word| *word == "--" || word.contains('=')).count());
        if program == "env" {
            if options.has_option("-i --ignore-environment") {
                self.exported_names = Default::default();
            }
            for name in options.get_option_values("-u --unset") {
                self.unset_variable(name);
            }
        }
        for assignment in assignments {
            self.export_assignment(assignment);
        }
        if let Some(directory) = options.get_option_value(if program == "env" { "-C --chdir" } else { "-D --chdir" }) {
            self.change_directory(directory);
        }
        let command_string = match program {
            "env" => options.get_option_value("-S --split-string"),
            "npx" => options.get_option_value("-c --call"),
            _ => None,
        };
        match (command_string, words) {
            _ if program == "sudo" && options.has_option("-l --list") => TextExpression::create_unknown(),
            (_, []) if program == "sudo" && options.has_option("-i -s --login --shell") => {
                self.simulate_shell(&[], input)
            }
            _ if program == "xcrun" && options.has_option("-f --find") => TextExpression::create_unknown(),
            (_, [name, ..]) if program == "command" && options.has_option("-v -V") => name.as_str().into(),
            (Some(code), _) => self.interpret_source(&format!("{code} {}", words.join(" ")), input),
            (_, [option, code]) if option == "-c" => self.interpret_source(code, input),
            _ => self.interpret_command(&launchers::strip_version_suffix(words), input),
        }
    }

    fn simulate_directory_builtin(&mut self, program: &str, arguments: &[String]) -> TextExpression {
        let format_path = |directory: Option<&Path>| match directory {
            Some(directory) => directory.to_string_lossy().into_owned(),
            None => UNKNOWN_PLACEHOLDER.into(),
        };
        let target = match ParsedArguments::parse_for_program(program, arguments).get_operands().first().copied() {
            _ if program == "popd" => format_path(self.directory_state.directory_stack.pop().as_deref()),
            Some("-") => format_path(self.directory_state.previous_directory.as_deref()),
            Some(operand) => operand.into(),
            None => format_path(self.home_directory.as_deref()),
        };
        if program == "pushd" {
            self.directory_state.directory_stack.push(self.directory_state.current_directory.clone());
        }
        self.change_directory(&target);
        create_empty_output()
    }

    fn simulate_shell(&mut self, arguments: &[String], input: &mut StandardInput) -> TextExpression {
        // `+x` disables `-x`, and is parsed as an option too.
        let normalize_option = |word: &String| {
            if word.len() == 2 && word.starts_with('+') { word.replace('+', "-") } else { word.clone() }
        };
        let arguments: Vec<_> = arguments.iter().map(normalize_option).collect();
        let (options, operands) = ParsedArguments::parse_leading_options(&arguments, "-o -O --rcfile --init-file");
        match operands {
            _ if options.has_option("-n --version --help") => {
                for path in operands {
                    self.record_read(path);
                }
                TextExpression::create_unknown()
            }
            [code, values @ ..] if options.has_option("-c") => {
                self.set_variable("0", values.iter().take(1).cloned().collect());
                self.set_variable("@", values.iter().skip(1).cloned().collect());
                self.interpret_source(code, input)
            }
            [path, ..] if !options.has_option("-s") && path != "/dev/stdin" => {
                self.simulate_script_invocation(operands, input)
            }
            _ => {
                self.set_variable("@", operands.to_vec());
                let code = self.evaluate_input(input);
                self.interpret_source(&code, &mut None)
            }
        }
    }

    /// Simulates a script path and its arguments. `bash deploy.sh` is also recorded as the command `deploy.sh`.
    fn simulate_script_invocation(&mut self, words: &[String], input: &mut StandardInput) -> TextExpression {
        let Some((path, arguments)) = words.split_first() else { return create_empty_output() };
        self.record_command(path, arguments, None);
        if let Some(command) = self.effects.commands.last_mut() {
            command.program_directory.get_or_insert_with(|| "./".into());
        }
        self.interpret_script_file(path, arguments, input)
    }

    fn interpret_script_file(&mut self, path: &str, arguments: &[String], input: &mut StandardInput) -> TextExpression {
        let text = if path == "/dev/stdin" {
            input.take().unwrap_or_else(TextExpression::create_unknown)
        } else {
            self.record_read(path)
        };
        let code = self.evaluate_text(&text);
        self.record_existing_paths(arguments.iter().map(String::as_str), false);
        if code.starts_with(UNKNOWN_PLACEHOLDER) {
            self.interpret_unknown_wrapper(input);
        }
        self.set_variable("@", arguments.to_vec());
        self.interpret_source(&code, input)
    }

    fn simulate_xargs(&mut self, arguments: &[String], input: &mut StandardInput) -> TextExpression {
        let (options, command) = ParsedArguments::parse_leading_options(arguments, XARGS_VALUE_OPTIONS);
        let source = match options.get_option_value("-a --arg-file") {
            Some(path) => Some(self.record_read(path)),
            None => input.take(),
        };
        let text = match source {
            Some(text) if matches!(text, TextExpression::Literal(_)) || may_write_files(command) => {
                self.evaluate_text_from_files(&text)
            }
            source => {
                self.effects.operand_lists.extend(source.map(|text| (self.effects.commands.len(), text)));
                UNKNOWN_PLACEHOLDER.into()
            }
        };
        let split_lines = || text.split(['\n', '\0']).filter(|line| !line.is_empty()).map(String::from).collect();
        if let Some(marker) = options.get_option_value("-I -J --replace") {
            return self.interpret_for_each_value(command, marker, split_lines());
        }
        if options.has_option("-i --replace") || command.iter().any(|word| word == "{}") {
            return self.interpret_for_each_value(command, "{}", split_lines());
        }
        let values = if options.has_option("-0 -d --null") {
            split_lines()
        } else {
            text.split_whitespace().map(String::from).collect()
        };
        self.interpret_command(&[command.to_vec(), values].concat(), &mut None)
    }

    /// Simulates `parallel`, which passes its command to a shell and reads values from after `:::` or from stdin.
    fn simulate_parallel(&mut self, arguments: &[String], input: &mut StandardInput) -> TextExpression {
        let mut parts = arguments.splitn(2, |word| word == ":::");
        let command = ParsedArguments::parse_leading_options(parts.next().unwrap_or_default(), "-j -P -n -N --jobs").1;
        let words = match command {
            [code] => shlex::split(code).unwrap_or_else(|| command.to_vec()),
            _ => command.to_vec(),
        };
        match parts.next() {
            Some(values) => self.simulate_xargs(&words, &mut Some(values.join("\n").as_str().into())),
            None => self.simulate_xargs(&words, input),
        }
    }

    /// Simulates `command` once for each of `values`, substituting the value for each occurrence of `marker`.
    pub(super) fn interpret_for_each_value(
        &mut self,
        command: &[String],
        marker: &str,
        values: Vec<String>,
    ) -> TextExpression {
        self.run_loop(values, |shell, value| {
            let byte_count = command.iter().map(|word| word.matches(marker).count() * value.len()).sum();
            if !shell.consume_byte_budget(byte_count) {
                return TextExpression::create_unknown();
            }
            let words: Vec<_> = command.iter().map(|word| word.replace(marker, &value)).collect();
            shell.run_in_subshell(|shell| shell.interpret_command(&words, &mut None))
        })
    }
}

/// Returns whether `command` may change the files that it receives. Otherwise no file search is run to list them.
pub(super) fn may_write_files(command: &[String]) -> bool {
    let Some(command_name) = command.first() else { return false };
    let program = get_program_name(command_name);
    contains_word(program, FILE_WRITING_PROGRAMS) || contains_word(program, SHELL_PROGRAMS)
}
