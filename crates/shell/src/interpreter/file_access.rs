//! Resolves the paths in a command, records reads, writes and deletions, and evaluates file contents.

use std::path::{Path, PathBuf};

use super::{Interpreter, StandardInput, create_empty_output};
use crate::effects::FileOperation;
use crate::file_system::FileType;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// An argument of this length or more is not a path.
const MAX_PATH_BYTES: usize = 4096;
/// The number of arguments of one command that are tested for existence.
const MAX_CANDIDATE_PATHS: usize = 1024;

impl Interpreter<'_> {
    /// Joins `path` to the working directory. Returns `None` if the result is unknown or `path` is not a valid path.
    ///
    /// A placeholder after the start of `path` is preserved, and represents an unknown name in a known directory.
    pub(super) fn to_absolute_path(&self, path: &str) -> Option<PathBuf> {
        if path.is_empty()
            || path.starts_with(UNKNOWN_PLACEHOLDER)
            || path.len() >= MAX_PATH_BYTES
            || path.contains('\n')
            || self.directory_state.is_directory_unknown && !Path::new(path).has_root()
        {
            return None;
        }
        Some(self.directory_state.current_directory.join(path))
    }

    /// Returns whether `path` is an existing directory, or one that the command has created.
    pub(super) fn is_directory(&self, path: &Path) -> bool {
        self.file_system.is_directory(path) || self.created_directories.iter().any(|created| created.starts_with(path))
    }

    /// Changes the working directory to `path`, or marks it as unknown.
    pub(super) fn change_directory(&mut self, path: &str) {
        self.directory_state.previous_directory = Some(self.directory_state.current_directory.clone());
        match self.to_absolute_path(path) {
            Some(directory) => {
                self.directory_state.current_directory = self.file_system.resolve_path(&directory).into();
                self.directory_state.is_directory_unknown = false;
                self.effects.record_access(&directory, self.file_system);
            }
            None => self.directory_state.is_directory_unknown = true,
        }
    }

    /// Returns the resolved file that a write to `path` changes, or `None` if it is unknown or a device.
    pub(super) fn resolve_write_target(&mut self, path: &str) -> Option<PathBuf> {
        self.effects.has_unknown_writes |=
            self.directory_state.is_directory_unknown || path.contains(UNKNOWN_PLACEHOLDER);
        let file = self.to_absolute_path(path).filter(|file| !file.starts_with("/dev"))?;
        Some(self.effects.resolve_path(&file, self.file_system))
    }

    /// Records that `text` replaces the content of the resolved path `file`, or is appended to it.
    pub(super) fn record_write(&mut self, file: PathBuf, text: TextExpression, appends: bool) {
        // A write to a directory fails, unless an earlier operation has removed the directory.
        let affects_file = |operation: &FileOperation| operation.get_changed_paths().any(|path| file.starts_with(path));
        if self.file_system.is_directory(&file) && !self.effects.operations.iter().any(affects_file) {
            return;
        }
        self.effects.has_unknown_writes |= !text.is_known();
        let text =
            if appends { TextExpression::Concatenation(vec![TextExpression::File(file.clone()), text]) } else { text };
        self.effects.record_operation(FileOperation::Write(file, text));
    }

    /// Records the deletion of `path`. A directory is deleted only if `is_recursive`.
    pub(super) fn record_delete(&mut self, path: &str, is_recursive: bool) {
        self.effects.has_unknown_writes |= path.contains(UNKNOWN_PLACEHOLDER);
        if let Some(path) = self.to_absolute_path(path)
            && self.check_budget()
        {
            let path = self.effects.resolve_path_no_follow(&path, self.file_system);
            if is_recursive || self.file_system.get_file_type_no_follow(&path) != Some(FileType::Directory) {
                self.effects.record_operation(FileOperation::Delete(path));
            }
        } else {
            self.effects.has_unknown_writes = true;
        }
    }

    /// Records a read of `path`, and returns the unevaluated content of that file or process substitution.
    pub(super) fn record_read(&mut self, path: &str) -> TextExpression {
        if let Some(descriptor) = path.strip_prefix("/dev/fd/")
            && let Ok(index) = descriptor.parse::<usize>()
            && let Some(output) = self.process_substitutions.get_mut(index)
        {
            return std::mem::replace(output, TextExpression::create_unknown());
        }
        if path == "/dev/null" {
            return create_empty_output();
        }
        match self.to_absolute_path(path) {
            Some(file) if !path.contains(UNKNOWN_PLACEHOLDER) => {
                self.effects.record_access(&file, self.file_system);
                TextExpression::File(self.file_system.resolve_path(&file))
            }
            _ => TextExpression::create_unknown(),
        }
    }

    /// Returns the concatenated contents of `paths`, or `input` if there are none, as `cat` does.
    pub(super) fn concatenate_inputs(&mut self, paths: &[&str], input: &mut StandardInput) -> TextExpression {
        let paths = if paths.is_empty() { &["-"] } else { paths };
        let contents = paths.iter().map(|path| match *path {
            "-" | "/dev/stdin" => input.take().unwrap_or_else(TextExpression::create_unknown),
            path => self.record_read(path),
        });
        TextExpression::Concatenation(contents.collect())
    }

    /// Records an access to each of `operands`, which are known to be paths. Skips `-` and devices.
    pub(super) fn record_operand_accesses<'w>(&mut self, operands: impl IntoIterator<Item = &'w str>) {
        for operand in operands.into_iter().filter(|operand| *operand != "-" && !operand.starts_with("/dev/")) {
            if let Some(path) = self.to_absolute_path(operand) {
                self.effects.record_access(&path, self.file_system);
            }
        }
    }

    /// Records an access to each of `words` that is an existing path.
    ///
    /// A word without `/` or `.`, such as `build`, is more often a subcommand than a directory. It is recorded only if
    /// `accepts_bare_names`.
    pub(super) fn record_existing_paths<'w>(
        &mut self,
        words: impl IntoIterator<Item = &'w str>,
        accepts_bare_names: bool,
    ) {
        for word in words.into_iter().take(MAX_CANDIDATE_PATHS).filter(|word| !word.contains("://")) {
            // Test runners and editors accept `file::test`, `file:12` and `directory/...`.
            let word = word.split(':').next().filter(|prefix| prefix.len() > 1).unwrap_or(word).trim_end_matches("...");
            if (accepts_bare_names || word.contains(['/', '.']))
                && let Some(path) = self.to_absolute_path(word)
                && self.file_system.path_exists(&path)
            {
                self.effects.record_access(&path, self.file_system);
            }
        }
    }

    /// Takes and evaluates `input`. Returns an [`UNKNOWN_PLACEHOLDER`] if there is none.
    pub(super) fn evaluate_input(&mut self, input: &mut StandardInput) -> String {
        input.take().map_or_else(|| UNKNOWN_PLACEHOLDER.into(), |text| self.evaluate_text(&text))
    }

    /// Evaluates `text`. A file that no earlier operation of this call wrote evaluates to [`UNKNOWN_PLACEHOLDER`].
    pub(super) fn evaluate_text(&mut self, text: &TextExpression) -> String {
        self.evaluate_text_with_reader(text, |_| None)
    }

    /// Evaluates `text`, a patch or a list of paths, reading the files that this call has not written.
    ///
    /// After an unknown write, any file may have changed, so none is read.
    pub(super) fn evaluate_text_from_files(&mut self, text: &TextExpression) -> String {
        if self.effects.has_unknown_writes {
            return self.evaluate_text(text);
        }
        let file_system = self.file_system;
        self.evaluate_text_with_reader(text, |file| String::from_utf8(file_system.read_small_file(file)?).ok())
    }

    fn evaluate_text_with_reader(
        &mut self,
        text: &TextExpression,
        read_unchanged_file: impl Fn(&Path) -> Option<String>,
    ) -> String {
        let deadline = self.effects.deadline.ensure_grace_period();
        let mut read_file = |file: &Path| {
            let changes_file = |operation: &&FileOperation| operation.get_changed_paths().any(|path| path == file);
            match self.effects.operations.iter().rfind(changes_file) {
                Some(FileOperation::Write(_, text)) => {
                    text.evaluate_with_reader(deadline, &mut |_| Ok(UNKNOWN_PLACEHOLDER.into()))
                }
                Some(_) => Ok(UNKNOWN_PLACEHOLDER.into()),
                None => Ok(read_unchanged_file(file).unwrap_or_else(|| UNKNOWN_PLACEHOLDER.into())),
            }
        };
        let evaluated =
            text.evaluate_with_reader(deadline, &mut read_file).unwrap_or_else(|_| UNKNOWN_PLACEHOLDER.into());
        if self.consume_byte_budget(evaluated.len()) { evaluated } else { UNKNOWN_PLACEHOLDER.into() }
    }
}
