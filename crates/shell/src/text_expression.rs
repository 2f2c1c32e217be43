//! The text that a call would write, as a lazy expression, so that no file is read until a check needs it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathrule_shared::Deadline;
use pathrule_shared::event::Replacement;
use pathrule_shared::limits::MAX_PREDICTED_TEXT_BYTES;
use serde_json::{Value, json};

use crate::file_search::FileSearch;
use crate::patch::{self, Hunk};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::stream_edit::StreamEdit;

/// A file content or a command output that is computed on demand.
#[derive(Clone, Debug)]
pub enum TextExpression {
    /// A string, which may contain [`UNKNOWN_PLACEHOLDER`].
    Literal(Arc<str>),
    /// The content of the file at that point in the call. Empty if the file does not exist.
    File(PathBuf),
    /// The paths that a search prints, one per line.
    SearchOutput(Arc<FileSearch>),
    /// The concatenation of the expressions, in order.
    Concatenation(Vec<TextExpression>),
    /// The result of applying an edit to an expression.
    Edited(Box<TextExpression>, Arc<TextEdit>),
    /// A text that exceeds [`MAX_PREDICTED_TEXT_BYTES`].
    TooLarge,
}

/// A transformation of a text.
#[derive(Debug)]
pub enum TextEdit {
    /// String replacements, applied in order.
    Replace(Vec<Replacement>),
    /// The hunks of a patch.
    Patch(Vec<Hunk>),
    /// Sets the source of one cell of a Jupyter notebook.
    NotebookCell {
        /// The id of the cell to replace, or `cell-N` for the cell at index N. `None` appends a cell.
        cell_id: Option<String>,
        /// The new source of the cell.
        source: String,
    },
    /// Puts this text at an unknown position, where it may replace other text.
    Fragment(String),
    /// A `sed` or `perl -p` script.
    Stream(StreamEdit),
}

/// A text exceeds a size limit, or cannot be processed before the deadline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextTooLargeError;

impl From<&str> for TextExpression {
    fn from(text: &str) -> Self {
        Self::Literal(text.into())
    }
}

impl TextExpression {
    /// Creates an expression whose whole text is unknown.
    pub fn create_unknown() -> Self {
        Self::from(&*UNKNOWN_PLACEHOLDER.encode_utf8(&mut [0; 4]))
    }

    /// Returns the expression that applies `edit` to `self`.
    pub(crate) fn with_edit(self, edit: TextEdit) -> Self {
        Self::Edited(Box::new(self), Arc::new(edit))
    }

    /// Returns the nesting depth of the expression, which is 0 for a leaf.
    pub(crate) fn get_depth(&self) -> usize {
        match self {
            Self::Concatenation(parts) => 1 + parts.iter().map(Self::get_depth).max().unwrap_or(0),
            Self::Edited(text, _) => 1 + text.get_depth(),
            _ => 0,
        }
    }

    /// Returns whether the call and the current file contents fully determine the text.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Literal(text) => !text.contains(UNKNOWN_PLACEHOLDER),
            Self::File(_) => true,
            Self::Concatenation(parts) => parts.iter().all(Self::is_known),
            Self::Edited(text, edit) => {
                !matches!(**edit, TextEdit::Stream(_) | TextEdit::Fragment(_)) && text.is_known()
            }
            Self::SearchOutput(_) | Self::TooLarge => false,
        }
    }

    /// Returns whether the evaluated text is exact. An editing tool may match more loosely than its simulation does.
    pub fn is_exact(&self) -> bool {
        match self {
            Self::Concatenation(parts) => parts.iter().all(Self::is_exact),
            Self::Edited(text, edit) => {
                matches!(&**edit, TextEdit::Stream(edit) if !edit.script.contains(UNKNOWN_PLACEHOLDER))
                    && text.is_exact()
            }
            _ => true,
        }
    }

    /// Appends to `files` each file that evaluating the expression reads.
    pub fn collect_source_files<'a>(&'a self, files: &mut Vec<&'a Path>) {
        match self {
            Self::File(file) => files.push(file),
            Self::Concatenation(parts) => {
                for part in parts {
                    part.collect_source_files(files);
                }
            }
            Self::Edited(text, _) => text.collect_source_files(files),
            Self::Literal(_) | Self::SearchOutput(_) | Self::TooLarge => {}
        }
    }

    /// Evaluates the expression, calling `read_file` for the content of each file.
    ///
    /// Fails if `read_file` fails, if `deadline` expires during an edit, or if
    /// a concatenation or an edit exceeds [`MAX_PREDICTED_TEXT_BYTES`].
    pub fn evaluate_with_reader(
        &self,
        deadline: Deadline,
        read_file: &mut dyn FnMut(&Path) -> Result<String, TextTooLargeError>,
    ) -> Result<String, TextTooLargeError> {
        match self {
            Self::Literal(text) => Ok(text.to_string()),
            Self::File(file) => read_file(file),
            Self::SearchOutput(search) => {
                Ok(search.find_matching_paths().iter().flat_map(|path| [path, "\n"]).collect())
            }
            Self::Concatenation(parts) => {
                let mut text = String::new();
                for part in parts {
                    text = check_size_limit(text + &part.evaluate_with_reader(deadline, read_file)?)?;
                }
                Ok(text)
            }
            Self::Edited(text, edit) => {
                check_size_limit(edit.apply_to_text(text.evaluate_with_reader(deadline, read_file)?, deadline)?)
            }
            Self::TooLarge => Err(TextTooLargeError),
        }
    }
}

fn check_size_limit(text: String) -> Result<String, TextTooLargeError> {
    if text.len() > MAX_PREDICTED_TEXT_BYTES { Err(TextTooLargeError) } else { Ok(text) }
}

impl TextEdit {
    fn apply_to_text(&self, text: String, deadline: Deadline) -> Result<String, TextTooLargeError> {
        match self {
            Self::Replace(replacements) => {
                let mut text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text };
                for replacement in replacements {
                    if deadline.has_expired() {
                        return Err(TextTooLargeError);
                    }
                    text = check_size_limit(apply_replacement(text, replacement)?)?;
                }
                Ok(text)
            }
            Self::Patch(hunks) => Ok(patch::apply_hunks(&text, hunks)),
            Self::NotebookCell { cell_id, source } => Ok(set_notebook_cell(&text, cell_id.as_deref(), source)),
            Self::Fragment(fragment) => Ok(append_new_lines(&text, fragment)),
            Self::Stream(edit) => match edit.apply_script(&text, deadline) {
                Some(output) => Ok(output),
                None if deadline.has_expired() => Err(TextTooLargeError),
                None => Ok(UNKNOWN_PLACEHOLDER.into()),
            },
        }
    }
}

fn apply_replacement(text: String, replacement: &Replacement) -> Result<String, TextTooLargeError> {
    let [old, new] = [&replacement.old_text, &replacement.new_text].map(|text| text.replace("\r\n", "\n"));
    if old.is_empty() {
        return Ok(text + &new);
    }
    match text.matches(&old).take(if replacement.replace_all { usize::MAX } else { 1 }).count() {
        // Some clients fall back to fuzzy matching, so the edit may still be applied.
        0 => Ok(patch::apply_hunks(&text, &[Hunk::from_replacement(&old, &new)])),
        count if count.saturating_mul(new.len()) > MAX_PREDICTED_TEXT_BYTES => Err(TextTooLargeError),
        count => Ok(text.replacen(&old, &new, count)),
    }
}

/// Appends the lines of `fragment` that `text` lacks, and a placeholder for the rest of the change. A line that `text`
/// already has is probably retained, so a violation in it is not new. Lines of punctuation are kept for the syntax.
fn append_new_lines(text: &str, fragment: &str) -> String {
    let existing_lines: foldhash::HashSet<_> = text.lines().map(str::trim).collect();
    let is_new = |line: &&str| !line.contains(char::is_alphanumeric) || !existing_lines.contains(line.trim());
    let mut result: String =
        text.lines().chain(fragment.lines().filter(is_new)).flat_map(|line| [line, "\n"]).collect();
    result.push(UNKNOWN_PLACEHOLDER);
    result
}

/// Sets the source of the cell `cell_id` in the JSON text `notebook`, or appends a cell if there is no such cell.
fn set_notebook_cell(notebook: &str, cell_id: Option<&str>, source: &str) -> String {
    let mut notebook = serde_json::from_str(notebook).ok().filter(Value::is_object).unwrap_or_else(|| json!({}));
    let mut cells = if let Value::Array(cells) = notebook["cells"].take() { cells } else { Vec::new() };
    let index = cell_id.and_then(|id| {
        let index = cells.iter().position(|cell| cell["id"] == id);
        index.or_else(|| id.trim_start_matches("cell-").parse().ok())
    });
    match index.and_then(|index| cells.get_mut(index)).filter(|cell| cell.is_object()) {
        Some(cell) => cell["source"] = source.into(),
        None => cells.push(json!({ "cell_type": "code", "source": source })),
    }
    notebook["cells"] = cells.into();
    notebook.to_string()
}
