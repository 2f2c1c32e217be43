//! Parses PowerShell with tree-sitter-powershell.
//!
//! PowerShell tokenizes a command's arguments by other rules than an expression, and the grammar's lexer does not: it
//! reports errors for `./build.ps1`, `rm $dir\a.ts`, `git commit -m"a b"` and `"#1 $x #2"`. Parsing therefore has two
//! passes. `scanner` and `arguments` replace each command, string and variable with a numbered token, which yields an
//! [`Outline`]. `tree` parses the statements and expressions of that outline with the grammar.

mod arguments;
pub(crate) mod ast;
mod scanner;
mod tree;

use pathrule_shared::Deadline;

use self::ast::{Expression, ParsedScript};
use super::{ParseResult, describe_parse_limit};

/// Parses `source`, which is nested `depth` levels deep in another command. Fails only if it exceeds a limit.
pub(crate) fn parse_script(source: &str, depth: usize, deadline: Deadline) -> ParseResult<ParsedScript> {
    let mut parser = PowerShellParser {
        remaining_input: source,
        depth,
        called_names: Vec::new(),
        has_syntax_error: false,
        deadline,
        outline_count: 0,
    };
    let mut outline = Outline::default();
    parser.scan_script(&mut outline)?;
    let root = parser.parse_outline(outline)?;
    Ok(ParsedScript { root, called_names: parser.called_names, has_syntax_error: parser.has_syntax_error })
}

/// The state of both passes.
struct PowerShellParser<'a> {
    remaining_input: &'a str,
    /// The current nesting depth.
    depth: usize,
    called_names: Vec<String>,
    has_syntax_error: bool,
    deadline: Deadline,
    /// The number of outlines parsed so far. Each expression within an argument or a string has its own.
    outline_count: usize,
}

/// ASCII source code in which `cN`, `'N'` and `$N` represent the command, string or variable at index N of `tokens`.
#[derive(Default)]
struct Outline {
    code: String,
    /// An element becomes `None` when it is moved to the syntax tree.
    tokens: Vec<Option<Expression>>,
}

impl Outline {
    fn push_token(&mut self, token: Expression) {
        let index = self.tokens.len();
        self.code += &match token {
            Expression::Command(_) => format!("c{index}"),
            Expression::Variable(_) => format!("${index}"),
            _ => format!("'{index}'"),
        };
        self.tokens.push(Some(token));
    }

    /// Removes and returns the token that `text` represents.
    fn take_token(&mut self, text: &str) -> Option<Expression> {
        let index: usize = text.strip_prefix(['c', '$', '\''])?.trim_end_matches('\'').parse().ok()?;
        self.tokens.get_mut(index)?.take()
    }
}

impl<'a> PowerShellParser<'a> {
    fn peek_char(&self) -> Option<char> {
        self.remaining_input.chars().next()
    }

    fn next_char(&mut self) -> Option<char> {
        let c = self.peek_char()?;
        self.consume_bytes(c.len_utf8());
        Some(c)
    }

    fn consume_bytes(&mut self, byte_count: usize) -> &'a str {
        let consumed;
        (consumed, self.remaining_input) = self.remaining_input.split_at(byte_count);
        consumed
    }

    fn consume_prefix(&mut self, prefix: &str) -> bool {
        let has_prefix = self.remaining_input.starts_with(prefix);
        if has_prefix {
            self.consume_bytes(prefix.len());
        }
        has_prefix
    }

    fn consume_while(&mut self, predicate: impl Fn(char) -> bool) -> &'a str {
        self.consume_bytes(self.remaining_input.find(|c| !predicate(c)).unwrap_or(self.remaining_input.len()))
    }

    /// Consumes `delimiter` and returns the text before it. Consumes all input if `delimiter` is missing.
    fn consume_through(&mut self, delimiter: &str) -> &'a str {
        let text = self.consume_bytes(self.remaining_input.find(delimiter).unwrap_or(self.remaining_input.len()));
        self.has_syntax_error |= !self.consume_prefix(delimiter);
        text
    }

    /// Skips spaces, comments and line continuations, but not the end of a line. Returns whether there were any.
    fn skip_whitespace(&mut self) -> bool {
        let initial_length = self.remaining_input.len();
        loop {
            self.consume_while(|c| c.is_whitespace() && !is_line_ending(c) || c == '\u{FEFF}');
            if self.consume_prefix("<#") {
                self.consume_through("#>");
            } else if self.consume_prefix("#") {
                self.consume_while(|c| !is_line_ending(c));
            } else if !self.consume_prefix("`\n") && !self.consume_prefix("`\r\n") {
                return self.remaining_input.len() < initial_length;
            }
        }
    }
}

fn is_line_ending(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

fn is_identifier_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// PowerShell accepts typographic quotes as string delimiters.
fn is_single_quote(c: char) -> bool {
    matches!(c, '\'' | '‘' | '’')
}

fn is_double_quote(c: char) -> bool {
    matches!(c, '"' | '“' | '”')
}

/// Returns whether `c` ends an unquoted argument.
fn is_word_boundary(c: char) -> bool {
    c.is_whitespace() || matches!(c, ';' | '|' | '&' | '(' | ')' | '{' | '}')
}
