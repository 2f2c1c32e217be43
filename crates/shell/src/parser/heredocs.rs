//! Extracts here-documents from a command before it is parsed.
//!
//! tree-sitter-bash misparses many common ones (a `;` or a second here-document on the line, an indented body), and
//! then treats the body as commands. Each is replaced by an input redirect from [`HEREDOC_MARKER`] and its index.

use std::ops::Range;

/// The prefix of a redirect target that refers to an extracted here-document. U+FDD1 is a noncharacter.
pub(super) const HEREDOC_MARKER: &str = "\u{FDD1}";

/// An extracted here-document.
pub(super) struct Heredoc {
    pub body: String,
    /// Whether `$` and backticks are expanded, which is the case if the delimiter is unquoted.
    pub is_expanded: bool,
}

/// The `<<DELIMITER` of a here-document whose body has not been read yet.
struct HeredocHeader {
    delimiter: String,
    strips_tabs: bool,
    is_expanded: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum NestingContext {
    Parentheses,
    Backticks,
    Arithmetic,
    /// `$[…]`, the older form of `$((…))`, or a subscript within it.
    BracketArithmetic,
    DoubleQuotes,
}

/// Removes the here-documents, comments and line continuations from `command`.
///
/// Returns the remaining code, the here-documents, and the byte ranges of the single-quoted strings in that code.
pub(super) fn extract_heredocs(command: &str) -> (String, Vec<Heredoc>, Vec<Range<usize>>) {
    let (mut code, mut heredocs, mut quoted_ranges) = (String::new(), Vec::new(), Vec::new());
    let (mut context_stack, mut pending_headers) = (Vec::new(), Vec::<HeredocHeader>::new());
    let mut rest = command;
    while let Some(next) = rest.chars().next() {
        let context = context_stack.last().copied();
        let is_arithmetic = matches!(context, Some(NestingContext::Arithmetic | NestingContext::BracketArithmetic));
        let mut length = next.len_utf8();
        match next {
            '\\' => match rest[1..].strip_prefix('\n').or(rest[1..].strip_prefix("\r\n")) {
                Some(next_line) => {
                    rest = next_line;
                    continue;
                }
                None => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            },
            '"' if context == Some(NestingContext::DoubleQuotes) => _ = context_stack.pop(),
            '"' => context_stack.push(NestingContext::DoubleQuotes),
            '`' if context == Some(NestingContext::Backticks) => _ = context_stack.pop(),
            '`' => context_stack.push(NestingContext::Backticks),
            '(' if context == Some(NestingContext::DoubleQuotes) && !code.ends_with('$') => {}
            '(' if code.ends_with("\\$") && context == Some(NestingContext::DoubleQuotes) => {}
            '(' if code.ends_with('(') || is_arithmetic => context_stack.push(NestingContext::Arithmetic),
            '(' => context_stack.push(NestingContext::Parentheses),
            _ if context == Some(NestingContext::DoubleQuotes) => {}
            '[' if code.ends_with('$') || context == Some(NestingContext::BracketArithmetic) => {
                context_stack.push(NestingContext::BracketArithmetic)
            }
            ']' if context == Some(NestingContext::BracketArithmetic) => _ = context_stack.pop(),
            ')' => _ = context_stack.pop(),
            '\'' => {
                length = get_single_quoted_length(rest, code.ends_with('$'));
                quoted_ranges.push(code.len()..code.len() + length);
            }
            '#' if code.is_empty() || code.ends_with([' ', '\t', '\n', ';', '&', '|', '(']) => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
                continue;
            }
            '<' if rest.starts_with("<<<") => length = 3,
            '<' if rest.starts_with("<<") && !is_arithmetic => {
                rest = &rest[2..];
                code += &format!("<{HEREDOC_MARKER}{} ", heredocs.len() + pending_headers.len());
                pending_headers.push(HeredocHeader::parse_header(&mut rest));
                continue;
            }
            '\n' => {
                rest = &rest[1..];
                heredocs.extend(pending_headers.drain(..).map(|header| header.parse_body(&mut rest)));
                // Without the space, the grammar joins a backslash at the start of a line to the previous word.
                code += "\n ";
                continue;
            }
            _ => {}
        }
        code += &rest[..length];
        rest = &rest[length..];
    }
    (code, heredocs, quoted_ranges)
}

/// Returns the length in bytes of the single-quoted string at the start of `text`. `has_escapes` is set for `$'…'`.
fn get_single_quoted_length(text: &str, has_escapes: bool) -> usize {
    let mut is_escaped = false;
    let end = text[1..].find(|c| {
        let is_end = c == '\'' && !is_escaped;
        is_escaped = has_escapes && c == '\\' && !is_escaped;
        is_end
    });
    end.map_or(text.len(), |end| end + 2)
}

impl HeredocHeader {
    /// Parses the text after `<<`, and advances `rest` past the delimiter.
    fn parse_header(rest: &mut &str) -> Self {
        let strips_tabs = rest.starts_with('-');
        let text = rest[usize::from(strips_tabs)..].trim_start_matches([' ', '\t']);
        let mut quote = None;
        let end = text.find(|c: char| {
            match quote {
                None if c == '\'' || c == '"' => quote = Some(c),
                Some(opening_quote) if c == opening_quote => quote = None,
                _ => {}
            }
            quote.is_none() && (c.is_whitespace() || ";&|<>()".contains(c))
        });
        let (word, after) = text.split_at(end.unwrap_or(text.len()));
        *rest = after;
        let delimiter = word.replace(['\'', '"', '\\'], "");
        Self { is_expanded: delimiter == word, delimiter, strips_tabs }
    }

    /// Parses the body, and advances `rest` past the closing delimiter.
    fn parse_body(self, rest: &mut &str) -> Heredoc {
        let mut body = String::new();
        for raw_line in rest.split_inclusive('\n') {
            let line = if self.strips_tabs { raw_line.trim_start_matches('\t') } else { raw_line };
            match line.strip_prefix(&self.delimiter) {
                // Bash accepts the closing parenthesis of `$(cat <<EOF` on the delimiter's line.
                Some(after) if matches!(after.trim_end_matches(['\r', '\n']), "" | ")" | ")\"") => {
                    *rest = &rest[raw_line.len() - after.len()..];
                    break;
                }
                _ => body += line,
            }
            *rest = &rest[raw_line.len()..];
        }
        Heredoc { body, is_expanded: self.is_expanded }
    }
}

/// Converts the `body` of an expanded here-document to the equivalent double-quoted string.
pub(super) fn to_double_quoted(body: &str) -> String {
    let mut quoted = String::from('"');
    let (mut depth, mut is_in_backticks) = (0usize, false);
    let mut chars = body.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' if depth == 0 && chars.peek() == Some(&'"') => quoted.push('\\'),
            '\\' => {
                quoted.push(c);
                quoted.extend(chars.next());
                continue;
            }
            '`' => is_in_backticks = !is_in_backticks,
            '(' if depth > 0 || quoted.ends_with('$') && !quoted.ends_with("\\$") => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '"' if depth == 0 && !is_in_backticks => quoted.push('\\'),
            _ => {}
        }
        quoted.push(c);
    }
    quoted + "\""
}
