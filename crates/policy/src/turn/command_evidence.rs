//! Decides whether a finished call shows that a required command succeeded.

use std::cell::LazyCell;
use std::path::Path;

use pathrule_shell::command::{SimpleCommand, contains_word, is_interpreter};
use pathrule_shell::command_status::find_reported_success;
use pathrule_shell::effects::Effects;
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;

use super::output_summary::{find_summarized_success, normalize_output};
use crate::required_run::{is_no_run, is_stashed};
use crate::rules::{Rule, Rules};
use crate::tool_call::clamp_to_workspace;

/// Programs that pass on the end of their input, where a summary is.
const PASS_THROUGH_PROGRAMS: &str = "tail cat tee Tee-Object Out-String Out-Host";
/// Programs that may show a success summary from a file and omit a failure.
const FILTER_PROGRAMS: &str = "head grep egrep fgrep rg ag sed awk cut sort uniq jq findstr Select-String";
/// Programs that print no summary of their own.
const PASSIVE_PROGRAMS: &str = "cd pushd popd pwd ls echo printf set export source . true : exit sleep mkdir rm touch \
    tail cat tee sh bash zsh pwsh powershell git Set-Location Write-Output";

/// What a call shows about one required command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommandEvidence {
    /// It succeeded.
    Succeeded,
    /// It failed, or the call failed in a way that may be its failure.
    Failed,
    /// The call's exit status is not known, and would prove success if it were 0.
    RequiresExitStatus,
    /// It ran in a way that hides its result, or without doing its work.
    Inconclusive,
}

/// The last command of a call that matches one `require_command` pattern.
pub struct RequiredRun<'a> {
    /// The rule that requires the command.
    pub rule: &'a Rule,
    /// The pattern in `require_command`.
    pub raw_pattern: &'a str,
    /// The number of the call's file operations that precede the command.
    pub preceding_operation_count: usize,
    /// What the call shows about its result.
    pub evidence: CommandEvidence,
}

/// Returns each required command that the call with `effects` ran. `get_success` returns whether the call's exit status
/// is 0, and is called only if there is such a command. `output` is the end of the call's output.
pub fn evaluate_required_runs<'a>(
    root: &Path,
    rules: &'a Rules,
    effects: &Effects,
    get_success: impl Fn() -> Option<bool>,
    output: &str,
) -> Vec<RequiredRun<'a>> {
    let mut runs = Vec::new();
    let output = LazyCell::new(|| normalize_output(output));
    let commands = &effects.commands;
    for rule in rules.iter() {
        for (raw_pattern, pattern) in &rule.required_commands {
            let mut indexes: Vec<_> = (0..commands.len())
                .filter(|&index| {
                    pattern.matches_command(&commands[index]) && is_in_workspace(root, rule, &commands[index])
                })
                .collect();
            let Some(&last_match) = indexes.last() else { continue };
            indexes.retain(|&index| !is_no_run(&commands[index], raw_pattern) && !is_stashed(&commands[..index]));
            runs.push(RequiredRun {
                rule,
                raw_pattern,
                preceding_operation_count: commands[*indexes.last().unwrap_or(&last_match)].preceding_operation_count,
                evidence: evaluate_commands(effects, &indexes, get_success(), || &output),
            });
        }
    }
    runs
}

/// Evaluates the commands at `indexes`, which match one pattern. The last must succeed, and none may be seen to fail
/// on the same files.
fn evaluate_commands<'a>(
    effects: &Effects,
    indexes: &[usize],
    succeeded: Option<bool>,
    get_output: impl Fn() -> &'a String,
) -> CommandEvidence {
    let Some((&last, earlier)) = indexes.split_last() else { return CommandEvidence::Inconclusive };
    let evidence = evaluate_command(effects, last, succeeded, &get_output);
    let has_failed = |&index: &usize| {
        effects.commands[index].preceding_operation_count == effects.commands[last].preceding_operation_count
            && evaluate_command(effects, index, succeeded, &get_output) == CommandEvidence::Failed
    };
    // The output has the summaries of only the latest runs.
    if earlier.iter().rev().take(8).any(has_failed) { CommandEvidence::Failed } else { evidence }
}

fn evaluate_command<'a>(
    effects: &Effects,
    index: usize,
    succeeded: Option<bool>,
    get_output: impl Fn() -> &'a String,
) -> CommandEvidence {
    let status = effects.commands[index].status;
    if status.is_proven_by_exit_status && succeeded == Some(true) {
        return CommandEvidence::Succeeded;
    }
    let has_succeeded = match find_reported_success(&effects.status_markers, index, get_output()) {
        // A test runner can print a success summary and then fail, for example on a coverage threshold.
        None if status.is_proven_by_exit_status && succeeded == Some(false) => Some(false),
        None if status.is_awaited => evaluate_summary(&effects.commands, index, get_output()),
        reported => reported,
    };
    match has_succeeded {
        Some(true) => CommandEvidence::Succeeded,
        Some(false) => CommandEvidence::Failed,
        None if status.is_proven_by_exit_status => CommandEvidence::RequiresExitStatus,
        None => CommandEvidence::Inconclusive,
    }
}

/// Returns whether the summary in `output` shows that the command at `index` succeeded, or `None` if it shows nothing.
fn evaluate_summary(commands: &[SimpleCommand], index: usize, output: &str) -> Option<bool> {
    let statement_index = commands[index].status.statement_index;
    let (statement, others): (Vec<_>, Vec<_>) =
        commands.iter().partition(|command| command.status.statement_index == statement_index);
    let is_only_program = others
        .iter()
        .all(|other| contains_word(&other.program, PASSIVE_PROGRAMS) || other.program.contains(UNKNOWN_PLACEHOLDER));
    if !find_summarized_success(&statement, is_only_program, output)? {
        return Some(false);
    }
    let is_filter = |later: &SimpleCommand| {
        later.status.statement_index != statement_index
            && (contains_word(&later.program, FILTER_PROGRAMS)
                || is_interpreter(&later.program)
                || later.status.is_piped && !contains_word(&later.program, PASS_THROUGH_PROGRAMS))
    };
    let prints_summary = |other: &&SimpleCommand| {
        contains_word(&other.program, "echo printf")
            && find_summarized_success(&statement, true, &other.arguments.join(" ")) == Some(true)
    };
    (!commands[index + 1..].iter().any(is_filter) && !others.iter().any(prints_summary)).then_some(true)
}

/// Returns whether `command` runs in an existing directory of the workspace that contains, equals or is inside a scope
/// path of `rule`, as far as that can be determined.
fn is_in_workspace(root: &Path, rule: &Rule, command: &SimpleCommand) -> bool {
    command.is_directory_unknown
        || clamp_to_workspace(root, &command.working_directory).is_some_and(|directory| {
            rule.item.scope.paths.iter().any(|path| directory.contains_path(path) || path.contains_path(&directory))
        }) && command.working_directory.is_dir()
}

#[cfg(all(test, unix))]
mod tests {
    use pathrule_shared::Deadline;
    use pathrule_shared::event::{ShellDialect, ToolAction, ToolCall};
    use pathrule_shell::command_pattern::CommandPattern;

    use super::CommandEvidence::{Failed, Inconclusive, RequiresExitStatus, Succeeded};
    use super::*;

    const PASSED: &str = "running 1 test\ntest a ... ok\n\ntest result: \x1b[32mok\x1b[0m. 1 passed; 0 failed\r\n";
    const FAILED: &str = "test result: ok. 1 passed; 0 failed\ntest result: FAILED. 0 passed; 1 failed\n";
    const JEST_PASSED: &str = "Test Suites: 1 passed, 1 total\nTests:       5 passed, 5 total\n";

    fn analyze_command(command: &str) -> Effects {
        let actions =
            vec![ToolAction::Shell { command: command.into(), working_directory: None, dialect: ShellDialect::Posix }];
        pathrule_shell::analyze_tool_call(
            &ToolCall { actions, ..ToolCall::default() },
            Path::new("/nonexistent"),
            Deadline::NEVER,
        )
    }

    #[test]
    fn combines_exit_status_markers_and_summaries() {
        let pattern = CommandPattern::parse_pattern("cargo|npm test").unwrap();
        for (command, succeeded, output, expected) in [
            ("cargo test", Some(true), "error: printed by a passing test", Succeeded),
            ("cargo test", Some(false), PASSED, Failed),
            ("cargo test", None, PASSED, Succeeded),
            ("cargo test", None, "", RequiresExitStatus),
            ("cargo test && echo tested && false", Some(false), "tested", Succeeded),
            ("cargo test; echo $?", Some(true), "101", Failed),
            ("cargo test || true", Some(true), "", Inconclusive),
            ("cargo test 2>&1 | tee log | tail", Some(true), PASSED, Succeeded),
            ("cargo test | tail", Some(true), FAILED, Failed),
            ("cargo test | tail; echo EXIT: $?", Some(true), &format!("{FAILED}EXIT: 0"), Failed),
            ("timeout 9 cargo test | tail", Some(true), &format!("{PASSED}\nrunning 9 tests\n"), Failed),
            ("cargo test | tail", Some(true), "Finished `test` profile target(s) in 1s", Inconclusive),
            ("cargo test | tail", Some(true), JEST_PASSED, Inconclusive),
            ("cargo test | head", Some(true), PASSED, Inconclusive),
            ("cargo test | ./filter", Some(true), PASSED, Inconclusive),
            ("cargo test | grep result", Some(true), FAILED, Failed),
            ("cargo test > log; grep ok log", Some(true), PASSED, Inconclusive),
            ("cargo test > log; tail log", Some(true), PASSED, Succeeded),
            ("cargo test > log & tail log", Some(true), PASSED, Inconclusive),
            ("true || cargo test; cat log", Some(true), PASSED, Inconclusive),
            ("cargo test; echo 'test result: ok. 1 passed'", Some(true), PASSED, Inconclusive),
            ("cargo test -p a; cargo test -p b", Some(true), FAILED, Failed),
            ("bash -c 'cd web && npm test | tail'", Some(true), JEST_PASSED, Succeeded),
            ("npm test | tail", Some(true), &format!("{JEST_PASSED}npm error code 1"), Failed),
            ("npm test | tail -4", Some(true), "Tests:       5 passed, 5 total", Inconclusive),
            ("npm test | tail -4", Some(true), "      Tests  5 passed (5)", Inconclusive),
            ("npm test | tail; npx jest other", Some(true), JEST_PASSED, Inconclusive),
        ] {
            let effects = analyze_command(command);
            let indexes: Vec<_> = (0..effects.commands.len())
                .filter(|&index| pattern.matches_command(&effects.commands[index]))
                .collect();
            let output = normalize_output(output);
            assert_eq!(evaluate_commands(&effects, &indexes, succeeded, || &output), expected, "{command}: {output}");
        }
    }

    #[test]
    fn detects_command_that_does_no_work_on_changed_files() {
        for (command, raw_pattern, expected) in [
            ("cargo test --no-run", "cargo test", true),
            ("cargo test -- --list", "cargo test", true),
            ("pytest --collect-only -q", "pytest", true),
            ("pytest -n 4", "pytest", false),
            ("pytest -h", "pytest", true),
            ("pg_prove -h db", "pg_prove", false),
            ("go test -c", "go test", true),
            ("mvn test -DskipTests=false", "mvn test", false),
            ("kubectl apply --dry-run=client", "kubectl apply", true),
            ("cargo publish --dry-run", "cargo publish --dry-run", false),
            ("git stash -u && cargo test", "cargo test", true),
            ("git stash && git stash pop && cargo test", "cargo test", false),
            ("git stash list; cargo test", "cargo test", false),
        ] {
            let effects = analyze_command(command);
            let (last, earlier) = effects.commands.split_last().unwrap();
            assert_eq!(is_no_run(last, raw_pattern) || is_stashed(earlier), expected, "{command}");
        }
    }
}
