//! Evaluates one rule, which need not be saved, against a sample that its author provides.

mod file_operations;

use std::path::Path;
use std::sync::Arc;

use pathrule_shared::event::McpToolName;
use pathrule_shared::{Item, WorkspacePath};
use pathrule_shell::analyze_command_text;

use crate::conditions::CheckoutState;
use crate::finding::Finding;
use crate::rules::{FileChange, Rules};
use crate::{command_checks, forbidden_reads};

/// A hypothetical file change or command.
pub enum RuleSample<'a> {
    /// A change to one file.
    File {
        /// The file's path.
        path: &'a WorkspacePath,
        /// The text before the change, or `None` for a new file.
        old_text: Option<&'a str>,
        /// The text after the change.
        new_text: &'a str,
    },
    /// A shell command, which is analyzed but never executed.
    Command {
        /// The directory in which the command starts.
        working_directory: &'a WorkspacePath,
        /// The command line, or an MCP tool as `SERVER/TOOL`.
        command: &'a str,
    },
}

/// Returns the violations of `rule` by `sample`. It must read no file, because the team server exposes it.
pub fn evaluate_sample(rule: Item, sample: RuleSample) -> Vec<Finding> {
    let rules = Rules::from_items([&Arc::new(rule)]);
    match sample {
        RuleSample::File { path, old_text, new_text } => rules.evaluate_file_change(&FileChange {
            path,
            old_path: Some(path),
            read_old_text: &|| old_text.map(|text| Ok(text.into())),
            read_new_text: &|| Some(Ok(new_text.into())),
            is_deleted: false,
            is_created: old_text.is_none(),
        }),
        RuleSample::Command { working_directory, command } => {
            let root = Path::new("/pathrule-sample");
            let mut effects = analyze_command_text(command, &working_directory.to_absolute_path(root));
            effects.mcp_tool = McpToolName::from_sample(command);
            let checkout = CheckoutState::new(None, effects.deadline);
            let mut findings = command_checks::evaluate_commands(root, &rules, &effects, &checkout);
            findings.extend(command_checks::evaluate_sample_prerequisites(&rules, &effects, &checkout));
            findings.extend(forbidden_reads::find_named_reads(root, &rules, &effects));
            findings.extend(file_operations::evaluate_file_operations(&rules, root, &effects));
            findings
        }
    }
}

#[cfg(test)]
mod tests {
    use pathrule_shared::Kind;

    use super::*;

    #[test]
    fn evaluate_sample_reports_file_and_command_violations() {
        let text = "---\npath: /web\nforbid_text: TODO\nforbid_command: npm i\n---\n";
        let rule = pathrule_format::parse::parse_item(Kind::Rule, "id", "id.md", text).item.unwrap();
        let evaluate_to_strings =
            |sample| evaluate_sample(rule.clone(), sample).iter().map(ToString::to_string).collect::<Vec<_>>();
        let (path, working_directory) = (&WorkspacePath::parse_path("web/a").unwrap(), &WorkspacePath::new_root());
        let file_sample = RuleSample::File { path, old_text: Some("TODO\n"), new_text: "TODO\na\nTODO b\n" };
        assert_eq!(evaluate_to_strings(file_sample), ["web/a:3: matches the forbidden `TODO`"]);
        assert_eq!(
            evaluate_to_strings(RuleSample::Command { working_directory, command: "npm i; cd web; npm i" }).len(),
            1
        );
    }

    #[cfg(unix)]
    #[test]
    fn evaluate_sample_does_not_read_host_files() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("secret.txt");
        std::fs::write(&file, "hunter2\n").unwrap();
        let text = "---\nforbid_command: [rm hunter*, shred ~]\n---\n";
        let rule = pathrule_format::parse::parse_item(Kind::Rule, "id", "id.md", text).item.unwrap();
        let working_directory = &WorkspacePath::new_root();
        let count_findings =
            |command: &str| evaluate_sample(rule.clone(), RuleSample::Command { working_directory, command }).len();
        assert_eq!(count_findings(&format!("xargs rm < {}", file.display())), 0);
        assert_eq!(count_findings("echo hunter2 | xargs rm"), 1);
        assert_eq!(count_findings("shred \"$HOME\""), 1);
    }
}
