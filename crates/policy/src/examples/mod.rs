//! Evaluates a rule's `invalid_examples` and `valid_examples`. It reads no file and runs no command.

mod file_names;
#[cfg(test)]
mod tests;

use pathrule_shared::{Item, WorkspacePath};
use pathrule_workspace::diagnostic::Diagnostic;

use crate::finding::{Check, Finding};
use crate::sample::{RuleSample, evaluate_sample};

const MAX_EXCERPT_CHARS: usize = 60;

/// An example whose result differs from the expected one.
#[derive(Debug)]
pub struct ExampleFailure {
    /// The front-matter key that lists the example.
    pub key: &'static str,
    /// The description of the failure. It names the rule's file, and has no line number.
    pub diagnostic: Diagnostic,
}

/// One way to evaluate an example.
enum Interpretation {
    /// As the content of a new file at each of these paths.
    File(Vec<WorkspacePath>),
    /// As a command that starts in this directory.
    Command(WorkspacePath),
    /// As the message of a commit that is made in this directory.
    Message(WorkspacePath),
}

/// Returns the number of examples of `rule`.
pub fn count_examples(rule: &Item) -> usize {
    rule.checks.invalid_examples.len() + rule.checks.valid_examples.len()
}

/// Returns whether a file's content, a command or a message can violate a check of `rule`.
pub fn has_sample_checks(rule: &Item) -> bool {
    list_interpretations(rule).is_ok()
}

/// Returns a failure for each invalid example that passes `rule`, and for each valid example that violates it.
pub fn find_example_failures(rule: &Item) -> Vec<ExampleFailure> {
    if count_examples(rule) == 0 {
        return Vec::new();
    }
    let create_failure = |key, message: String, hint: &str| ExampleFailure {
        key,
        diagnostic: Diagnostic::new(message, hint).with_file(&rule.file),
    };
    let interpretations = list_interpretations(rule);
    let mut failures = Vec::new();
    for (key, examples, expects_violation) in [
        ("invalid_examples", &rule.checks.invalid_examples, true),
        ("valid_examples", &rule.checks.valid_examples, false),
    ] {
        let interpretations = match &interpretations {
            Ok(interpretations) => interpretations,
            Err(_) if examples.is_empty() => continue,
            Err(reason) => {
                let message = format!("`{key}` cannot be evaluated, because {reason}");
                failures.push(create_failure(key, message, "correct the rule, or remove the examples"));
                continue;
            }
        };
        for (example, number) in examples.iter().zip(1..) {
            let result = match find_violation(rule, interpretations, example) {
                Some(finding) if finding.check == Check::Limit => finding.message,
                Some(finding) if !expects_violation => format!("violates the rule: it {}", finding.message),
                None if expects_violation => "does not violate the rule".into(),
                _ => continue,
            };
            let message = format!("`{key}` entry {number} (`{}`) {result}", format_excerpt(example));
            let hint = format!("correct the check or the example, which is {}", describe_evaluation(interpretations));
            failures.push(create_failure(key, message, &hint));
        }
    }
    failures
}

/// Lists the interpretations that the checks of `rule` call for. Fails with the reason if there is none.
fn list_interpretations(rule: &Item) -> Result<Vec<Interpretation>, String> {
    let checks = &rule.checks;
    let mut interpretations = Vec::new();
    let file_paths = file_names::derive_file_paths(rule);
    let directory = file_paths.first().and_then(WorkspacePath::get_parent);
    let has_path_check = checks.read_only || checks.forbid_create || checks.forbid_read;
    let has_content_check = checks.max_lines.is_some()
        || [&checks.forbid_text, &checks.forbid_code, &checks.require_text].iter().any(|list| !list.is_empty());
    if has_content_check || ((has_path_check || !checks.require_change.is_empty()) && !checks.when_text.is_empty()) {
        if file_paths.is_empty() {
            return Err(format!("no file name can be derived from the scope `{}`", rule.scope));
        }
        interpretations.push(Interpretation::File(file_paths));
    }
    if has_path_check {
        interpretations.push(Interpretation::Command(WorkspacePath::new_root()));
    }
    // `forbid_command` applies only to a command that runs in scope.
    let directory = directory.unwrap_or_else(|| rule.scope.get_node_path().clone());
    let has_command_check =
        [&checks.forbid_command, &checks.before_command, &checks.forbid_tool].iter().any(|list| !list.is_empty());
    if has_command_check && !(has_path_check && directory.is_root()) {
        interpretations.push(Interpretation::Command(directory.clone()));
    }
    if !checks.forbid_message.is_empty() || !checks.require_message.is_empty() {
        interpretations.push(Interpretation::Message(directory));
    }
    if interpretations.is_empty() {
        return Err("the rule has no check that a file's content, a command or a message can violate".into());
    }
    Ok(interpretations)
}

/// Returns a violation of `rule` by `example` under any of `interpretations`.
fn find_violation(rule: &Item, interpretations: &[Interpretation], example: &str) -> Option<Finding> {
    let results: Vec<_> =
        interpretations.iter().map(|interpretation| evaluate_example(rule, interpretation, example)).collect();
    // A command lacks the text that is required of a file or a message, which is no violation. A single line may be of
    // any kind, so it must satisfy the requirements of only one.
    let meets_one_requirement = !example.trim_end().contains('\n') && results.iter().any(Vec::is_empty);
    let is_requirement = |finding: &Finding| matches!(finding.check.as_str(), "require_text" | "require_message");
    results.into_iter().flatten().find(|finding| !(meets_one_requirement && is_requirement(finding)))
}

fn evaluate_example(rule: &Item, interpretation: &Interpretation, example: &str) -> Vec<Finding> {
    match interpretation {
        Interpretation::File(paths) => {
            let mut findings = Vec::new();
            for path in paths {
                findings.extend(evaluate_sample(
                    rule.clone(),
                    RuleSample::File { path, old_text: None, new_text: example },
                ));
            }
            // Without `when_text`, these checks do not depend on the content.
            if rule.checks.when_text.is_empty() {
                findings.retain(|finding| {
                    !matches!(finding.check.as_str(), "read_only" | "forbid_create" | "require_change")
                });
            }
            findings
        }
        Interpretation::Command(working_directory) => {
            evaluate_sample(rule.clone(), RuleSample::Command { working_directory, command: example })
        }
        Interpretation::Message(working_directory) => {
            let is_command = ["git commit ", "gh pr "].iter().any(|prefix| example.starts_with(prefix));
            let commit_command = format!("git commit -m '{}'", example.replace('\'', r"'\''"));
            let command = if is_command { example } else { &commit_command };
            let mut findings = evaluate_sample(rule.clone(), RuleSample::Command { working_directory, command });
            findings.retain(|finding| finding.check == Check::Limit || finding.check.as_str().ends_with("_message"));
            findings
        }
    }
}

fn describe_evaluation(interpretations: &[Interpretation]) -> String {
    let descriptions = interpretations.iter().map(|interpretation| match interpretation {
        Interpretation::File(paths) => format!("as the content of {}", paths[0]),
        Interpretation::Command(directory) => format!("as a command in {directory}"),
        Interpretation::Message(_) => "as a commit message".into(),
    });
    format!("evaluated {}", descriptions.collect::<Vec<_>>().join(" and "))
}

/// Returns `example` on one line, truncated to [`MAX_EXCERPT_CHARS`].
fn format_excerpt(example: &str) -> String {
    let line = example.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_EXCERPT_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
