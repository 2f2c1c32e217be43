//! Exempts the changes that a rule's `generated_by` command makes to its `read_only` files.

use std::path::Path;

use pathrule_shell::command::{SimpleCommand, contains_word};
use pathrule_shell::effects::{Effects, FileOperation};

use crate::finding::{Check, Finding};
use crate::rules::{Rule, Rules};

const TEST_WORDS: &str = "test tests nextest pytest jest vitest mocha rspec phpunit ctest tox unittest";
const SCRIPT_INTERPRETERS: &str = "python python3 node deno tsx ts-node ruby perl php";

/// Returns whether `finding` is a `read_only` violation, and every operation of `effects` that changes its path comes
/// from a pipeline that runs the rule's generator. In `generate && echo x > gen/a.ts`, the redirect does not.
/// A deletion is exempt if the generator runs after it.
pub fn is_generator_change(root: &Path, rules: &Rules, effects: &Effects, finding: &Finding) -> bool {
    if finding.check != Check::ReadOnly || finding.rule.checks.generated_by.is_empty() {
        return false;
    }
    let Some(rule) = rules.get_rule(&finding.rule.id) else { return false };
    let file = finding.path.to_absolute_path(root);
    let operations = effects.operations.iter().enumerate();
    let mut changes =
        operations.filter(|(_, operation)| operation.get_changed_paths().any(|path| file.starts_with(path))).peekable();
    let is_exempt = |(index, operation): (usize, &FileOperation)| {
        let mut later_commands = effects.commands.iter().filter(|command| command.preceding_operation_count > index);
        effects.get_source_commands(index).iter().any(|command| rule.is_generator(command))
            || matches!(operation, FileOperation::Delete(_)) && later_commands.any(|command| rule.is_generator(command))
    };
    changes.peek().is_some() && changes.all(is_exempt)
}

/// Returns whether `commands` include the generator of `rule`, and no script follows it that could patch its output.
pub fn ends_with_generator(rule: &Rule, commands: &[SimpleCommand]) -> bool {
    let Some(index) = commands.iter().rposition(|command| rule.is_generator(command)) else { return false };
    !commands[index..].iter().any(|command| {
        command.status.statement_index != commands[index].status.statement_index
            && contains_word(&command.program, SCRIPT_INTERPRETERS)
            && !is_test_command(command)
    })
}

/// Returns whether the program of `command`, or one of its first two arguments, names a test runner.
pub fn is_test_command(command: &SimpleCommand) -> bool {
    [&command.program].into_iter().chain(command.arguments.iter().take(2)).any(|word| contains_word(word, TEST_WORDS))
}
