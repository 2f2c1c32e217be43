//! Evaluates statements, variables, loops and script blocks.

use super::signatures::ArgumentValue;
use super::value::{Value, Values, create_unknown_values, join_values, to_bool};
use super::{PipelineInput, PowerShellSession};
use crate::limits::{DEPTH_LIMIT_MESSAGE, MAX_DEPTH};
use crate::parser::powershell::ast::{Expression, ScriptBlock};
use crate::text_expression::TextExpression;

impl PowerShellSession<'_, '_> {
    /// Records the effects of `expression` and returns its output.
    pub(super) fn evaluate_expression(&mut self, expression: &Expression) -> Values {
        self.evaluate_with_input(expression, None)
    }

    fn evaluate_with_input(&mut self, expression: &Expression, input: PipelineInput) -> Values {
        if self.shell.nesting_depth >= MAX_DEPTH {
            self.shell.record_limit_exceeded(DEPTH_LIMIT_MESSAGE);
        }
        if !self.shell.check_budget() {
            return create_unknown_values();
        }
        self.shell.nesting_depth += 1;
        let output = self.track_expression(expression, |session| session.evaluate_by_kind(expression, input));
        self.shell.nesting_depth -= 1;
        output
    }

    fn evaluate_by_kind(&mut self, expression: &Expression, mut input: PipelineInput) -> Values {
        match expression {
            Expression::Literal(text) => self.charge_values(vec![Value::String(text.clone())]),
            Expression::Interpolation(parts) => {
                let parts: Values = parts.iter().map(|part| self.evaluate_string_part(part)).collect();
                vec![join_values(&parts, "")]
            }
            Expression::Variable(name) => self.get_variable(name),
            Expression::Sequence(statements) => {
                let mut output = Vec::new();
                for statement in statements {
                    if !self.has_jumped {
                        output.extend(self.evaluate_expression(statement));
                    }
                }
                output
            }
            Expression::HashTable(entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    let mut values = self.evaluate_expression(value);
                    // Without nested tables, the depth of a value is bounded.
                    for value in values.iter_mut().filter(|value| matches!(value, Value::HashTable(_))) {
                        *value = Value::create_unknown();
                    }
                    (key.clone(), values)
                });
                vec![Value::HashTable(entries.collect())]
            }
            Expression::ScriptBlock(block) => vec![Value::ScriptBlock(block.clone())],
            Expression::Type(_) => create_unknown_values(),
            Expression::Operation(first, operations) => {
                let mut left = self.evaluate_expression(first);
                for (operator, right) in operations {
                    let right = self.evaluate_expression(right);
                    left = self.apply_operator(left, operator, right);
                }
                left
            }
            Expression::Property(object, name) => self.evaluate_property(object, name),
            Expression::MethodCall(object, name, arguments) => self.evaluate_method_call(object, name, arguments),
            Expression::Assignment(name, value) => {
                let values = self.evaluate_expression(value);
                self.set_variable(name, values);
                Vec::new()
            }
            Expression::Pipeline(elements) => {
                for element in elements {
                    input = Some(self.evaluate_with_input(element, input));
                    self.shell.status.process.is_piped = true;
                }
                input.unwrap_or_default()
            }
            Expression::Chain(pipelines) => self.evaluate_chain(pipelines),
            Expression::Command(command) => self.evaluate_command(command, input),
            Expression::Branches(branches) => self.evaluate_branches(branches),
            Expression::ForEach(name, values, body) => {
                let values = self.evaluate_expression(values);
                self.run_loop(name, values, body)
            }
            Expression::Function(name, block) => {
                self.functions.insert(name.clone(), block.clone());
                Vec::new()
            }
            Expression::Jump => {
                self.has_jumped = self.file_loop.is_some();
                Vec::new()
            }
            Expression::Discarded(expression) => {
                self.evaluate_expression(expression);
                Vec::new()
            }
            Expression::Unknown(operands) => {
                for operand in operands {
                    self.evaluate_expression(operand);
                }
                create_unknown_values()
            }
        }
    }

    fn evaluate_string_part(&mut self, part: &Expression) -> Value {
        let values = self.evaluate_expression(part);
        join_values(&self.split_known_lines(values), " ")
    }

    /// Replaces each program output that does not depend on a file with its lines.
    pub(super) fn split_known_lines(&mut self, values: Values) -> Values {
        let mut split_values = Vec::new();
        for value in values {
            match &value {
                Value::Lines(text) if !reads_files(text) => {
                    split_values.extend(self.evaluate_strings(&[value]).into_iter().map(Value::String));
                }
                _ => split_values.push(value),
            }
        }
        split_values
    }

    /// Returns the value of the variable `name`. A variable that the script has not set is unknown.
    pub(super) fn get_variable(&mut self, name: &str) -> Values {
        if let Some(values) = self.variables.get(name) {
            return self.charge_values(values.clone());
        }
        let posix_name = match name {
            "null" => return Vec::new(),
            "true" | "false" => return vec![Value::from_bool(Some(name == "true"))],
            "pwd" => return self.get_file_items(&[".".into()]),
            "home" | "env:userprofile" => "HOME".into(),
            "env:temp" | "env:tmp" => "TMPDIR".into(),
            _ if let Some(name) = name.strip_prefix("env:") => name.to_uppercase(),
            _ => return create_unknown_values(),
        };
        let value = self.shell.get_variable(&posix_name).map(|values| Value::String(values.join(" ")));
        self.charge_values(vec![value.unwrap_or_else(Value::create_unknown)])
    }

    /// Sets the variable `name`. The programs that the script runs inherit an `env:` variable.
    pub(super) fn set_variable(&mut self, name: &str, values: Values) {
        if let Some(name) = name.strip_prefix("env:") {
            let value = self.evaluate_string(&values);
            if value.is_empty() {
                self.shell.unset_variable(&name.to_uppercase());
            } else {
                self.shell.export_assignment(&format!("{}={value}", name.to_uppercase()));
            }
        } else if name != "null" {
            self.variables.insert(name.into(), values);
        }
    }

    /// Calls `simulate` with the variable `name` set to `values`, then restores the variable.
    pub(super) fn run_with_variable(
        &mut self,
        name: &str,
        values: Values,
        simulate: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let outer_values = self.variables.insert(name.into(), values);
        let output = simulate(self);
        self.variables.insert(name.into(), outer_values.unwrap_or_else(create_unknown_values));
        output
    }

    /// Simulates each branch from the same working directory, then continues in the first directory that differs.
    ///
    /// Conditions matter only in a loop over files, where they select the files that a branch acts on.
    fn evaluate_branches(&mut self, branches: &[(Expression, Expression)]) -> Values {
        let initial_state = self.shell.directory_state.clone();
        let (mut output, mut changed_state, mut is_certain) = (Vec::new(), None, true);
        for (condition, body) in branches {
            let condition = to_bool(&self.evaluate_expression(condition));
            is_certain &= condition.is_some();
            match self.file_loop.clone() {
                Some(_) if condition == Some(false) => {}
                Some((name, subset)) if !is_certain => {
                    output.extend(
                        self.run_with_variable(&name, subset.clone(), |session| session.evaluate_expression(body)),
                    );
                    if std::mem::take(&mut self.has_jumped) {
                        self.variables.insert(name, subset);
                    }
                }
                _ => output.extend(self.evaluate_expression(body)),
            }
            changed_state = changed_state.or(self.shell.restore_directory_state(&initial_state));
            if self.file_loop.is_some() && condition == Some(true) {
                break;
            }
        }
        self.shell.directory_state = changed_state.unwrap_or(initial_state);
        output
    }

    /// Evaluates `body` with the variable `name` set to each of `values`.
    pub(super) fn run_loop(&mut self, name: &str, values: Values, body: &Expression) -> Values {
        let mut values = self.split_known_lines(values);
        let is_file_loop = matches!(values.first(), Some(Value::FileItem(_)));
        let outer_loop = self.file_loop.clone();
        if is_file_loop {
            self.file_loop = Some((name.into(), self.approximate_subset(&values)));
        }
        if self.shell.reserve_iterations(&mut values) {
            values.push(Value::create_unknown());
        }
        let mut output = Vec::new();
        for value in values {
            output.extend(self.run_with_variable(name, vec![value], |session| session.evaluate_expression(body)));
            self.has_jumped = false;
        }
        self.file_loop = outer_loop;
        output
    }

    /// Binds `arguments` to the parameters of `block`, and evaluates its body.
    pub(super) fn invoke_script_block(
        &mut self,
        block: &ScriptBlock,
        arguments: Vec<ArgumentValue>,
        input: PipelineInput,
    ) -> Values {
        let mut bound: Vec<Option<Values>> = vec![None; block.parameters.len()];
        let (mut positional, mut unbound) = (Vec::new(), Vec::new());
        let mut arguments = arguments.into_iter().peekable();
        while let Some(argument) = arguments.next() {
            let ArgumentValue::Parameter(name, attached) = &argument else {
                positional.push(argument);
                continue;
            };
            match block.parameters.iter().position(|(parameter, _)| parameter.starts_with(&name.to_lowercase())) {
                Some(index) => {
                    let values =
                        attached.clone().or_else(|| Some(arguments.next_if(ArgumentValue::is_value)?.into_values()));
                    bound[index] = Some(values.unwrap_or_else(|| vec![Value::from_bool(Some(true))]));
                }
                None => positional.push(argument),
            }
        }
        for argument in positional {
            match bound.iter_mut().find(|values| values.is_none()) {
                Some(slot) if argument.is_value() => *slot = Some(argument.into_values()),
                _ => unbound.extend(argument.into_values()),
            }
        }
        let mut outer_variables = Vec::new();
        let automatic = [("args", unbound), ("input", input.clone().unwrap_or_default())];
        for (name, values) in automatic {
            outer_variables.push((name, self.variables.insert(name.into(), values)));
        }
        for ((name, default), values) in block.parameters.iter().zip(bound) {
            let values = values.unwrap_or_else(|| self.evaluate_expression(default));
            outer_variables.push((name, self.variables.insert(name.clone(), values)));
        }
        let output = match input {
            Some(values) => self.run_with_variable("_", values, |session| session.evaluate_expression(&block.body)),
            None => self.evaluate_expression(&block.body),
        };
        self.has_jumped = false;
        for (name, values) in outer_variables {
            self.variables.insert(name.into(), values.unwrap_or_else(create_unknown_values));
        }
        output
    }
}

fn reads_files(text: &TextExpression) -> bool {
    match text {
        TextExpression::File(_) | TextExpression::SearchOutput(_) => true,
        TextExpression::Concatenation(parts) => parts.iter().any(reads_files),
        TextExpression::Edited(text, _) => reads_files(text),
        TextExpression::Literal(_) | TextExpression::TooLarge => false,
    }
}
