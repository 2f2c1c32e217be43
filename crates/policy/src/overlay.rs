//! Simulates a tool call's file operations in memory, to obtain the files that would result.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use pathrule_shared::limits::MAX_PREDICTED_TEXT_BYTES;
use pathrule_shared::{Deadline, memory};
use pathrule_shell::effects::FileOperation;
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_shell::text_expression::{TextExpression, TextTooLargeError};
use pathrule_workspace::walk::WorkspaceWalk;
use walkdir::WalkDir;

use crate::budget::WorkBudget;
use crate::content;

/// The maximum number of files listed in one directory tree. Further files are checked at the end of the turn.
const MAX_DIRECTORY_FILES: usize = 20_000;
/// The maximum number of entries that a call may create, since each copy can double the overlay.
const MAX_ENTRIES: usize = 65_536;
/// The estimated size of one entry without its text.
const ENTRY_OVERHEAD_BYTES: usize = 512;
/// The cost of listing a directory, which runs git, as a number of bytes of text.
const LISTING_CHARGE_BYTES: usize = 64 << 10;
/// The total size of the computed texts that the overlay retains.
const MAX_OVERLAY_TEXT_BYTES: usize = 2 * MAX_PREDICTED_TEXT_BYTES;
/// An edit allocates memory for each line, and for each JSON value of a notebook.
const MAX_EDITED_LINES: usize = 1_000_000;
/// Texts for content checks are computed in this fraction of the remaining time, which leaves time for the checks.
const SIMULATION_TIME_DIVISOR: u32 = 3;

/// How much the checks depend on a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relevance {
    /// No check does.
    Unchecked,
    /// A check reads its content, which can also be done at the end of the turn.
    Content,
    /// Any change may be a violation, so it must be decided before the call.
    Protected,
}

/// The files as a tool call would leave them, layered over the disk.
pub struct FileOverlay<'a> {
    root: &'a Path,
    /// The files that the call writes or deletes, by absolute path.
    pub files: BTreeMap<PathBuf, OverlayEntry>,
    /// The directories that the call deletes or moves, including their descendants.
    removed_directories: Vec<PathBuf>,
    /// Set if a file was too large to read or a directory too large to list, so the end of the turn must check them.
    pub has_unchecked_changes: bool,
    /// The directories that could not be listed before the deadline.
    pub timed_out_directories: Vec<PathBuf>,
    entry_count: usize,
    text_bytes: usize,
    budget: WorkBudget,
    deadline: Deadline,
}

/// The state of one file after the call.
#[derive(Clone)]
pub struct OverlayEntry {
    state: OverlayFileState,
    /// The file's current path on disk, if the call moves it.
    pub moved_from: Option<PathBuf>,
}

#[derive(Clone)]
enum OverlayFileState {
    Deleted,
    /// The content is that of this file on disk.
    OnDisk(PathBuf),
    /// The content is part of the call. Entries share it.
    Literal(Arc<str>),
    /// The content was computed. Entries share it.
    Computed(Arc<String>),
    /// Computing the content exceeded a size limit or the deadline.
    LimitExceeded,
}

impl OverlayFileState {
    fn create_unknown() -> Self {
        Self::Computed(Arc::new(UNKNOWN_PLACEHOLDER.into()))
    }
}

impl OverlayEntry {
    const DELETED: Self = Self { state: OverlayFileState::Deleted, moved_from: None };

    /// Returns whether the call deletes the file or moves it elsewhere.
    pub fn is_deleted(&self) -> bool {
        matches!(self.state, OverlayFileState::Deleted)
    }
}

impl<'a> FileOverlay<'a> {
    /// Applies `operations` in order, until [`MAX_ENTRIES`] is exceeded. Only the texts and directories that matter
    /// according to `get_relevance` are evaluated, and only until `deadline`.
    pub fn from_operations(
        root: &'a Path,
        operations: &[FileOperation],
        deadline: Deadline,
        get_relevance: impl Fn(&Path) -> Relevance,
    ) -> Self {
        let mut overlay = Self {
            root,
            files: BTreeMap::new(),
            removed_directories: Vec::new(),
            has_unchecked_changes: false,
            timed_out_directories: Vec::new(),
            entry_count: 0,
            text_bytes: 0,
            budget: WorkBudget::default(),
            deadline,
        };
        let content_deadline = deadline.divide_remaining_time(SIMULATION_TIME_DIVISOR);
        let source_paths = collect_source_paths(operations);
        for operation in operations {
            if overlay.exceeds_size_limit() {
                break;
            }
            let mut relevance = Relevance::Unchecked;
            for path in operation.get_changed_paths() {
                let is_source = !source_paths.is_empty() && path.ancestors().any(|path| source_paths.contains(path));
                relevance = relevance.max(if is_source { Relevance::Protected } else { get_relevance(path) });
            }
            // A later operation may read a file in a directory that this one copies or moves.
            let is_relevant = relevance != Relevance::Unchecked
                || matches!(operation, FileOperation::Copy { .. } | FileOperation::Move { .. })
                    && operation
                        .get_changed_paths()
                        .any(|path| source_paths.iter().any(|source| source.starts_with(path)));
            match operation {
                FileOperation::Write(file, _) if !is_relevant => {
                    overlay.set_file_state(file, OverlayFileState::create_unknown())
                }
                FileOperation::Write(file, text) => {
                    let has_priority = relevance == Relevance::Protected || text.is_known();
                    overlay.write_file(file, text, if has_priority { deadline } else { content_deadline });
                }
                FileOperation::Copy { from, to } => overlay.copy_or_move_path(from, to, false, is_relevant),
                FileOperation::Move { from, to } if from != to => {
                    overlay.copy_or_move_path(from, to, true, is_relevant)
                }
                FileOperation::Move { .. } => {}
                FileOperation::Delete(path) => {
                    let files = overlay.list_files(path, is_relevant);
                    overlay.remove_path(path, files);
                }
            }
        }
        overlay
    }

    /// Returns whether the simulation exceeded [`MAX_ENTRIES`] and is therefore incomplete.
    pub fn exceeds_size_limit(&self) -> bool {
        self.entry_count > MAX_ENTRIES
    }

    /// Returns whether the text of `file` could not be computed within the limits.
    pub fn is_limit_exceeded(&self, file: &Path) -> bool {
        self.files.get(file).is_some_and(|entry| matches!(entry.state, OverlayFileState::LimitExceeded))
    }

    /// Returns the size in bytes of `file` after the call, without reading it.
    pub fn get_text_size(&self, file: &Path) -> usize {
        match self.get_entry(file).state {
            OverlayFileState::Deleted | OverlayFileState::LimitExceeded => 0,
            OverlayFileState::OnDisk(source) => content::get_file_size(&source),
            OverlayFileState::Literal(text) => text.len(),
            OverlayFileState::Computed(text) => text.len(),
        }
    }

    /// Returns whether the call leaves `file` as it is: with the same content, or absent.
    pub fn is_unchanged(&self, file: &Path) -> bool {
        match self.get_entry(file).state {
            OverlayFileState::Deleted => {
                !file.to_string_lossy().contains(UNKNOWN_PLACEHOLDER)
                    && file.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
            }
            OverlayFileState::OnDisk(source) => source == file,
            OverlayFileState::Literal(text) => has_content(file, &text),
            // A computed text that is known to equal the file's content gets no entry.
            OverlayFileState::Computed(_) | OverlayFileState::LimitExceeded => false,
        }
    }

    /// Returns the text of `file` after the call, or `None` if it would not exist.
    pub fn read_text(&self, file: &Path) -> Option<Result<String, TextTooLargeError>> {
        match self.get_entry(file).state {
            OverlayFileState::Deleted => None,
            // An earlier command in the call may create a source that does not exist yet.
            OverlayFileState::OnDisk(source) if source != file => {
                content::read_file_text(&source).or_else(|| Some(Ok(UNKNOWN_PLACEHOLDER.into())))
            }
            OverlayFileState::OnDisk(source) => content::read_file_text(&source),
            OverlayFileState::Literal(text) => Some(Ok(text.to_string())),
            OverlayFileState::Computed(text) => Some(Ok(text.to_string())),
            OverlayFileState::LimitExceeded => Some(Err(TextTooLargeError)),
        }
    }

    /// Returns whether the call writes or removes `file`.
    pub fn is_modified(&self, file: &Path) -> bool {
        self.files.contains_key(file) || self.removed_directories.iter().any(|directory| file.starts_with(directory))
    }

    fn get_entry(&self, file: &Path) -> OverlayEntry {
        match self.files.get(file) {
            Some(entry) => entry.clone(),
            None if self.is_modified(file) => OverlayEntry::DELETED,
            None => OverlayEntry { state: OverlayFileState::OnDisk(file.into()), moved_from: None },
        }
    }

    fn write_file(&mut self, file: &Path, text: &TextExpression, deadline: Deadline) {
        if let TextExpression::Literal(text) = text {
            return self.set_file_state(file, OverlayFileState::Literal(text.clone()));
        }
        let may_be_unchanged = text.is_exact() && !self.is_modified(file);
        let state = match self.evaluate_text(file, text, deadline) {
            Ok(text) if may_be_unchanged && has_content(file, &text) => return,
            Ok(text) if self.text_bytes + text.len() <= MAX_OVERLAY_TEXT_BYTES => {
                self.text_bytes += text.len();
                OverlayFileState::Computed(Arc::new(text))
            }
            _ => OverlayFileState::LimitExceeded,
        };
        self.set_file_state(file, state);
    }

    /// Evaluates `text`, the new content of `file`. If the old content is too large to edit, it is treated as unknown,
    /// so that the result contains only the inserted text.
    fn evaluate_text(
        &mut self,
        file: &Path,
        text: &TextExpression,
        deadline: Deadline,
    ) -> Result<String, TextTooLargeError> {
        let mut sources = Vec::new();
        text.collect_source_files(&mut sources);
        let sizes = sources.iter().map(|source| self.get_text_size(source));
        let byte_count = sizes.filter(|&size| size <= MAX_PREDICTED_TEXT_BYTES).sum();
        let deadline = self.budget.charge_file(byte_count, deadline);
        if !content::reserve_for_text(byte_count, deadline) {
            return Err(TextTooLargeError);
        }
        let mut has_unread_source = false;
        let result = text.evaluate_with_reader(deadline, &mut |source| {
            if self.get_text_size(source) <= MAX_PREDICTED_TEXT_BYTES {
                match self.read_text(source).transpose()? {
                    None if source == file => return Ok(String::new()),
                    None => return Ok(UNKNOWN_PLACEHOLDER.into()),
                    Some(text) if !has_too_many_lines(source, &text) => return Ok(text),
                    Some(_) => {}
                }
            }
            has_unread_source = true;
            Ok(format!("{UNKNOWN_PLACEHOLDER}\n"))
        });
        self.has_unchecked_changes |= has_unread_source;
        result
    }

    fn set_file_state(&mut self, file: &Path, state: OverlayFileState) {
        let moved_from = self.files.remove(file).and_then(|entry| entry.moved_from);
        self.entry_count += 1;
        self.files.insert(file.into(), OverlayEntry { state, moved_from });
    }

    fn copy_or_move_path(&mut self, from: &Path, to: &Path, is_move: bool, should_list_disk: bool) {
        let files = self.list_files(from, should_list_disk);
        let mut new_entries = Vec::new();
        for file in &files {
            let mut entry = self.get_entry(file);
            if entry.is_deleted() || file.is_dir() {
                entry.state = OverlayFileState::create_unknown();
            }
            // A file that the call itself created has no old content, so it is compared with the file it replaces.
            if !is_move {
                entry.moved_from = None;
            } else if entry.moved_from.is_none() && file.exists() {
                entry.moved_from = Some(file.clone());
            }
            self.entry_count += 1;
            if self.exceeds_size_limit() {
                break;
            }
            let relative_path = file.strip_prefix(from).unwrap_or(file);
            new_entries.push((to.components().chain(relative_path.components()).collect(), entry));
        }
        if is_move {
            self.remove_path(from, files);
        }
        self.files.extend(new_entries);
    }

    fn remove_path(&mut self, path: &Path, files: Vec<PathBuf>) {
        if path.is_dir() {
            self.removed_directories.push(path.into());
        }
        self.files.extend(files.into_iter().map(|file| (file, OverlayEntry::DELETED)));
    }

    /// Lists `path` itself if it is a file. For a directory, lists its files in the overlay and, if `should_list_disk`,
    /// those on disk that git does not ignore.
    fn list_files(&mut self, path: &Path, should_list_disk: bool) -> Vec<PathBuf> {
        let entries = self.files.range(path.to_path_buf()..).take_while(|(file, _)| file.starts_with(path));
        let mut files: Vec<_> =
            entries.filter(|(_, entry)| !entry.is_deleted()).map(|(file, _)| file.clone()).collect();
        if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            return if files.is_empty() { vec![path.into()] } else { files };
        }
        if should_list_disk {
            let disk_files = self.list_disk_files(path);
            files.extend(disk_files.into_iter().filter(|file| !self.is_modified(file)));
        }
        files
    }

    /// Lists at most [`MAX_DIRECTORY_FILES`] files under `directory`. Ignore rules apply only in the workspace.
    fn list_disk_files(&mut self, directory: &Path) -> Vec<PathBuf> {
        let deadline = self.budget.charge_file(LISTING_CHARGE_BYTES, self.deadline);
        let entries: Box<dyn Iterator<Item = (PathBuf, bool)>> =
            if directory.starts_with(self.root) || self.root.starts_with(directory) {
                let entries = WorkspaceWalk::new(self.root, vec![directory.into()], deadline).into_entries().flatten();
                Box::new(entries.filter_map(|entry| Some((entry.path().into(), entry.file_type()?.is_dir()))))
            } else {
                let entries = WalkDir::new(directory).into_iter().flatten();
                Box::new(entries.map(|entry| (entry.path().into(), entry.file_type().is_dir())))
            };
        let mut files = Vec::new();
        for (path, is_directory) in entries {
            if files.len() == MAX_DIRECTORY_FILES || !memory::reserve_memory(ENTRY_OVERHEAD_BYTES, deadline) {
                self.has_unchecked_changes = true;
                break;
            }
            if deadline.has_expired() {
                break;
            }
            if !is_directory {
                files.push(path);
            }
        }
        if deadline.has_expired() {
            self.timed_out_directories.push(directory.into());
        }
        files
    }
}

/// Returns the paths from which `operations` take the content of another path.
fn collect_source_paths(operations: &[FileOperation]) -> HashSet<&Path> {
    let mut source_paths = HashSet::default();
    for operation in operations.iter().skip(1) {
        match operation {
            FileOperation::Write(file, text) => {
                let mut sources = Vec::new();
                text.collect_source_files(&mut sources);
                source_paths.extend(sources.into_iter().filter(|source| source != file));
            }
            FileOperation::Copy { from, .. } | FileOperation::Move { from, .. } => {
                _ = source_paths.insert(from.as_path())
            }
            FileOperation::Delete(_) => {}
        }
    }
    source_paths
}

/// Returns whether `file` is a regular file whose content is exactly `text`.
fn has_content(file: &Path, text: &str) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == text.len() as u64)
        && std::fs::read(file).is_ok_and(|bytes| bytes == text.as_bytes())
}

fn has_too_many_lines(file: &Path, text: &str) -> bool {
    let separator = if file.extension().is_some_and(|extension| extension == "ipynb") { ',' } else { '\n' };
    text.len() > MAX_EDITED_LINES && text.matches(separator).count() > MAX_EDITED_LINES
}
