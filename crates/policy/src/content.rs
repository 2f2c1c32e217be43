//! Reads and normalizes file content for the checks: no BOM, `\n` line endings, and only the cells of a notebook.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use ast_grep_core::Language;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_language::SupportLang::{self, Bash, Go, Java, JavaScript, Python, Rust, Tsx, TypeScript};
use encoding_rs::Encoding;
use pathrule_shared::limits::MAX_MESSAGE_BYTES;
use pathrule_shared::{Deadline, WorkspacePath, memory};
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_shell::syntax_tree::{self, ParseLimitError};
use pathrule_shell::text_expression::TextTooLargeError;
use serde_json::Value;

/// The languages whose grammars are compiled in.
pub const SUPPORTED_LANGUAGES: [SupportLang; 8] = [Rust, TypeScript, Tsx, JavaScript, Python, Go, Java, Bash];
/// On a thread whose memory is limited, a longer source is not parsed.
const MAX_PARSED_BYTES: usize = 1 << 20;
/// Above this size, invalid UTF-8 is replaced in place, since U+FFFD could triple the size of the text.
const MAX_LOSSY_COPY_BYTES: usize = 4 << 20;
/// Matching is recursive, so a deeper syntax tree could overflow the stack.
const MAX_TREE_DEPTH: usize = 2000;
/// As in git, a file is binary if this many leading bytes contain a NUL.
const BINARY_DETECTION_BYTES: usize = 8000;

/// Source code with its syntax tree.
pub type ParsedCode = ast_grep_core::AstGrep<StrDoc<SupportLang>>;

/// The normalized content of a file, with a lazily parsed syntax tree.
pub struct FileContent {
    /// The text that regex checks search.
    pub text: String,
    /// The file's language, if it is supported.
    pub language: Option<SupportLang>,
    /// For a notebook, `text` with every line outside a code cell blanked.
    code_cells: Option<String>,
    /// The time at which checks of this content stop.
    pub deadline: Deadline,
    parsed_code: OnceCell<Result<ParsedCode, ParseLimitError>>,
}

impl FileContent {
    /// Normalizes `text`, and detects its language from the extension of `path` or from its shebang.
    pub fn new(path: &WorkspacePath, text: String, deadline: Deadline) -> Self {
        let text = normalize_in_place(text);
        if is_notebook(path)
            && let Some((text, code_cells)) = extract_notebook_cells(&text)
        {
            return Self {
                text,
                language: Some(Python),
                code_cells: Some(code_cells),
                deadline,
                parsed_code: OnceCell::new(),
            };
        }
        let language = SupportLang::from_path(path.get_file_name().to_ascii_lowercase())
            .or_else(|| detect_shebang_language(&text))
            .filter(|language| SUPPORTED_LANGUAGES.contains(language));
        Self { text, language, code_cells: None, deadline, parsed_code: OnceCell::new() }
    }

    /// Returns whether line numbers in `text` equal those in the file, which is false for a notebook.
    pub fn has_file_line_numbers(&self) -> bool {
        self.code_cells.is_none()
    }

    /// Returns the text that syntax checks search.
    pub fn get_source_code(&self) -> &str {
        self.code_cells.as_deref().unwrap_or(&self.text)
    }

    /// Parses the source code as `language` on the first call, and returns the cached result. Fails as [`parse_code`]
    /// does.
    pub fn get_parsed_code(&self, language: SupportLang) -> Result<&ParsedCode, ParseLimitError> {
        let parse = || parse_code(self.get_source_code(), language, self.deadline);
        self.parsed_code.get_or_init(parse).as_ref().map_err(|error| *error)
    }
}

/// Applies [`normalize_text`] without a second copy of `text`.
fn normalize_in_place(text: String) -> String {
    if !needs_normalization(&text) {
        return text;
    }
    let start_index = text.len() - text.strip_prefix('\u{feff}').unwrap_or(&text).len();
    let (mut bytes, mut length) = (text.into_bytes(), 0);
    for index in start_index..bytes.len() {
        if !bytes[index..].starts_with(b"\r\n") {
            bytes[length] = bytes[index];
            length += 1;
        }
    }
    bytes.truncate(length);
    String::from_utf8(bytes).expect("only whole characters were removed")
}

fn needs_normalization(text: &str) -> bool {
    text.starts_with('\u{feff}') || text.contains('\r')
}

/// Removes a BOM from `text`, and converts CRLF line endings to LF.
pub fn normalize_text(text: &str) -> Cow<'_, str> {
    if needs_normalization(text) { normalize_in_place(text.into()).into() } else { text.into() }
}

/// Returns whether `path` has the extension of a Jupyter notebook.
pub fn is_notebook(path: &WorkspacePath) -> bool {
    path.get_file_name().rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

/// Parses `source` as `language`. Fails at `deadline`, or if the source or its tree exceeds a size or depth limit.
pub fn parse_code(source: &str, language: SupportLang, deadline: Deadline) -> Result<ParsedCode, ParseLimitError> {
    if source.len() > MAX_PARSED_BYTES && memory::is_memory_limited() {
        return Err(ParseLimitError::TooLarge);
    }
    let tree = syntax_tree::parse_within_limits(source.as_bytes(), &language.get_ts_language(), deadline)?;
    if exceeds_depth_limit(&tree) {
        return Err(ParseLimitError::TooLarge);
    }
    Ok(ParsedCode::doc(StrDoc { tree, src: source.into(), lang: language }))
}

/// Returns the language of the interpreter in the shebang line of `text`.
fn detect_shebang_language(text: &str) -> Option<SupportLang> {
    let line = text.strip_prefix("#!")?.lines().next()?;
    [("python", Python), ("node", JavaScript), ("bash", Bash), ("/sh", Bash)]
        .into_iter()
        .find_map(|(interpreter, language)| line.contains(interpreter).then_some(language))
}

fn exceeds_depth_limit(tree: &tree_sitter::Tree) -> bool {
    let (mut cursor, mut depth) = (tree.walk(), 0);
    while depth <= MAX_TREE_DEPTH {
        if depth + cursor.node().descendant_count() > MAX_TREE_DEPTH && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return false;
            }
            depth -= 1;
        }
    }
    true
}

/// Returns the source of all cells, and the same lines with those outside code cells blanked. Returns `None` if
/// `notebook` is malformed.
fn extract_notebook_cells(notebook: &str) -> Option<(String, String)> {
    let notebook: Value = serde_json::from_str(notebook).ok()?;
    let (mut all_cells, mut code_cells) = (String::new(), String::new());
    for cell in notebook["cells"].as_array()? {
        let fragments = cell["source"].as_array().map_or(std::slice::from_ref(&cell["source"]), Vec::as_slice);
        for line in fragments.iter().filter_map(Value::as_str).collect::<String>().lines() {
            all_cells.extend([line, "\n"]);
            code_cells.extend([if cell["cell_type"] == "code" { line } else { "" }, "\n"]);
        }
    }
    Some((all_cells, code_cells))
}

/// Decodes `bytes` like [`decode_text`], except that without a BOM their encoding is the one that `label` names.
pub fn decode_with_encoding(bytes: Vec<u8>, label: Option<&str>) -> String {
    match label.and_then(|label| Encoding::for_label(label.as_bytes())) {
        Some(encoding) => decode_text(encoding.decode(&bytes).0.into_owned().into_bytes()),
        None => decode_text(bytes),
    }
}

/// Decodes `bytes` lossily, as UTF-8 or as their BOM specifies. Binary content becomes `UNKNOWN_PLACEHOLDER`, which
/// violates no check.
pub fn decode_text(mut bytes: Vec<u8>) -> String {
    if let Some((encoding, _)) = Encoding::for_bom(&bytes) {
        bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
    }
    if bytes[..bytes.len().min(BINARY_DETECTION_BYTES)].contains(&0) {
        return UNKNOWN_PLACEHOLDER.into();
    }
    String::from_utf8(bytes).unwrap_or_else(|error| replace_invalid_utf8(error.into_bytes()))
}

fn replace_invalid_utf8(mut bytes: Vec<u8>) -> String {
    if bytes.len() <= MAX_LOSSY_COPY_BYTES {
        return String::from_utf8_lossy(&bytes).into_owned();
    }
    let mut index = 0;
    while let Err(error) = str::from_utf8(&bytes[index..]) {
        index += error.valid_up_to();
        bytes[index] = b'?';
    }
    String::from_utf8(bytes).expect("every invalid byte was replaced")
}

/// Returns the length of `file` in bytes, or 0 if it does not exist.
pub fn get_file_size(file: &Path) -> usize {
    fs::metadata(file).map_or(0, |metadata| usize::try_from(metadata.len()).unwrap_or(usize::MAX))
}

/// Reserves the memory for checking texts of `byte_count` bytes in total. Returns false if `deadline` expires first.
#[must_use]
pub fn reserve_for_text(byte_count: usize, deadline: Deadline) -> bool {
    const COPIES_PER_TEXT: usize = 3;
    !deadline.has_expired() && memory::reserve_memory(byte_count.saturating_mul(COPIES_PER_TEXT), deadline)
}

/// Reads and decodes `file`, which must be a regular file. The inner error means that it exceeds [`MAX_MESSAGE_BYTES`].
pub fn read_regular_file(file: &Path) -> io::Result<Result<String, TextTooLargeError>> {
    let mut source = File::open(file)?.take(BINARY_DETECTION_BYTES as u64);
    let mut bytes = Vec::with_capacity(BINARY_DETECTION_BYTES + 1);
    if source.read_to_end(&mut bytes)? == BINARY_DETECTION_BYTES
        && (!bytes.contains(&0) || Encoding::for_bom(&bytes).is_some())
    {
        let length = source.get_ref().metadata()?.len();
        if length > MAX_MESSAGE_BYTES as u64 {
            return Ok(Err(TextTooLargeError));
        }
        bytes.reserve(length as usize);
        source.set_limit(MAX_MESSAGE_BYTES as u64);
        source.read_to_end(&mut bytes)?;
    }
    Ok(Ok(decode_text(bytes)))
}

/// Reads the regular file `file` like [`read_regular_file`], and decodes it from the encoding that `label` names.
pub fn read_encoded_file(file: &Path, label: &str) -> io::Result<Result<String, TextTooLargeError>> {
    if fs::metadata(file)?.len() > MAX_MESSAGE_BYTES as u64 {
        return Ok(Err(TextTooLargeError));
    }
    Ok(Ok(decode_with_encoding(fs::read(file)?, Some(label))))
}

/// Reads and decodes `file`, or returns `None` if it does not exist. The text of an unreadable or non-regular file is
/// `UNKNOWN_PLACEHOLDER`, since opening a pipe or a device could block indefinitely.
pub fn read_file_text(file: &Path) -> Option<Result<String, TextTooLargeError>> {
    if fs::metadata(file).ok()?.is_file()
        && let Ok(text) = read_regular_file(file)
    {
        return Some(text);
    }
    Some(Ok(UNKNOWN_PLACEHOLDER.into()))
}
