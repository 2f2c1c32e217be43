//! A lenient parser for front matter, which is often not valid YAML: `globs: *.ts`, `title: Fix #12: retry`.
//!
//! This module groups lines into fields, and parses each value as the type that its key requires. An unquoted value is
//! plain text. Quoted, bracketed and block values go to a YAML parser. An invalid field does not affect the others.

#[cfg(test)]
mod tests;
mod value;

use std::ops::Range;

use pathrule_workspace::diagnostic::Diagnostic;

pub(crate) use self::value::split_top_level_commas;
pub use self::value::strip_comment;
use self::value::{
    get_indent_width, is_blank_or_comment, is_flow_sequence, parse_flow_sequence, parse_scalar, split_block_sequence,
    starts_block_scalar,
};

/// A Markdown file, split into its front-matter fields and its body.
#[derive(Debug, Default)]
pub struct FrontMatterDocument<'a> {
    /// Whether the file has front matter, and where.
    pub header: HeaderState,
    /// The fields in file order, including duplicates.
    pub fields: Vec<FrontMatterField<'a>>,
    /// The 1-based number and trimmed text of each header line that belongs to no field.
    pub unparsed_lines: Vec<(usize, &'a str)>,
    /// The unmodified text after the header, or the whole text if there is no closed header.
    pub body: &'a str,
}

/// The presence and location of front matter in a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum HeaderState {
    /// The file does not start with `---`.
    #[default]
    Absent,
    /// The opening `---` on this 1-based line has no closing fence.
    Unclosed(usize),
    /// The byte range between the two fence lines.
    Present(Range<usize>),
}

/// One `key: value` entry, whose value is parsed on demand.
#[derive(Debug)]
pub struct FrontMatterField<'a> {
    /// The key as written, without quotes.
    pub raw_key: &'a str,
    /// The key after [`normalize_key`].
    pub normalized_key: String,
    /// The 1-based line number of the key.
    pub line_number: usize,
    /// The field's byte range in the file, from the start of its first line through its last line ending.
    pub span: Range<usize>,
    /// The text after the colon, including continuation lines.
    raw_value: &'a str,
}

/// Lowercases `name` and removes separators, so that `forbid_text` and `Forbid-Text` are equal.
pub fn normalize_key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

struct SourceLine<'a> {
    number: usize,
    start_offset: usize,
    text: &'a str,
}

impl SourceLine<'_> {
    fn get_end_offset(&self) -> usize {
        self.start_offset + self.text.len()
    }

    fn is_fence(&self) -> bool {
        let text = self.text.trim_end();
        text.len() >= 3 && text.bytes().all(|byte| byte == b'-')
    }
}

impl<'a> FrontMatterDocument<'a> {
    /// Splits `file`, the text of a Markdown file, into fields and a body. A BOM and leading blank lines are skipped.
    pub fn from_text(file: &'a str) -> Self {
        let text = file.trim_start_matches('\u{feff}');
        let mut start = file.len() - text.len();
        let mut lines = text.split_inclusive('\n').zip(1..).map(|(text, number)| {
            start += text.len();
            SourceLine { number, start_offset: start - text.len(), text }
        });
        let mut document = Self { body: text, ..Self::default() };
        let first_line = lines.find(|line| !line.text.trim().is_empty());
        let Some(opening) = first_line.filter(|line| SourceLine { text: line.text.trim_start(), ..*line }.is_fence())
        else {
            return document;
        };
        let base_indent = get_indent_width(opening.text);
        let mut header = Vec::new();
        for line in lines {
            let unindented = SourceLine { text: line.text.trim_start(), ..line };
            if get_indent_width(line.text) <= base_indent
                && (unindented.is_fence() || unindented.text.trim_end() == "...")
            {
                document.header = HeaderState::Present(opening.get_end_offset()..line.start_offset);
                document.body = &file[line.get_end_offset()..];
                document.parse_fields(file, &header);
                return document;
            }
            header.push(line);
        }
        document.header = HeaderState::Unclosed(opening.number);
        document
    }

    fn parse_fields(&mut self, file: &'a str, lines: &[SourceLine<'a>]) {
        let base_indent =
            lines.iter().find(|line| !is_blank_or_comment(line.text)).map_or(0, |line| get_indent_width(line.text));
        for line in lines {
            let content = line.text.trim();
            let is_indented = get_indent_width(line.text) > base_indent;
            if content.is_empty() || content.starts_with('#') && !is_indented {
                continue;
            }
            let key = content.split_once(':').map(|(name, _)| name).filter(|name| is_valid_key(name));
            let last_field = self.fields.last_mut();
            // An indented key after a complete one-line value is invalid YAML, so the indentation must be a typo.
            let is_misindented_key =
                key.zip(last_field.as_ref()).is_some_and(|(name, field)| field.ends_before_key(name));
            match (last_field, key) {
                (Some(field), _) if is_indented && !is_misindented_key || content.starts_with(['-', ']']) => {
                    field.raw_value = &file[field.span.end - field.raw_value.len()..line.get_end_offset()];
                    field.span.end = line.get_end_offset();
                }
                (_, Some(name)) => self.fields.push(FrontMatterField {
                    raw_key: name.trim().trim_matches(['"', '\'']),
                    normalized_key: normalize_key(name),
                    line_number: line.number,
                    span: line.start_offset..line.get_end_offset(),
                    raw_value: &line.text[get_indent_width(line.text) + name.len() + 1..],
                }),
                _ => self.unparsed_lines.push((line.number, content)),
            }
        }
    }

    /// Returns the first field whose normalized key equals that of `name`.
    pub fn find_field(&self, name: &str) -> Option<&FrontMatterField<'a>> {
        let key = normalize_key(name);
        self.fields.iter().find(|field| field.normalized_key == key)
    }

    /// Returns the body with `\n` line endings, and without leading blank lines or trailing whitespace.
    pub fn get_normalized_body(&self) -> String {
        let body = self.body.trim_end();
        let first_line = body[..get_indent_width(body)].rfind('\n').map_or(0, |end| end + 1);
        let body = &body[first_line..];
        if body.contains('\r') { body.replace("\r\n", "\n") } else { body.into() }
    }
}

fn is_valid_key(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-. \t\"'".contains(c))
}

impl FrontMatterField<'_> {
    /// Returns whether an indented line that starts with `name:` begins a new field instead of continuing this one.
    fn ends_before_key(&self, name: &str) -> bool {
        let value = self.raw_value.trim_start_matches([' ', '\t']);
        let is_closed = |delimiter: char| strip_comment(&value[1..]).ends_with(delimiter);
        !name.contains(' ')
            && match value.chars().next() {
                None | Some('\r' | '\n' | '#' | '|' | '>' | '{') => false,
                Some('[') => is_closed(']'),
                Some(quote @ ('"' | '\'')) => is_closed(quote),
                // A description can continue with a line such as `Note: …`.
                _ => {
                    self.normalized_key != "description"
                        || crate::keys::iter_known_keys().any(|known_key| known_key == name)
                }
            }
    }

    /// Parses the value as a scalar. Returns `None` if it is blank, and fails if it has an unclosed quote or an invalid
    /// block.
    pub fn parse_text(&self) -> Result<Option<String>, Diagnostic> {
        let text = parse_scalar(self.raw_value).map_err(|reason| self.create_parse_diagnostic(&reason))?;
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    /// Parses the value like [`Self::parse_text`], and removes a trailing ` #` comment.
    pub fn parse_word(&self) -> Result<Option<String>, Diagnostic> {
        Ok(self.parse_text()?.map(|text| strip_comment(&text).to_owned()).filter(|word| !word.is_empty()))
    }

    /// Parses `true`, `yes`, `on`, `1` or their opposites, ignoring case. Returns `None` if the value is blank, and
    /// fails on any other word.
    pub fn parse_bool(&self) -> Result<Option<bool>, Diagnostic> {
        let Some(word) = self.parse_word()? else { return Ok(None) };
        match word.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(Some(true)),
            "false" | "no" | "off" | "0" => Ok(Some(false)),
            _ => Err(self.create_diagnostic(
                format!("`{word}` is neither true nor false"),
                format!("write `{}: true`", self.raw_key),
            )),
        }
    }

    /// Parses the value as a YAML sequence or a single scalar, omitting blank entries. Commas do not split a scalar.
    pub fn parse_list(&self) -> Result<Vec<String>, Diagnostic> {
        let value = self.raw_value.trim();
        let entries = match split_block_sequence(self.raw_value) {
            Some(entries) => entries.into_iter().map(parse_scalar).collect(),
            None if is_flow_sequence(value) => parse_flow_sequence(value),
            None => parse_scalar(self.raw_value).map(|text| vec![text]),
        };
        let mut entries = entries.map_err(|reason| self.create_parse_diagnostic(&reason))?;
        entries.retain(|entry| !entry.trim().is_empty());
        Ok(entries)
    }

    /// Parses a list of paths or globs: a YAML sequence, a comma-separated string, or one entry per line.
    pub fn parse_comma_list(&self) -> Result<Vec<String>, Diagnostic> {
        let value = strip_comment(self.raw_value.trim());
        let entries = match value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            // `[*.ts, *.tsx]` is invalid YAML, but unambiguous.
            Some(inner) if !inner.contains(['"', '\'']) => {
                inner.lines().map(|line| strip_comment(line).into()).collect()
            }
            // So is `[*.ts, "!gen/**"]`.
            Some(inner) if self.parse_list().is_err() && !inner.contains('\n') => vec![inner.into()],
            _ if split_block_sequence(self.raw_value).is_some() || is_flow_sequence(value) => {
                let mut paths = Vec::new();
                for entry in self.parse_list()? {
                    let entry = strip_comment(&entry);
                    // Quoting is the only way to write a path that contains a comma.
                    if !entry.contains('*') && value.contains(['"', '\'']) {
                        paths.push(entry.to_owned());
                    } else {
                        paths.extend(split_top_level_commas(entry).filter(|path| !path.is_empty()).map(String::from));
                    }
                }
                return Ok(paths);
            }
            _ if value.starts_with('[') && !value.contains(']') => {
                return Err(self.create_parse_diagnostic("its `[` is not closed"));
            }
            // One entry per line, without dashes.
            _ if value.contains('\n') && !value.starts_with(['"', '\'', '|', '>', '#']) => vec![value.into()],
            _ => self.parse_list()?,
        };
        let pieces = entries
            .iter()
            .flat_map(|entry| entry.lines())
            .filter(|line| !line.trim_start().starts_with("# "))
            .flat_map(|line| split_top_level_commas(strip_comment(line)));
        Ok(pieces.map(|piece| piece.trim_matches(['"', '\'']).to_owned()).filter(|piece| !piece.is_empty()).collect())
    }

    /// Returns the trimmed text after the colon, including continuation lines.
    pub(crate) fn get_raw_value(&self) -> &str {
        self.raw_value.trim()
    }

    /// Returns the source text of the scalar, or of each block sequence entry, that is unquoted and on one line.
    pub(crate) fn list_plain_scalars(&self) -> Vec<&str> {
        let mut entries = split_block_sequence(self.raw_value).unwrap_or_else(|| vec![self.raw_value]);
        for entry in &mut entries {
            *entry = entry.trim();
        }
        entries.retain(|entry| !entry.starts_with(['"', '\'']) && !entry.contains('\n') && !is_flow_sequence(entry));
        entries
    }

    /// Lists the lines of the value that have the form `key: value`, each as its normalized key, its 1-based line
    /// number, and whether it is a sequence entry. Lines of a block scalar count only in a title or a description.
    pub(crate) fn list_nested_keys(&self) -> Vec<(String, usize, bool)> {
        let is_prose = matches!(self.normalized_key.as_str(), "title" | "description");
        let mut keys = Vec::new();
        for (line, line_number) in self.raw_value.lines().zip(self.line_number..) {
            let line = line.trim();
            let content = line.trim_start_matches(['-', '{', ' ']);
            if !is_prose && starts_block_scalar(content) {
                break;
            }
            if (line_number > self.line_number || line.starts_with('{'))
                && let Some((name, _)) = content.split_once(':')
                && is_valid_key(name)
                && !name.contains([' ', '"', '\''])
            {
                keys.push((normalize_key(name), line_number, line.starts_with('-')));
            }
        }
        keys
    }

    /// Returns whether the value is a YAML flow sequence, such as `[a, b]`.
    pub fn is_flow_sequence(&self) -> bool {
        is_flow_sequence(strip_comment(self.raw_value.trim()))
    }

    /// Creates a diagnostic at this field's line.
    pub fn create_diagnostic(&self, message: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message, hint).with_line(self.line_number)
    }

    fn create_parse_diagnostic(&self, reason: &str) -> Diagnostic {
        self.create_diagnostic(
            format!("`{}` cannot be read: {reason}", self.raw_key),
            "put each value in single quotes",
        )
    }
}
