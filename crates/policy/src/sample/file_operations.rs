//! Evaluates the file operations of a sample command, without accessing the disk.

use std::collections::BTreeMap;
use std::path::Path;

use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_shell::effects::{Effects, FileOperation};
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_shell::text_expression::TextTooLargeError;

use crate::finding::{Check, Finding};
use crate::generators::is_generator_change;
use crate::rules::{FileChange, Rules};

/// Bounds the memory of one sample, since each operation can double a text.
const MAX_TOTAL_BYTES: usize = 16 << 20;

/// The state of a file after the command.
struct SampleFile {
    /// The text, or `None` if the file is deleted.
    text: Option<Result<String, TextTooLargeError>>,
    /// Whether the command implies that the file existed, by deleting, moving, editing or appending to it.
    existed_before: bool,
}

/// Returns the violations of the file checks by the operations of `effects`, in an imaginary workspace at `root`.
pub(super) fn evaluate_file_operations(rules: &Rules, root: &Path, effects: &Effects) -> Vec<Finding> {
    let mut files: BTreeMap<&Path, SampleFile> = BTreeMap::new();
    let mut total_bytes = 0;
    let deadline = Deadline::start_hook_timeout();
    for operation in &effects.operations {
        let read_file = |path: &Path| {
            files.get(path).and_then(|file| file.text.clone()).unwrap_or_else(|| Ok(UNKNOWN_PLACEHOLDER.into()))
        };
        let mut changes = Vec::new();
        match operation {
            FileOperation::Write(path, expression) => {
                let mut reads_itself = false;
                let text = expression.evaluate_with_reader(deadline, &mut |source| {
                    reads_itself |= source == path;
                    read_file(source)
                });
                changes.push((path, Some(text), reads_itself));
            }
            FileOperation::Copy { from, to } => changes.push((to, Some(read_file(from)), false)),
            FileOperation::Move { from, to } => {
                changes.extend([(from, None, true), (to, Some(read_file(from)), false)])
            }
            FileOperation::Delete(path) => changes.push((path, None, true)),
        }
        for (path, mut text, existed_before) in changes {
            if let Some(Ok(written_text)) = &text {
                total_bytes += written_text.len();
                if total_bytes > MAX_TOTAL_BYTES {
                    text = Some(Err(TextTooLargeError));
                }
            }
            files.entry(path).or_insert(SampleFile { text: None, existed_before }).text = text;
        }
    }
    let mut findings = Vec::new();
    for (file, SampleFile { text, existed_before }) in &files {
        let Some(path) = &WorkspacePath::from_absolute_path(root, file) else { continue };
        let mut file_findings = rules.evaluate_file_change(&FileChange {
            path,
            old_path: Some(path),
            read_old_text: &|| existed_before.then(|| Ok(UNKNOWN_PLACEHOLDER.into())),
            read_new_text: &|| text.clone(),
            is_deleted: text.is_none(),
            is_created: !existed_before,
        });
        if text.is_none() && file_findings.is_empty() {
            // The deleted path may be a directory that contains the scope.
            for rule in rules.iter().filter(|rule| {
                rule.item.checks.read_only && !rule.has_text_condition() && !rule.item.scope.has_include_globs()
            }) {
                if rule.item.scope.paths.iter().any(|scope_path| path.contains_path(scope_path)) {
                    file_findings.push(rule.create_finding(Check::ReadOnly, path, "removes read-only files".into()));
                }
            }
        }
        findings.extend(file_findings);
    }
    // A later command may meet `require_change`.
    findings
        .retain(|finding| finding.check != Check::RequireChange && !is_generator_change(root, rules, effects, finding));
    findings
}
