//! Simulates a PowerShell script.
//!
//! A [`PowerShellSession`] adds PowerShell's variables, functions and object pipeline to an [`Interpreter`], which
//! keeps the working directory, the limits and the effects. Native programs go through the interpreter's dispatch.
//! So does a cmdlet that has a POSIX equivalent: `Remove-Item -Recurse a` is also recorded and simulated as `rm -r a`.

mod cmdlets;
mod commands;
mod exit_status;
mod expressions;
mod file_cmdlets;
mod launchers;
mod members;
mod operators;
mod paths;
mod signatures;
mod value;

use std::rc::Rc;

use foldhash::HashMap;

use self::signatures::ArgumentValue;
use self::value::{Value, Values, create_unknown_values, format_lines};
use super::{CODE_BYTES_PER_STEP, Interpreter, StandardInput};
use crate::parser::powershell::ast::{ParsedScript, ScriptBlock};
use crate::parser::powershell::parse_script;
use crate::text_expression::TextExpression;

/// The objects that a command receives from the previous pipeline element. `None` if it is the first element.
type PipelineInput = Option<Values>;

/// The state of a simulated PowerShell process. All names are lowercase.
struct PowerShellSession<'s, 'a> {
    shell: &'s mut Interpreter<'a>,
    variables: HashMap<String, Values>,
    functions: HashMap<String, Rc<ScriptBlock>>,
    aliases: HashMap<String, String>,
    /// Whether the script calls anything that changes the files it receives. Otherwise no directory is traversed.
    lists_files: bool,
    /// In a loop over file items: the loop variable, and the value that represents an unknown subset of the items.
    file_loop: Option<(String, Values)>,
    /// Whether `continue` or `return` has ended the current iteration of `file_loop`.
    has_jumped: bool,
}

impl Interpreter<'_> {
    /// Parses and simulates the PowerShell script `code` with `input` as its stdin, and returns its stdout.
    pub(crate) fn interpret_powershell(&mut self, code: &str, input: &mut StandardInput) -> TextExpression {
        let input = input.take().map(|text| vec![Value::Lines(text)]);
        format_lines(&PowerShellSession::new(self).interpret_source(code, Vec::new(), input))
    }

    /// Simulates `code` as PowerShell or, if it is not valid PowerShell, as `sh`.
    pub(crate) fn interpret_powershell_or_posix(&mut self, code: &str) {
        let mut session = PowerShellSession::new(self);
        match session.parse_source(code) {
            Some(script) if script.has_syntax_error => _ = self.interpret_source(code, &mut None),
            Some(script) => _ = session.invoke_script_block(&script.root, Vec::new(), None),
            None => {}
        }
    }
}

impl<'s, 'a> PowerShellSession<'s, 'a> {
    fn new(shell: &'s mut Interpreter<'a>) -> Self {
        Self {
            shell,
            variables: HashMap::default(),
            functions: HashMap::default(),
            aliases: HashMap::default(),
            lists_files: false,
            file_loop: None,
            has_jumped: false,
        }
    }

    /// Parses `code`. Returns `None` if it exceeds a limit.
    fn parse_source(&mut self, code: &str) -> Option<ParsedScript> {
        self.shell.step_count += code.len() / CODE_BYTES_PER_STEP;
        match parse_script(code, self.shell.nesting_depth, self.shell.effects.deadline) {
            Ok(script) => {
                self.shell.effects.has_unknown_writes |= script.has_syntax_error;
                self.lists_files |= script.called_names.iter().any(|name| commands::may_change_files(name));
                Some(script)
            }
            Err(message) => {
                self.shell.record_limit_exceeded(message);
                None
            }
        }
    }

    fn interpret_source(&mut self, code: &str, arguments: Vec<ArgumentValue>, input: PipelineInput) -> Values {
        match self.parse_source(code) {
            Some(script) => self.invoke_script_block(&script.root, arguments, input),
            None => create_unknown_values(),
        }
    }

    /// Records that the current command may write any file, and returns unknown output.
    fn record_unknown_writes(&mut self) -> Values {
        self.shell.effects.has_unknown_writes = true;
        create_unknown_values()
    }

    /// Subtracts the size of `values` from the expansion budget. Returns unknown values if it is exhausted.
    fn charge_values(&mut self, values: Values) -> Values {
        let byte_count = values.iter().map(Value::estimate_size).sum();
        if self.shell.consume_byte_budget(byte_count) { values } else { create_unknown_values() }
    }

    /// Calls `simulate`, then restores the working directory and the environment, as after a child process.
    fn run_in_child_process(&mut self, simulate: impl FnOnce(&mut Self) -> Values) -> Values {
        let saved_state =
            (self.shell.directory_state.clone(), self.shell.variables.clone(), self.shell.exported_names.clone());
        let output = simulate(self);
        (self.shell.directory_state, self.shell.variables, self.shell.exported_names) = saved_state;
        output
    }

    /// Converts `values` to strings, with one for each line of a program's output.
    fn evaluate_strings(&mut self, values: &[Value]) -> Vec<String> {
        let mut strings = Vec::new();
        for value in values {
            let text = self.shell.evaluate_text(&value.to_text());
            match value {
                Value::Lines(_) => strings.extend(text.lines().map(String::from)),
                _ => strings.push(text),
            }
        }
        strings
    }

    /// Converts `values` to one string, with spaces between them.
    fn evaluate_string(&mut self, values: &[Value]) -> String {
        self.evaluate_strings(values).join(" ")
    }

    /// Simulates `program` with the interpreter's dispatch. `operands` follow `options` and are never options.
    fn run_posix_command(&mut self, program: &str, options: &[&str], operands: Vec<String>) -> TextExpression {
        let mut words: Vec<String> = std::iter::once(&program).chain(options).map(|word| (*word).into()).collect();
        words.extend(operands.into_iter().map(|path| if path.starts_with('-') { format!("./{path}") } else { path }));
        self.shell.interpret_command(&words, &mut None)
    }
}
