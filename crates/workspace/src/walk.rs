//! Walks a workspace, skipping nested workspaces and repositories, and the paths that are ignored by git.
//!
//! A path is *ignored by git* if it matches an ignore pattern and is neither a tracked file nor an ancestor of one.
//! [`WorkspaceWalk`] applies this definition to a tree, and [`Git::query_ignored_paths`] to individual paths.
//!
//! The walk has two passes. The first applies the ignore patterns, without reading the index. The second visits the
//! tracked files that the first skipped, and their ancestors, so a directory can be visited twice but a file only once.

use std::path::{Path, PathBuf};
use std::{fmt, iter};

use anyhow::{Context, Result};
use foldhash::HashSet;
use ignore::{DirEntry, Walk, WalkBuilder, WalkState};
use parking_lot::Mutex;
use pathrule_shared::{Deadline, WorkspacePath};

use crate::discovery;
use crate::git::Git;

/// Above this number of selected paths, git lists the whole index, so that its command line stays short.
const MAX_PATHSPECS: usize = 32;

/// A walk of selected paths in a workspace, with their ancestors and descendants. It does not follow symlinks.
pub struct WorkspaceWalk<'a> {
    root: &'a Path,
    selection: PathSelection,
    git_deadline: Deadline,
}

/// The context of an error that prevented the second pass. Only tracked files that match an ignore pattern were missed.
#[derive(Debug)]
pub struct TrackedFilesError;

impl fmt::Display for TrackedFilesError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("cannot list the tracked files")
    }
}

/// Sorted absolute paths, none of which is a descendant of another.
#[derive(Clone)]
struct PathSelection(Vec<PathBuf>);

impl PathSelection {
    fn new(mut paths: Vec<PathBuf>) -> Self {
        paths.sort();
        paths.dedup_by(|descendant, ancestor| descendant.starts_with(ancestor));
        Self(paths)
    }

    /// Returns whether `path` is a selected path or an ancestor of one.
    fn is_ancestor_or_selected(&self, path: &Path) -> bool {
        let index = self.0.partition_point(|selected| selected.as_path() < path);
        self.0.get(index).is_some_and(|selected| selected.starts_with(path))
    }

    /// Returns whether `path` is a selected path or a descendant of one.
    fn contains_path(&self, path: &Path) -> bool {
        let index = self.0.partition_point(|selected| selected.as_path() <= path);
        index > 0 && path.starts_with(&self.0[index - 1])
    }
}

impl<'a> WorkspaceWalk<'a> {
    /// Creates a walk of the absolute `paths` in the workspace at `root`. In a repository, the walk runs git once,
    /// after the first pass. `git_deadline` shortens git's default timeout.
    pub fn new(root: &'a Path, paths: Vec<PathBuf>, git_deadline: Deadline) -> Self {
        Self { root, selection: PathSelection::new(paths), git_deadline }
    }

    /// Iterates over the entries on the current thread. The iteration continues after an error.
    pub fn into_entries(self) -> impl Iterator<Item = Result<DirEntry>> {
        let mut current_pass: Walk = self.build_first_pass().build();
        // `None` once the second pass has started.
        let mut visited_paths = Some(HashSet::default());
        iter::from_fn(move || {
            loop {
                if let Some(entry) = current_pass.next() {
                    if let (Ok(entry), Some(visited_paths)) = (&entry, &mut visited_paths) {
                        visited_paths.insert(entry.path().to_path_buf());
                    }
                    return Some(entry.map_err(Into::into));
                }
                match self.build_second_pass(&visited_paths.take()?) {
                    Ok(second_pass) => current_pass = second_pass?.build(),
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }

    /// Visits the entries on several threads, each with its own result of `create_visitor`. Stops at the first error
    /// from the file system, from a visitor, or from git. The last has the context [`TrackedFilesError`].
    pub fn visit_in_parallel<V>(self, create_visitor: impl Fn() -> V) -> Result<()>
    where
        V: FnMut(&DirEntry) -> Result<()> + Send,
    {
        let visited_paths = run_parallel_pass(&self.build_first_pass(), &create_visitor)?;
        if let Some(second_pass) = self.build_second_pass(&visited_paths)? {
            run_parallel_pass(&second_pass, &create_visitor)?;
        }
        Ok(())
    }

    fn build_first_pass(&self) -> WalkBuilder {
        let selection = self.selection.clone();
        let includes_root = selection.contains_path(self.root);
        let mut builder = WalkBuilder::new(self.root);
        builder.hidden(false).ignore(false).require_git(false).parents(!self.root.join(".git").exists());
        builder.filter_entry(move |entry| {
            (includes_root || selection.contains_path(entry.path()) || selection.is_ancestor_or_selected(entry.path()))
                && belongs_to_walked_workspace(entry)
        });
        builder
    }

    /// Builds the walk of the selected tracked files that are not in `visited_paths`. Returns `None` if there are none.
    fn build_second_pass(&self, visited_paths: &HashSet<PathBuf>) -> Result<Option<WalkBuilder>> {
        let mut skipped_files = self.list_tracked_files().context(TrackedFilesError)?;
        skipped_files.retain(|file| !visited_paths.contains(file) && self.selection.contains_path(file));
        if skipped_files.is_empty() {
            return Ok(None);
        }
        let selection = PathSelection::new(skipped_files);
        let mut builder = WalkBuilder::new(self.root);
        builder.standard_filters(false).filter_entry(move |entry| {
            // A visited file can be the ancestor of a tracked path, if it has replaced a directory.
            let is_selected = if is_directory(entry) {
                selection.is_ancestor_or_selected(entry.path())
            } else {
                selection.0.binary_search_by(|file| file.as_path().cmp(entry.path())).is_ok()
            };
            is_selected && belongs_to_walked_workspace(entry)
        });
        Ok(Some(builder))
    }

    /// Lists the absolute paths of a superset of the selected tracked files. Returns none outside a repository.
    fn list_tracked_files(&self) -> Result<Vec<PathBuf>> {
        if discovery::find_repository_root(self.root).is_none() {
            return Ok(Vec::new());
        }
        let mut arguments = vec!["--literal-pathspecs", "ls-files", "-z", "--cached", "--"];
        let paths: Vec<_> =
            self.selection.0.iter().filter_map(|path| WorkspacePath::from_absolute_path(self.root, path)).collect();
        if !self.selection.contains_path(self.root) {
            if paths.is_empty() {
                return Ok(Vec::new());
            }
            if paths.len() <= MAX_PATHSPECS {
                arguments.extend(paths.iter().map(WorkspacePath::as_relative_str));
            }
        }
        let git = Git::from_root(self.root).with_deadline(self.git_deadline);
        Ok(git.run_for_fields(&arguments)?.iter().map(|name| self.root.join(name)).collect())
    }
}

/// Applies a visitor to each entry of `pass`, and returns the visited paths. Stops at the first error.
fn run_parallel_pass<V>(pass: &WalkBuilder, create_visitor: &impl Fn() -> V) -> Result<HashSet<PathBuf>>
where
    V: FnMut(&DirEntry) -> Result<()> + Send,
{
    let (visited_paths, failure) = (Mutex::new(HashSet::default()), Mutex::new(None));
    pass.build_parallel().run(|| {
        let (visited_paths, failure, mut visitor) = (&visited_paths, &failure, create_visitor());
        Box::new(move |entry| match entry.map_err(Into::into).and_then(|entry| visitor(&entry).map(|()| entry)) {
            Ok(entry) => {
                visited_paths.lock().insert(entry.into_path());
                WalkState::Continue
            }
            Err(error) => {
                *failure.lock() = Some(error);
                WalkState::Quit
            }
        })
    });
    match failure.into_inner() {
        Some(error) => Err(error),
        None => Ok(visited_paths.into_inner()),
    }
}

fn is_directory(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|file_type| file_type.is_dir())
}

/// Returns false for `.git`, and for the root of a nested workspace or repository.
fn belongs_to_walked_workspace(entry: &DirEntry) -> bool {
    entry.file_name() != ".git"
        && !(is_directory(entry) && entry.depth() > 0 && discovery::is_workspace_boundary(entry.path()))
}
