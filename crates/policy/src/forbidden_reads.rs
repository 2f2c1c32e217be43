//! Evaluates `forbid_read` against the file contents that a tool call would show.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ignore::WalkBuilder;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::TypesBuilder;
use pathrule_shared::event::ContentSearch;
use pathrule_shared::{Deadline, WorkspacePath, files};
use pathrule_shell::content_reads;
use pathrule_shell::effects::{ContentRead, Effects, FileOperation, GitListing};
use regex::RegexBuilder;

use crate::finding::{Check, Finding};
use crate::rules::{Rule, Rules};
use crate::{base, content};

/// A search stops after this many files in scope, which is more than a response names.
const MAX_FILES_PER_SEARCH: usize = 20;
/// Large directories that are examined only if a rule's path is inside them.
const UNSEARCHED_DIRECTORIES: [&str; 2] = [".git", "node_modules"];
const FILE_MESSAGE: &str =
    "must not be read. You may list it or test that it exists; ask the user for anything that you need from it";
const SEARCH_MESSAGE: &str = "must not be read, and this search would show its lines. Search a narrower path, exclude \
    the file (`grep --exclude=NAME`, `rg -g '!NAME'`), or list only names with `-l`";
const GIT_MESSAGE: &str = "must not be read, and this git command may show its content. Name other paths, exclude the \
    file (`-- . ':!PATH'`), or use `--stat`";

/// Returns the `forbid_read` violations of the call with `effects` in the workspace at `root`.
pub fn find_forbidden_reads(root: &Path, rules: &Rules, effects: &Effects) -> Vec<Finding> {
    let rules: Vec<_> = rules.iter().filter(|rule| rule.item.checks.forbid_read).collect();
    if rules.is_empty() {
        return Vec::new();
    }
    let evaluator = ReadEvaluator { root, rules, deadline: effects.deadline.ensure_grace_period() };
    let mut findings = Vec::new();
    for read in content_reads::list_content_reads(effects) {
        let (result, message) = match &read {
            ContentRead::File(file) => (Ok(list_file_aliases(file, &effects.operations)), FILE_MESSAGE),
            ContentRead::Search(search) => (evaluator.list_searched_files(search), SEARCH_MESSAGE),
            ContentRead::Git(listing) => (evaluator.list_git_files(listing, effects), GIT_MESSAGE),
        };
        match result {
            Ok(shown_files) => findings.extend(evaluator.create_findings(&shown_files, message)),
            Err(error) => {
                let message =
                    format!("cannot be checked for files that must not be read: {error:#}; name a narrower path");
                let root_path = WorkspacePath::new_root();
                findings.extend(
                    evaluator.rules.iter().map(|rule| rule.create_finding(Check::Limit, &root_path, message.clone())),
                );
            }
        }
    }
    findings.dedup_by(|a, b| (&a.path, &a.rule.id) == (&b.path, &b.rule.id));
    findings
}

/// Returns the `forbid_read` violations of the files that `effects` names. Reads no file, so searches are omitted.
pub fn find_named_reads(root: &Path, rules: &Rules, effects: &Effects) -> Vec<Finding> {
    let rules = rules.iter().filter(|rule| rule.item.checks.forbid_read).collect();
    let named_files = content_reads::list_content_reads(effects).into_iter().filter_map(|read| match read {
        ContentRead::File(file) => Some(file),
        _ => None,
    });
    ReadEvaluator { root, rules, deadline: Deadline::NEVER }
        .create_findings(&named_files.collect::<Vec<_>>(), FILE_MESSAGE)
}

/// Returns the paths whose content reading `file` shows: itself, its symlink target, and the source of a copy or move
/// in `operations`. Returns none for a directory.
fn list_file_aliases(file: &Path, operations: &[FileOperation]) -> Vec<PathBuf> {
    if file.is_dir() {
        return Vec::new();
    }
    let mut aliases = vec![files::resolve_path(file)];
    for operation in operations.iter().rev() {
        if let FileOperation::Copy { from, to } | FileOperation::Move { from, to } = operation
            && let Some(rest) = aliases.iter().find_map(|alias| alias.strip_prefix(to).ok())
        {
            aliases.push(from.components().chain(rest.components()).collect());
        }
    }
    aliases
        .extend(file.parent().zip(file.file_name()).map(|(directory, name)| files::resolve_path(directory).join(name)));
    aliases
}

/// The `forbid_read` rules of one workspace.
struct ReadEvaluator<'a> {
    root: &'a Path,
    rules: Vec<&'a Rule>,
    deadline: Deadline,
}

impl ReadEvaluator<'_> {
    fn create_findings(&self, shown_files: &[PathBuf], message: &str) -> Vec<Finding> {
        let mut findings = Vec::new();
        for path in shown_files.iter().filter_map(|file| WorkspacePath::from_absolute_path(self.root, file)) {
            for rule in self.rules.iter().filter(|rule| rule.matches_path(&path)) {
                findings.push(rule.create_finding(Check::ForbidRead, &path, message.into()));
            }
        }
        findings
    }

    fn is_protected(&self, file: &Path) -> bool {
        WorkspacePath::from_absolute_path(self.root, file)
            .is_some_and(|path| self.rules.iter().any(|rule| rule.matches_path(&path)))
    }

    /// Returns the protected files of which `search` prints a line. Fails at the deadline.
    fn list_searched_files(&self, search: &ContentSearch) -> Result<Vec<PathBuf>> {
        let start = files::resolve_path(&search.path);
        let scope_paths = self.rules.iter().flat_map(|rule| &rule.item.scope.paths);
        let scopes: Vec<_> = scope_paths.map(|path| path.to_absolute_path(self.root)).collect();
        let is_relevant = if start.is_dir() {
            scopes.iter().any(|scope| scope.starts_with(&start) || start.starts_with(scope))
        } else {
            self.is_protected(&start)
        };
        if !is_relevant {
            return Ok(Vec::new());
        }
        let mut builder = WalkBuilder::new(&start);
        builder.standard_filters(search.skips_ignored).hidden(search.skips_hidden).max_depth(search.max_depth);
        // An invalid glob or an unknown type excludes nothing.
        builder.overrides(build_overrides(&start, &search.globs).unwrap_or_else(|_| Override::empty()));
        if !search.file_types.is_empty() {
            let mut types = TypesBuilder::new();
            types.add_defaults();
            for name in &search.file_types {
                match name.strip_prefix('!') {
                    Some(name) => types.negate(name),
                    None => types.select(name),
                };
            }
            if let Ok(types) = types.build() {
                builder.types(types);
            }
        }
        builder.filter_entry(move |entry| {
            let is_unsearched = UNSEARCHED_DIRECTORIES.iter().any(|name| entry.file_name() == *name);
            scopes
                .iter()
                .any(|scope| scope.starts_with(entry.path()) || !is_unsearched && entry.path().starts_with(scope))
        });
        // A pattern that does not compile is assumed to match.
        let regex =
            std::cell::LazyCell::new(|| RegexBuilder::new(search.pattern.as_ref()?).multi_line(true).build().ok());
        let mut shown_files = Vec::new();
        for entry in builder.build().flatten() {
            ensure!(!self.deadline.has_expired(), "the search of {} timed out", start.display());
            if !entry.file_type().is_some_and(|file_type| file_type.is_file()) || !self.is_protected(entry.path()) {
                continue;
            }
            if let (Some(regex), Some(Ok(text))) = (&*regex, content::read_file_text(entry.path()))
                && !regex.is_match(&content::normalize_text(&text))
            {
                continue;
            }
            shown_files.push(entry.into_path());
            if shown_files.len() == MAX_FILES_PER_SEARCH {
                break;
            }
        }
        Ok(shown_files)
    }

    /// Returns the files that `listing` selects. If git cannot determine them, returns all that its pathspecs select.
    fn list_git_files(&self, listing: &GitListing, effects: &Effects) -> Result<Vec<PathBuf>> {
        let list_files =
            |listing: &GitListing| base::run_git_listing(self.root, listing, self.deadline.ensure_grace_period());
        let with_arguments = |prefix: &str| {
            let arguments = prefix.split(' ').map(String::from).chain(listing.pathspecs.clone()).collect();
            GitListing { arguments: Some(arguments), ..listing.clone() }
        };
        let mut shown_files = match list_files(listing) {
            Ok(shown_files) => shown_files,
            Err(_) => list_files(&with_arguments("ls-files -z --full-name --"))?,
        };
        // The index and `HEAD` do not yet contain what a `git add` in the same call stages.
        let mut selected_files = None;
        for mut staged in effects.commands.iter().filter_map(content_reads::parse_git_add) {
            if let Some(arguments) = &mut staged.arguments {
                arguments.insert(1, "--modified".into());
            }
            for file in list_files(&staged)?.into_iter().filter(|file| self.is_protected(file)) {
                if selected_files.is_none() {
                    selected_files = Some(list_files(&with_arguments("ls-files -z --full-name --cached --others --"))?);
                }
                if selected_files.iter().flatten().any(|selected| *selected == file) {
                    shown_files.push(file);
                }
            }
        }
        Ok(shown_files)
    }
}

fn build_overrides(directory: &Path, globs: &[String]) -> Result<Override> {
    let mut builder = OverrideBuilder::new(directory);
    for glob in globs {
        builder.add(glob)?;
    }
    Ok(builder.build()?)
}
