//! Detects a git command that would remove an enforced rule from the working tree without naming its file: by cleaning,
//! stashing or discarding uncommitted files, or by narrowing a sparse checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pathrule_format::parse;
use pathrule_shared::Deadline;
use pathrule_shared::{Kind, WorkspacePath, files};
use pathrule_shell::command::SimpleCommand;
use pathrule_shell::options::ParsedArguments;
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;

use crate::content;
use crate::context::PolicyContext;
use crate::finding::{Check, Finding};
use crate::rules::Rule;
use crate::weakening::describe_weakening;

/// The git queries that predict the effect of one command.
struct RemovalQuery<'a, 'context> {
    context: &'a PolicyContext<'context>,
    working_directory: &'a Path,
    deadline: Deadline,
}

/// Returns a finding if the git `command`, whose parsed arguments are `arguments`, would remove or weaken an enforced
/// rule, or if git cannot tell. Runs git only for the subcommands that can.
pub(super) fn detect_git_removal(
    context: &PolicyContext,
    command: &SimpleCommand,
    arguments: &ParsedArguments,
    deadline: Deadline,
) -> Option<Finding> {
    let working_directory = &command.working_directory;
    let query = RemovalQuery { context, working_directory, deadline };
    let result = match &arguments.get_operands()[..] {
        ["clean" | "stash" | "reset" | "checkout" | "restore" | "sparse-checkout", ..]
            if discovery::find_repository_root(context.root).is_none() =>
        {
            return None;
        }
        ["clean", pathspecs @ ..] => query.predict_clean(arguments, pathspecs),
        ["stash"] | ["stash", "save", ..] => query.predict_stash(arguments, &[]),
        ["stash", "push", pathspecs @ ..] => query.predict_stash(arguments, pathspecs),
        ["stash", pathspecs @ ..] if arguments.has_option("--") => query.predict_stash(arguments, pathspecs),
        ["reset"] | ["reset", "HEAD"] if arguments.has_option("--hard") => query.predict_discard("HEAD", &[]),
        ["checkout", "HEAD", "."] if working_directory == context.root => query.predict_discard("HEAD", &[]),
        ["checkout" | "restore", "."] if working_directory == context.root => query.predict_discard("", &[]),
        ["sparse-checkout", "set" | "init", patterns @ ..] => query.predict_sparse_checkout(patterns),
        _ => return None,
    };
    result.unwrap_or_else(|error| {
        let message = format!("may remove a rule from the working tree, which cannot be determined: {error:#}");
        Some(context.rules.iter_enforced().next()?.create_finding(
            Check::Weakening,
            &WorkspacePath::new_root(),
            message,
        ))
    })
}

impl RemovalQuery<'_, '_> {
    /// Runs git with `arguments`, and returns the absolute paths that it lists. The listing is limited to `pathspecs`,
    /// or to `.pathrule/` if there are none or one is unknown.
    fn list_files(&self, arguments: &[&str], pathspecs: &[&str]) -> Result<Vec<PathBuf>> {
        let is_unlimited = pathspecs.is_empty() || pathspecs.iter().any(|name| name.contains(UNKNOWN_PLACEHOLDER));
        let (directory, pathspecs) = if is_unlimited {
            (self.context.root, &[discovery::PATHRULE_DIRECTORY][..])
        } else {
            (self.working_directory, pathspecs)
        };
        let git = Git::from_root(directory).with_deadline(self.deadline);
        let names = git.run_for_fields(&[arguments, &["-z", "--"], pathspecs].concat())?;
        // `ls-files --directory` lists an untracked directory with a trailing slash.
        let names = names.iter().filter(|name| !name.ends_with('/'));
        Ok(names.map(|name| files::resolve_path(&directory.join(name))).collect())
    }

    /// Returns a finding for the strictest rule whose file, or whose workspace's `config.toml`, is among `files`.
    fn report_removed_files(&self, files: &[PathBuf], reason: &str) -> Option<Finding> {
        let root = self.context.root;
        let is_removed = |rule: &&Rule| files.iter().any(|file| file == rule.get_resolved_path(root));
        let rule = match self.context.rules.iter_enforced().find(is_removed) {
            None if files.contains(&root.join(discovery::CONFIG_FILE)) => self.context.rules.iter_enforced().next(),
            rule => rule,
        }?;
        let message = format!("removes the {} rule `{}`, {reason}", rule.item.enforcement, rule.item.id);
        Some(rule.create_finding(Check::Weakening, &WorkspacePath::new_root(), message))
    }

    fn predict_clean(&self, arguments: &ParsedArguments, pathspecs: &[&str]) -> Result<Option<Finding>> {
        if pathspecs.is_empty()
            && !self.context.root.join(discovery::PATHRULE_DIRECTORY).starts_with(self.working_directory)
        {
            return Ok(None);
        }
        let mut options = vec!["ls-files", "--others"];
        if arguments.has_option("-X") {
            options.push("--ignored");
        }
        if !arguments.has_option("-x") {
            options.push("--exclude-standard");
        }
        // Without `-d` or a pathspec, `git clean` does not enter an untracked directory.
        if !arguments.has_option("-d") && pathspecs.is_empty() {
            options.push("--directory");
        }
        for pattern in arguments.get_option_values("-e --exclude") {
            options.extend(["--exclude", pattern]);
        }
        Ok(self.report_removed_files(&self.list_files(&options, pathspecs)?, "which is not committed"))
    }

    fn predict_stash(&self, arguments: &ParsedArguments, pathspecs: &[&str]) -> Result<Option<Finding>> {
        if arguments.has_option("-u --include-untracked -a --all") {
            let mut options = vec!["ls-files", "--others"];
            if !arguments.has_option("-a --all") {
                options.push("--exclude-standard");
            }
            let untracked_files = self.list_files(&options, pathspecs)?;
            if let Some(finding) = self.report_removed_files(&untracked_files, "which is not committed") {
                return Ok(Some(finding));
            }
        }
        self.predict_discard(if arguments.has_option("-k --keep-index") { "" } else { "HEAD" }, pathspecs)
    }

    /// Predicts the effect of resetting the tracked files that match `pathspecs` to `revision`, or to the index if
    /// `revision` is empty.
    fn predict_discard(&self, revision: &str, pathspecs: &[&str]) -> Result<Option<Finding>> {
        let root = self.context.root;
        let git = Git::from_root(root).with_deadline(self.deadline);
        let mut options = vec!["diff", "--name-only", "--relative", "--no-renames"];
        if !revision.is_empty() {
            if git.find_commit(revision)?.is_none() {
                return Ok(None);
            }
            options.push(revision);
        }
        let changed_files = self.list_files(&options, pathspecs)?;
        for rule in self.context.rules.iter_enforced() {
            let file = rule.get_resolved_path(root);
            if changed_files.iter().any(|changed_file| changed_file == file)
                && let Some(path) = WorkspacePath::from_absolute_path(root, file)
            {
                // A rule that git cannot produce counts as removed.
                let blob = git.run_command(&["cat-file", "--filters", &format!("{revision}:.{path}")], b"");
                let text = blob.ok().map(content::decode_text);
                let item =
                    text.and_then(|text| parse::parse_item(Kind::Rule, &rule.item.id, &rule.item.file, &text).item);
                if let Some(weakening) = describe_weakening(&rule.item, item.as_ref()) {
                    let message = format!("{weakening}, by discarding its uncommitted changes");
                    return Ok(Some(rule.create_finding(Check::Weakening, &WorkspacePath::new_root(), message)));
                }
            }
        }
        Ok(None)
    }

    /// Predicts the effect of a sparse checkout of `patterns`, which are directories or `.gitignore` patterns.
    fn predict_sparse_checkout(&self, patterns: &[&str]) -> Result<Option<Finding>> {
        let repository_root = discovery::find_repository_root(self.context.root).unwrap_or(self.context.root);
        let mut removed_files = self.list_files(&["ls-files", "--cached"], &[])?;
        removed_files.retain(|file| {
            let matches_file = |pattern: &&&str| {
                let pattern = pattern.trim_start_matches('!');
                let base = if pattern.starts_with('/') { repository_root } else { self.working_directory };
                let included_path = files::resolve_path(&base.join(pattern.trim_matches(['/', '*'])));
                // A cone also includes the direct children of its ancestors.
                file.starts_with(&included_path)
                    || file.parent().is_some_and(|parent| included_path.starts_with(parent))
            };
            patterns.iter().rfind(matches_file).is_none_or(|pattern| pattern.starts_with('!'))
        });
        Ok(self.report_removed_files(&removed_files, "because the sparse checkout omits .pathrule/"))
    }
}
