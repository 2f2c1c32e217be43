//! Simulates `export`, `unset` and the assignments that apply to one command.

use std::rc::Rc;

use super::{Interpreter, create_empty_output};
use crate::command::split_assignment;
use crate::options::ParsedArguments;
use crate::parser::ast::StatementKind;
use crate::text_expression::TextExpression;

impl Interpreter<'_> {
    /// Returns the names and values of the variables that the line has exported so far.
    pub(super) fn collect_environment(&mut self) -> Vec<(String, String)> {
        let get_entry = |name: &String| Some((name.clone(), self.variables.get(name)?.join(" ")));
        let environment: Vec<_> = self.exported_names.iter().filter_map(get_entry).collect();
        let byte_count = environment.iter().map(|(name, value)| name.len() + value.len() + size_of::<[String; 2]>());
        self.consume_byte_budget(byte_count.sum());
        environment
    }

    /// Sets and exports a variable if `word` is `NAME=value`.
    pub(super) fn export_assignment(&mut self, word: &str) {
        if let Some((name, value)) = split_assignment(word) {
            self.set_variable(name, vec![value.into()]);
            self.set_exported(name, true);
        }
    }

    /// Makes the value of `name` unknown, and removes it from the environment.
    pub(super) fn unset_variable(&mut self, name: &str) {
        Rc::make_mut(&mut self.variables).remove(name);
        self.set_exported(name, false);
    }

    fn set_exported(&mut self, name: &str, is_exported: bool) {
        let names = Rc::make_mut(&mut self.exported_names);
        if is_exported {
            names.insert(name.into());
        } else {
            names.remove(name);
        }
    }

    /// Calls `simulate` with `assignments` exported, then restores the variables that they assign.
    pub(super) fn run_with_assignments(
        &mut self,
        assignments: &[StatementKind],
        simulate: impl FnOnce(&mut Self) -> TextExpression,
    ) -> TextExpression {
        let mut saved_variables = Vec::new();
        for assignment in assignments {
            let StatementKind::Assignment(name, _) = assignment else { continue };
            saved_variables.push((name, self.variables.get(name).cloned(), self.exported_names.contains(name)));
            self.interpret_statement_kind(assignment, &mut None);
            self.set_exported(name, true);
        }
        let output = simulate(self);
        for (name, values, was_exported) in saved_variables.into_iter().rev() {
            match values {
                Some(values) => self.set_variable(name, values.to_vec()),
                None => self.unset_variable(name),
            }
            self.set_exported(name, was_exported);
        }
        output
    }

    /// Simulates `unset`, `export`, `declare` or a similar `keyword` with the expanded arguments `words`.
    pub(super) fn simulate_declaration(&mut self, keyword: &str, words: &[String]) -> TextExpression {
        let (options, operands) = ParsedArguments::parse_leading_options(words, "");
        let mut recorded_words = words[..words.len() - operands.len()].to_vec();
        for operand in operands {
            let mut name = operand.as_str();
            if keyword == "unset" && options.has_option("-f") {
                self.functions.remove(name);
            } else if keyword == "unset" {
                self.unset_variable(name);
            } else if let Some((assigned_name, value)) = split_assignment(operand) {
                name = assigned_name;
                self.set_variable(name, vec![value.into()]);
            }
            if keyword == "export" || options.has_option("-x") {
                self.set_exported(name, !options.has_option("-n"));
            }
            let values = self.variables.get(name);
            recorded_words.push(values.map_or(operand.clone(), |values| format!("{name}={}", values.join(" "))));
        }
        self.record_command(keyword, &recorded_words, None);
        create_empty_output()
    }
}
