//! Resolves a command name to a function, a cmdlet, a script or a native program, and applies redirections.

use super::signatures::{ArgumentValue, BoundParameters, find_signature};
use super::value::{Value, Values, create_unknown_values, format_lines, join_values};
use super::{PipelineInput, PowerShellSession};
use crate::command::{contains_word, get_program_name};
use crate::interpreter::dispatch::may_write_files;
use crate::parser::powershell::ast::{Argument, Command};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// Aliases on Windows that name native programs on Linux and macOS. Arguments that do not bind select the program.
const NATIVE_PROGRAM_ALIASES: &str = "rm rmdir cp mv ls cat tee sort mkdir curl wget";
/// Cmdlets that change no file and have no output.
const SILENT_CMDLETS: &str = "write-host write-error write-warning write-verbose write-debug write-information \
                              write-progress out-null out-host oh out-default start-sleep clear-host cls set-strictmode \
                              set-executionpolicy remove-variable stop-process spps using";
/// Cmdlets that change no file and whose output is unknown.
const READ_ONLY_CMDLETS: &str = "get-date get-process gps get-command gcm get-member gm get-help get-service get-module \
                                 get-variable get-random get-unique get-filehash get-itemproperty get-acl get-psdrive \
                                 get-nettcpconnection get-ciminstance get-job test-connection test-netconnection \
                                 test-json measure-object measure group-object group compare-object compare \
                                 format-table ft format-list fl format-wide fw format-hex convertto-json \
                                 convertfrom-json convertto-csv convertfrom-csv import-csv new-guid new-timespan";
/// Cmdlets and methods that change the files that they receive, or that run code which may.
const FILE_CHANGING_NAMES: &str = "Remove-Item Set-Content Add-Content Clear-Content Out-File Tee-Object New-Item \
                                   Copy-Item Move-Item Rename-Item Set-Alias Invoke-Expression cmd delete move moveto \
                                   copy copyto writealltext writealllines writeallbytes appendalltext appendalllines";

/// Returns whether the command or method with the lowercase `name` may change the files that it receives.
pub(super) fn may_change_files(name: &str) -> bool {
    let name = find_signature(name).map_or(name, |signature| signature.name);
    contains_word(name, FILE_CHANGING_NAMES) || may_write_files(&[name.into()])
}

impl PowerShellSession<'_, '_> {
    /// Simulates `command` with its redirections.
    pub(super) fn evaluate_command(&mut self, command: &Command, input: PipelineInput) -> Values {
        let name = command.name.as_ref().map(|name| self.evaluate_expression(name));
        let arguments = command.arguments.iter().flat_map(|argument| self.evaluate_argument(argument)).collect();
        let mut targets = Vec::new();
        for redirect in &command.redirects {
            let file = self.evaluate_expression(&redirect.file);
            let paths = self.evaluate_paths(&file);
            let files: Vec<_> = paths.iter().filter_map(|path| self.shell.resolve_write_target(path)).collect();
            targets.push((files, redirect));
        }
        let mut output = match name.as_deref() {
            None => input.unwrap_or_default(),
            Some([Value::ScriptBlock(block)]) => {
                let output = self.invoke_script_block(block, arguments, input);
                self.shell.status.hide_status();
                output
            }
            Some(name) => {
                let name = self.evaluate_string(name);
                self.invoke_command(&name, arguments, input)
            }
        };
        for (files, redirect) in targets {
            let text = if redirect.is_stdout {
                format_lines(&std::mem::take(&mut output))
            } else {
                TextExpression::create_unknown()
            };
            for file in files {
                self.shell.record_write(file, text.clone(), redirect.appends);
            }
        }
        self.charge_values(output)
    }

    fn evaluate_argument(&mut self, argument: &Argument) -> Vec<ArgumentValue> {
        vec![match argument {
            Argument::Parameter(name, value) => {
                ArgumentValue::Parameter(name.clone(), value.as_ref().map(|value| self.evaluate_expression(value)))
            }
            Argument::Value(value) => ArgumentValue::Value(self.evaluate_expression(value)),
            Argument::CommaList(elements) => ArgumentValue::CommaList(
                elements.iter().flat_map(|element| self.evaluate_expression(element)).collect(),
            ),
            Argument::Splat(name) => {
                let expand_value = |value| match value {
                    Value::HashTable(entries) => entries
                        .iter()
                        .cloned()
                        .map(|(key, values)| ArgumentValue::Parameter(key, Some(values)))
                        .collect(),
                    value => vec![ArgumentValue::Value(vec![value])],
                };
                return self.get_variable(name).into_iter().flat_map(expand_value).collect();
            }
        }]
    }

    /// Simulates the function, cmdlet, script or program `name`.
    pub(super) fn invoke_command(&mut self, name: &str, arguments: Vec<ArgumentValue>, input: PipelineInput) -> Values {
        let name = self.aliases.get(&name.to_lowercase()).map_or(name, String::as_str).to_owned();
        let lowercase_name = name.to_lowercase();
        // A function is undefined while it runs, so that it cannot recurse.
        if let Some(block) = self.functions.remove(&lowercase_name) {
            let output = self.invoke_script_block(&block, arguments, input);
            self.functions.insert(lowercase_name, block);
            self.shell.status.hide_status();
            return output;
        }
        let cmdlet_name = match lowercase_name.split_once('\\') {
            Some((module, cmdlet_name)) if module.starts_with("microsoft.powershell.") => cmdlet_name,
            _ => &lowercase_name,
        };
        if let Some(signature) = find_signature(cmdlet_name) {
            let parameters = signature.bind_arguments(&arguments);
            let is_posix_option = |argument: &ArgumentValue| {
                matches!(argument, ArgumentValue::Value(values)
                    if values.first().and_then(Value::as_str).is_some_and(|text| text.starts_with("--")))
            };
            if contains_word(cmdlet_name, NATIVE_PROGRAM_ALIASES)
                && (parameters.has_unknown_parameter
                    || parameters.excess_argument_count > 0
                    || arguments.iter().any(is_posix_option))
            {
                return self.invoke_native_program(cmdlet_name, arguments, input);
            }
            if parameters.has_parameter("WhatIf") {
                return Vec::new();
            }
            self.shell.effects.has_unknown_writes |= parameters.has_unknown_parameter && may_change_files(cmdlet_name);
            self.record_cmdlet(signature.name, &parameters);
            return self.simulate_cmdlet(signature.name, &parameters, input);
        }
        let is_silent = contains_word(cmdlet_name, SILENT_CMDLETS);
        if is_silent || contains_word(cmdlet_name, READ_ONLY_CMDLETS) {
            let words = self.evaluate_native_arguments(arguments);
            self.shell.record_command(&name, &words, None);
            if is_silent {
                return Vec::new();
            }
            self.shell.record_existing_paths(words.iter().map(String::as_str), false);
            return create_unknown_values();
        }
        if lowercase_name.ends_with(".ps1") {
            return self.invoke_script_file(&name, arguments, input);
        }
        self.invoke_native_program(&name, arguments, input)
    }

    /// Records a cmdlet under its full name, with the full name of each parameter.
    fn record_cmdlet(&mut self, name: &str, parameters: &BoundParameters) {
        let mut words = Vec::new();
        for (parameter, values) in &parameters.entries {
            words.push(format!("-{parameter}"));
            for value in values.iter().flatten() {
                words.push(value.as_str().map_or_else(|| UNKNOWN_PLACEHOLDER.into(), String::from));
            }
        }
        self.shell.record_command(name, &words, None);
    }

    /// Records the script at `path` as a command. Its content is known only if this call wrote it.
    pub(super) fn invoke_script_file(
        &mut self,
        path: &str,
        arguments: Vec<ArgumentValue>,
        input: PipelineInput,
    ) -> Values {
        let path = path.replace('\\', "/");
        let words = self.evaluate_native_arguments(arguments.clone());
        self.shell.record_command(&path, &words, None);
        self.shell.record_existing_paths(words.iter().map(String::as_str), false);
        let text = self.shell.record_read(&path);
        let code = self.shell.evaluate_text(&text);
        self.interpret_source(&code, arguments, input)
    }

    fn evaluate_native_arguments(&mut self, arguments: Vec<ArgumentValue>) -> Vec<String> {
        let mut words = Vec::new();
        for argument in arguments {
            let values = match argument {
                ArgumentValue::CommaList(values) => vec![join_values(&values, ",")],
                argument => argument.into_values(),
            };
            words.extend(self.evaluate_strings(&values));
        }
        words.into_iter().map(|word| self.shell.normalize_path_argument(word)).collect()
    }

    /// Simulates a program, or a cmdlet that has no signature, with the interpreter's dispatch.
    pub(super) fn invoke_native_program(
        &mut self,
        name: &str,
        arguments: Vec<ArgumentValue>,
        input: PipelineInput,
    ) -> Values {
        let mut name = name.replace('\\', "/");
        let program = get_program_name(&name.to_lowercase()).to_owned();
        // A script block that is passed to another PowerShell or to an unknown cmdlet is assumed to run.
        if matches!(program.as_str(), "pwsh" | "powershell") || program.contains('-') {
            for value in arguments.iter().cloned().flat_map(ArgumentValue::into_values) {
                if let Value::ScriptBlock(block) = value {
                    self.run_in_child_process(|session| session.invoke_script_block(&block, Vec::new(), None));
                }
            }
        }
        let mut words = self.evaluate_native_arguments(arguments);
        if contains_word(&program, NATIVE_PROGRAM_ALIASES) {
            words = words.into_iter().flat_map(|word| self.shell.expand_windows_wildcards(word)).collect();
        }
        if name.contains('=') {
            // `NAME=value command` is valid only in `sh`, which a client may use instead of PowerShell.
            words.insert(0, std::mem::replace(&mut name, "env".into()));
        } else if get_program_name(&name) != program && (!name.contains('/') || name.to_lowercase().ends_with(".exe")) {
            // Windows ignores the case of a program name, and a rule may use either spelling.
            self.shell.record_command(&name, &words, None);
            name = program;
        }
        words.insert(0, name);
        vec![Value::Lines(self.shell.interpret_command(&words, &mut input.map(|values| format_lines(&values))))]
    }
}
