//! Applies the analysis of exit statuses to PowerShell, where only a plain command or a chain passes its status on.

use super::PowerShellSession;
use super::value::Values;
use crate::command::contains_word;
use crate::interpreter::exit_status::Status;
use crate::parser::ast::ListOperator;
use crate::parser::powershell::ast::{Argument, Command, Expression};
use crate::placeholder::UNKNOWN_PLACEHOLDER;

impl PowerShellSession<'_, '_> {
    /// Calls `evaluate` for `expression`, and sets its status.
    pub(super) fn track_expression(
        &mut self,
        expression: &Expression,
        evaluate: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let status = &mut self.shell.status;
        let (before, entry, running_count) =
            (status.current, status.get_current_proof(), status.running_commands.len());
        let (outer_index, was_piped) = (status.statement_index, status.process.is_piped);
        status.statement_index = self.shell.effects.commands.len();
        let output = evaluate(self);

        let status = &mut self.shell.status;
        (status.statement_index, status.process.is_piped) = (outer_index, was_piped);
        match expression {
            Expression::Sequence(_) | Expression::Chain(_) => {}
            Expression::Pipeline(elements) if elements.len() == 1 => {}
            Expression::Command(command) => {
                // A cmdlet or a script proves only its own success. A native program has already been tracked.
                if status.running_commands.len() > running_count {
                    status.end_commands(running_count, entry, entry);
                }
                if let Some(text) = get_printed_text(command) {
                    status.record_marker(&text, entry, Some(before));
                }
            }
            // The jump may be an `exit` with any status.
            Expression::Jump => status.record_exit(Status::from_either(entry)),
            _ => status.current = Status::from_either(entry),
        }
        output
    }

    /// Evaluates pipelines that are joined by `&&` and `||`.
    pub(super) fn evaluate_chain(&mut self, pipelines: &[(Option<ListOperator>, Expression)]) -> Values {
        let mut output = Vec::new();
        for (operator, pipeline) in pipelines {
            let skipped = self.shell.status.apply_operator(*operator);
            output.extend(self.evaluate_expression(pipeline));
            self.shell.status.current = self.shell.status.merge_statuses(self.shell.status.current, skipped);
        }
        output
    }
}

/// Returns the text that `command` prints, with a placeholder for the last exit status, if the rest is literal.
fn get_printed_text(command: &Command) -> Option<String> {
    let (Some(Expression::Literal(name)), [Argument::Value(value)]) = (&command.name, &command.arguments[..]) else {
        return None;
    };
    contains_word(&name.to_lowercase(), "echo write write-output write-host").then(|| format_text(value))?
}

fn format_text(expression: &Expression) -> Option<String> {
    match expression {
        Expression::Literal(text) if !text.contains(UNKNOWN_PLACEHOLDER) => Some(text.clone()),
        Expression::Variable(name) if contains_word(name, "? lastexitcode") => Some(UNKNOWN_PLACEHOLDER.into()),
        Expression::Interpolation(parts) => parts.iter().map(format_text).collect(),
        _ => None,
    }
}
