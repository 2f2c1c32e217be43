//! The effects of a tool call, computed once and used for both item delivery and policy evaluation.

mod symlinks;

use std::ops::Range;
use std::path::{Path, PathBuf};

use pathrule_shared::Deadline;
use pathrule_shared::event::{ContentSearch, FileEdit, McpToolName};

use self::symlinks::SymlinkAlias;
use crate::command::SimpleCommand;
use crate::command_status::StatusMarker;
use crate::file_system::{FileSystem, FileType};
use crate::patch::{FilePatch, PatchOperation};
use crate::text_expression::{TextEdit, TextExpression};

/// The items for this many paths already exceed a reply's budget, so further paths are not recorded.
const MAX_ACCESSED_PATHS: usize = 256;

/// The commands that a tool call runs, and the files that it accesses and changes.
#[derive(Debug, Default)]
pub struct Effects {
    accessed_paths: Vec<PathBuf>,
    symlinks: Vec<SymlinkAlias>,
    /// The content that a tool or an input redirect shows. What `commands` show is determined on demand.
    pub(crate) direct_reads: Vec<ContentRead>,
    /// The index of each command whose unknown operands are the lines of an unevaluated text, with that text.
    pub(crate) operand_lists: Vec<(usize, TextExpression)>,
    /// For each operation, the indices of the commands in its innermost pipeline. Missing or empty if there are none.
    operation_sources: Vec<Range<usize>>,
    /// Every simple command, in execution order. A wrapper such as `sudo` precedes the command that it runs.
    pub commands: Vec<SimpleCommand>,
    /// The lines that the call prints itself, which may report the results of `commands`.
    pub status_markers: Vec<StatusMarker>,
    /// The MCP tool that the call uses, if any.
    pub mcp_tool: Option<McpToolName>,
    /// The file changes that static analysis can determine, in execution order.
    pub operations: Vec<FileOperation>,
    /// Whether a command may change files in a way that `operations` does not describe.
    pub has_unknown_writes: bool,
    /// The shell's working directory after the last command, or `None` if it is unknown or no shell runs.
    pub final_directory: Option<PathBuf>,
    /// A description of the limit at which the analysis stopped, if it is incomplete.
    pub exceeded_limit: Option<&'static str>,
    /// The deadline of the request, which bounds the analysis and every later evaluation of these effects.
    pub deadline: Deadline,
}

/// File content that a tool call would show to the agent.
#[derive(Clone, Debug, PartialEq)]
pub enum ContentRead {
    /// The content of the file at this absolute path. A directory has none.
    File(PathBuf),
    /// The matching lines of a search. Its path is absolute.
    Search(ContentSearch),
    /// The content of the files that git selects.
    Git(GitListing),
}

/// A git command that changes nothing, and prints NUL-terminated paths relative to the root of the repository.
#[derive(Clone, Debug, PartialEq)]
pub struct GitListing {
    /// The directory in which to run git.
    pub working_directory: PathBuf,
    /// Git's arguments, or `None` if they are unknown, so that any tracked file may be selected.
    pub arguments: Option<Vec<String>>,
    /// The pathspecs after `--`.
    pub pathspecs: Vec<String>,
}

/// One change to the file system. All paths are absolute and resolved.
#[derive(Clone, Debug)]
pub enum FileOperation {
    /// Creates the file or replaces its content.
    Write(PathBuf, TextExpression),
    /// Copies a file or a directory tree.
    Copy {
        /// The source path.
        from: PathBuf,
        /// The path of the copy.
        to: PathBuf,
    },
    /// Renames a file or a directory tree.
    Move {
        /// The old path.
        from: PathBuf,
        /// The new path.
        to: PathBuf,
    },
    /// Deletes a file or a directory tree.
    Delete(PathBuf),
}

impl FileOperation {
    /// Returns the files or directories that the operation changes.
    pub fn get_changed_paths(&self) -> impl Iterator<Item = &Path> {
        let (first, second) = match self {
            Self::Write(path, _) | Self::Delete(path) | Self::Copy { to: path, .. } => (path, None),
            Self::Move { from, to } => (from, Some(to.as_path())),
        };
        std::iter::once(first.as_path()).chain(second)
    }
}

impl Effects {
    /// Creates empty effects for a request with `deadline`.
    pub fn from_deadline(deadline: Deadline) -> Self {
        Self { deadline, ..Self::default() }
    }

    /// Returns up to 256 distinct absolute paths that the call reads, writes or names.
    ///
    /// Symlinks are resolved. A path through a symlink inside a workspace is also listed unresolved.
    pub fn get_accessed_paths(&self) -> impl Iterator<Item = &Path> {
        self.accessed_paths.iter().map(PathBuf::as_path)
    }

    /// Returns the commands of the innermost pipeline that performs the operation at `operation_index`, directly or
    /// through a redirect. Returns none for a file tool's operation.
    pub fn get_source_commands(&self, operation_index: usize) -> &[SimpleCommand] {
        let range = self.operation_sources.get(operation_index).cloned().unwrap_or_default();
        self.commands.get(range).unwrap_or_default()
    }

    /// Attributes the operations from `first_operation` on to the commands from `first_command` on, except those that a
    /// nested pipeline has claimed.
    pub(crate) fn attribute_operations(&mut self, first_operation: usize, first_command: usize) {
        self.operation_sources.resize(self.operations.len(), 0..0);
        for source in self.operation_sources.iter_mut().skip(first_operation).filter(|source| source.end == 0) {
            *source = first_command..self.commands.len();
        }
    }

    /// Resolves `path` and records it as accessed.
    pub(crate) fn record_access(&mut self, path: &Path, file_system: &dyn FileSystem) {
        if self.accessed_paths.len() < MAX_ACCESSED_PATHS {
            let resolved = self.resolve_path(path, file_system);
            self.record_resolved_access(&resolved);
        }
    }

    /// Resolves `path`. If it traverses a symlink inside a workspace, records the unresolved path as accessed.
    pub(crate) fn resolve_path(&mut self, path: &Path, file_system: &dyn FileSystem) -> PathBuf {
        let resolved = file_system.resolve_path(path);
        if self.symlinks.len() < MAX_ACCESSED_PATHS
            && let Some(alias) = SymlinkAlias::from_paths(path, &resolved, file_system)
        {
            self.record_resolved_access(&alias.alias_path);
            self.symlinks.push(alias);
        }
        resolved
    }

    /// Resolves `path` except for its last component. Deleting or renaming a symlink does not affect its target.
    pub(crate) fn resolve_path_no_follow(&mut self, path: &Path, file_system: &dyn FileSystem) -> PathBuf {
        if let (Some(directory), Some(name)) = (path.parent(), path.file_name())
            && file_system.get_file_type_no_follow(path) == Some(FileType::Symlink)
        {
            return self.resolve_path(directory, file_system).join(name);
        }
        self.resolve_path(path, file_system)
    }

    fn record_resolved_access(&mut self, path: &Path) {
        if self.accessed_paths.len() < MAX_ACCESSED_PATHS
            && !self.accessed_paths.iter().any(|recorded| recorded.as_os_str() == path)
        {
            self.accessed_paths.push(path.into());
        }
    }

    /// Appends `operation` and records its paths as accessed.
    pub(crate) fn record_operation(&mut self, operation: FileOperation) {
        if let FileOperation::Copy { from, .. } = &operation {
            self.record_resolved_access(from);
        }
        for path in operation.get_changed_paths() {
            self.record_resolved_access(path);
        }
        self.operations.push(operation);
    }

    /// Records an editing tool's change to the resolved path `file`.
    pub(crate) fn record_edit(&mut self, file: PathBuf, edit: &FileEdit) {
        let edit_file = |edit| TextExpression::File(file.clone()).with_edit(edit);
        let text = match edit {
            FileEdit::Write(text) => TextExpression::from(text.as_str()),
            FileEdit::Replace(replacements) => edit_file(TextEdit::Replace(replacements.clone())),
            FileEdit::Cell { replaced_cell_id, source } => {
                edit_file(TextEdit::NotebookCell { cell_id: replaced_cell_id.clone(), source: source.clone() })
            }
            FileEdit::Fragment(fragment) => {
                self.has_unknown_writes = true;
                edit_file(TextEdit::Fragment(fragment.clone()))
            }
            FileEdit::Delete => return self.record_operation(FileOperation::Delete(file)),
            FileEdit::TooLarge => TextExpression::TooLarge,
        };
        self.record_operation(FileOperation::Write(file, text));
    }

    /// Records the operations of `patches`, whose paths are relative to `directory`.
    pub(crate) fn record_patches(&mut self, patches: Vec<FilePatch>, directory: &Path, file_system: &dyn FileSystem) {
        for FilePatch { path, operation } in patches {
            let path = directory.join(path);
            match operation {
                PatchOperation::Add(text) => {
                    let file = self.resolve_path(&path, file_system);
                    self.record_operation(FileOperation::Write(file, text.as_str().into()));
                }
                PatchOperation::Delete => {
                    let file = self.resolve_path_no_follow(&path, file_system);
                    self.record_operation(FileOperation::Delete(file));
                }
                PatchOperation::Update { new_path, hunks } => {
                    let mut file = self.resolve_path(&path, file_system);
                    if let Some(new_path) = new_path {
                        let to = self.resolve_path(&directory.join(new_path), file_system);
                        self.record_operation(FileOperation::Move { from: file, to: to.clone() });
                        file = to;
                    }
                    let text = TextExpression::File(file.clone()).with_edit(TextEdit::Patch(hunks));
                    self.record_operation(FileOperation::Write(file, text));
                }
            }
        }
    }

    /// Duplicates each operation on a symlink's target for the symlink's own path.
    ///
    /// The duplicate precedes the original, so that both apply to the same file contents.
    pub(crate) fn add_symlink_operations(&mut self) {
        if self.symlinks.is_empty() {
            return;
        }
        let mut sources = std::mem::take(&mut self.operation_sources).into_iter();
        for operation in std::mem::take(&mut self.operations) {
            let find_alias = |path| self.symlinks.iter().find_map(|alias| alias.to_alias_path(path));
            let duplicates = match &operation {
                FileOperation::Write(file, text) => {
                    [find_alias(file).map(|alias| FileOperation::Write(alias, text.clone())), None]
                }
                FileOperation::Delete(path) => [find_alias(path).map(FileOperation::Delete), None],
                FileOperation::Copy { from, to } => {
                    [find_alias(to).map(|to| FileOperation::Copy { from: from.clone(), to }), None]
                }
                FileOperation::Move { from, to } => [
                    find_alias(from).map(FileOperation::Delete),
                    find_alias(to).map(|alias| FileOperation::Write(alias, TextExpression::create_unknown())),
                ],
            };
            for duplicate in duplicates.into_iter().flatten() {
                self.record_operation(duplicate);
            }
            self.record_operation(operation);
            self.operation_sources.resize(self.operations.len(), sources.next().unwrap_or_default());
        }
    }
}
