//! Audits the current content of the files in the working tree.

use std::cell::RefCell;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use ignore::DirEntry;
use parking_lot::Mutex;
use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_shell::text_expression::TextTooLargeError;
use pathrule_workspace::diagnostic::Diagnostic;
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;
use pathrule_workspace::walk::{TrackedFilesError, WorkspaceWalk};
use regex::Regex;

use crate::finding::{Check, Finding};
use crate::rules::{FileChange, Rule, Rules};
use crate::{content, matcher};

/// The state that the threads of one tree audit share.
struct TreeAuditor<'a> {
    root: &'a Path,
    rules: &'a Rules,
    content_rules: Vec<&'a Rule>,
    /// The content rules that have a check other than `forbid_text`, which the prefilter cannot rule out.
    unfiltered_rules: Vec<&'a Rule>,
    findings: Mutex<Vec<Finding>>,
    /// The files that appear to be binary, which includes UTF-16 without a BOM.
    binary_files: Mutex<Vec<WorkspacePath>>,
    file_count: AtomicUsize,
}

/// Audits `paths` and their descendants. Returns the findings and the number of files read. Appends to `diagnostics` if
/// git cannot list the tracked files, since some may then be unchecked.
pub(super) fn audit_tree(
    root: &Path,
    rules: &Rules,
    paths: &[WorkspacePath],
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<(Vec<Finding>, usize)> {
    let content_rules: Vec<_> = rules.iter().filter(|rule| !rule.matchers.is_empty()).collect();
    let (prefiltered_rules, unfiltered_rules): (Vec<&Rule>, Vec<&Rule>) =
        content_rules.iter().partition(|rule| rule.matchers.iter().all(|matcher| matcher.check == Check::ForbidText));
    // Nearly all files match nothing, which one pass with all patterns determines faster than one pass per pattern.
    let matchers = prefiltered_rules.iter().flat_map(|rule| &rule.matchers);
    let prefilter = matcher::build_prefilter(matchers.map(|matcher| matcher.pattern.as_str()));

    let mut walk_paths = Vec::new();
    for scope_path in content_rules.iter().flat_map(|rule| &rule.item.scope.paths) {
        for path in paths {
            if path.contains_path(scope_path) {
                let ancestor = scope_path.get_ascii_ancestor();
                walk_paths.push(if path.contains_path(&ancestor) { &ancestor } else { path }.to_absolute_path(root));
            } else if scope_path.contains_path(path) {
                walk_paths.push(path.to_absolute_path(root));
            }
        }
    }

    let auditor = TreeAuditor {
        root,
        rules,
        content_rules,
        unfiltered_rules,
        findings: Mutex::default(),
        binary_files: Mutex::default(),
        file_count: AtomicUsize::new(0),
    };
    let result = WorkspaceWalk::new(root, walk_paths, Deadline::NEVER).visit_in_parallel(|| {
        // A clone per thread avoids contention on the regex's cache pool.
        let (auditor, prefilter) = (&auditor, prefilter.clone());
        move |entry: &DirEntry| auditor.audit_entry(entry, prefilter.as_ref())
    });
    match result {
        Err(error) if error.is::<TrackedFilesError>() => {
            let hint = "make `git ls-files` work here; until then, tracked files that match .gitignore are not checked";
            diagnostics.push(Diagnostic::new(format!("{error:#}"), hint).with_file(".git"));
        }
        result => {
            result?;
            auditor.audit_encoded_files()?;
        }
    }
    Ok((auditor.findings.into_inner(), auditor.file_count.into_inner()))
}

impl TreeAuditor<'_> {
    /// Evaluates `entry` as a new file, if it is a regular file in the scope of a content rule.
    fn audit_entry(&self, entry: &DirEntry, prefilter: Option<&Regex>) -> Result<()> {
        if !entry.file_type().is_some_and(|file_type| file_type.is_file()) {
            return Ok(());
        }
        let Some(path) = WorkspacePath::from_absolute_path(self.root, entry.path()) else { return Ok(()) };
        if !self.content_rules.iter().any(|rule| rule.matches_path(&path)) {
            return Ok(());
        }
        self.file_count.fetch_add(1, Ordering::Relaxed);
        let text = content::read_regular_file(entry.path())
            .with_context(|| format!("cannot read {}", path.as_relative_str()))?;
        if text.as_ref().is_ok_and(|text| text.chars().eq([UNKNOWN_PLACEHOLDER])) {
            self.binary_files.lock().push(path);
            return Ok(());
        }
        if let (Ok(text), Some(prefilter)) = (&text, prefilter)
            && !content::is_notebook(&path)
            && !prefilter.is_match(&content::normalize_text(text))
            && !self.unfiltered_rules.iter().any(|rule| rule.matches_path(&path))
        {
            return Ok(());
        }
        self.audit_text(&path, text);
        Ok(())
    }

    /// Evaluates those of `binary_files` for which git declares a `working-tree-encoding`.
    fn audit_encoded_files(&self) -> Result<()> {
        if discovery::find_repository_root(self.root).is_none() {
            return Ok(());
        }
        for (path, conversion) in Git::from_root(self.root).query_conversions(self.binary_files.lock().iter())? {
            if let Some(label) = conversion.encoding {
                let text = content::read_encoded_file(&path.to_absolute_path(self.root), &label)
                    .with_context(|| format!("cannot read {}", path.as_relative_str()))?;
                self.audit_text(&path, text);
            }
        }
        Ok(())
    }

    fn audit_text(&self, path: &WorkspacePath, text: Result<String, TextTooLargeError>) {
        let text = RefCell::new(Some(text));
        let findings = self.rules.evaluate_file_change(&FileChange {
            path,
            old_path: None,
            read_old_text: &|| None,
            read_new_text: &|| text.take(),
            is_deleted: false,
            is_created: false,
        });
        self.findings.lock().extend(
            findings.into_iter().filter(|finding| !matches!(finding.check, Check::ReadOnly | Check::RequireChange)),
        );
    }
}
