//! Builds an [`Outline`]: finds where each command starts, and copies the code between commands.

use super::ast::{Command, Expression};
use super::{Outline, ParseResult, PowerShellParser, is_identifier_char, is_line_ending, is_word_boundary};
use crate::command::contains_word;
use crate::limits::{DEPTH_LIMIT_MESSAGE, MAX_DEPTH};
use crate::placeholder::UNKNOWN_PLACEHOLDER;

const KEYWORDS: &str = "if elseif else foreach for while do until switch try catch finally trap function filter param \
                        class enum break continue return throw exit";
/// Words that are keywords only before a block.
const BLOCK_NAMES: &str = "begin process end dynamicparam";
/// Keywords that a pipeline can follow.
const PIPELINE_KEYWORDS: &str = "in return throw exit";
const NUMBER_SUFFIXES: &str = "kb mb gb tb pb l d";

/// What a pair of brackets contains.
#[derive(Clone, Copy, PartialEq)]
enum GroupKind {
    Statements,
    /// A word is a key, and a command can only follow `=`.
    HashEntries,
    /// The body of a `switch`, `class` or `enum`, in which a word is a label or a member name.
    Labels,
    /// A type name, an attribute or an index.
    SquareBrackets,
}

impl PowerShellParser<'_> {
    /// Appends all remaining input to `outline`.
    pub(super) fn scan_script(&mut self, outline: &mut Outline) -> ParseResult<()> {
        self.scan_content(outline, GroupKind::Statements)?;
        // The content ends early only at an unmatched closing bracket.
        while self.next_char().is_some() {
            self.has_syntax_error = true;
            outline.code.push('\n');
            self.scan_content(outline, GroupKind::Statements)?;
        }
        Ok(())
    }

    /// Appends the member accesses, method calls and indexes that directly follow a value.
    pub(super) fn scan_postfix_operators(&mut self, outline: &mut Outline) -> ParseResult<()> {
        loop {
            if self.remaining_input.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
                outline.code += self.consume_bytes(1);
                push_ascii(outline, &self.consume_while(is_identifier_char).to_lowercase());
                if self.peek_char() == Some('(') {
                    self.scan_group(outline)?;
                }
            } else if self.peek_char() == Some('[') {
                self.scan_group(outline)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Appends the group that starts with `(`, `$(`, `@(`, `{`, `@{` or `[`. Returns false if none starts here.
    pub(super) fn scan_group(&mut self, outline: &mut Outline) -> ParseResult<bool> {
        self.scan_group_as(outline, GroupKind::Statements)
    }

    fn scan_group_as(&mut self, outline: &mut Outline, default_kind: GroupKind) -> ParseResult<bool> {
        let Some(opener) = ["(", "$(", "@(", "{", "@{", "["].into_iter().find(|opener| self.consume_prefix(opener))
        else {
            return Ok(false);
        };
        let (kind, closer) = match opener {
            "@{" => (GroupKind::HashEntries, '}'),
            "{" => (default_kind, '}'),
            "[" => (GroupKind::SquareBrackets, ']'),
            _ => (default_kind, ')'),
        };
        if self.depth >= MAX_DEPTH {
            return Err(DEPTH_LIMIT_MESSAGE);
        }
        outline.code += opener;
        self.depth += 1;
        self.scan_content(outline, kind)?;
        self.depth -= 1;
        // The grammar rejects an empty script block.
        if kind == GroupKind::Statements && outline.code.trim_end().ends_with('{') {
            outline.code.push(';');
        }
        self.has_syntax_error |= self.next_char() != Some(closer);
        outline.code.push(closer);
        Ok(true)
    }

    /// Appends code up to the next unmatched closing bracket.
    fn scan_content(&mut self, outline: &mut Outline, kind: GroupKind) -> ParseResult<()> {
        let has_statements = kind == GroupKind::Statements;
        let (mut allows_command, mut follows_pipe, mut expects_labels) = (has_statements, false, false);
        loop {
            if self.skip_whitespace() {
                outline.code.push(' ');
            }
            let Some(c) = self.peek_char().filter(|c| !matches!(c, ')' | '}' | ']')) else { return Ok(()) };
            if is_line_ending(c) {
                self.next_char();
                outline.code.push('\n');
                allows_command = has_statements || allows_command;
                continue;
            }
            let is_command = allows_command && self.is_at_command(follows_pipe);
            (allows_command, follows_pipe) = (false, false);
            let group_kind = match c {
                '{' if std::mem::take(&mut expects_labels) => GroupKind::Labels,
                '(' if kind == GroupKind::SquareBrackets => kind,
                _ => GroupKind::Statements,
            };
            let is_parameter_list = c == '(' && outline.code.trim_end().ends_with("param");
            if is_command {
                let command = self.parse_command()?;
                outline.push_token(Expression::Command(command.into()));
            } else if self.scan_group_as(outline, group_kind)? {
                allows_command = c == '{' && has_statements && self.peek_char().is_some_and(char::is_whitespace);
                // The grammar requires a line ending after `param(…)` and after a clause of `switch`.
                if is_parameter_list || c == '{' && kind == GroupKind::Labels {
                    outline.code.push('\n');
                    allows_command = has_statements;
                }
            } else if let Some(token) = self.parse_string_or_variable()? {
                outline.push_token(token);
            } else if self.is_at_redirect() {
                let mut command = Command::default();
                self.parse_arguments(&mut command)?;
                outline.code.push('|');
                outline.push_token(Expression::Command(command.into()));
            } else if is_identifier_char(c) {
                let is_keyword = !outline.code.ends_with(['-', '.', ':']);
                let word = self.consume_while(is_identifier_char).to_lowercase();
                expects_labels |= is_keyword && contains_word(&word, "switch class enum");
                allows_command = is_keyword && has_statements && contains_word(&word, PIPELINE_KEYWORDS);
                push_ascii(outline, &word);
            } else if let Some(operator) = ["&&", "||", "|"].into_iter().find(|operator| self.consume_prefix(operator))
            {
                // A line that starts with `|` continues the pipeline.
                outline.code.truncate(outline.code.trim_end().len());
                outline.code += operator;
                (allows_command, follows_pipe) = (true, operator == "|");
            } else if self.consume_prefix(";") || self.consume_prefix("&") {
                // A background job has no exit status yet.
                if c == '&' {
                    outline.code.push(';');
                    outline.push_token(Expression::create_no_op());
                }
                outline.code.push(';');
                allows_command = has_statements;
            } else if ["?? ", "? ", ": "].into_iter().any(|operator| self.consume_prefix(operator)) {
                // The grammar lacks the conditional operators. Their result is unknown, like that of `-xor`.
                outline.code += " -xor ";
            } else {
                allows_command = c == '=' && kind != GroupKind::SquareBrackets;
                push_ascii(outline, self.consume_bytes(c.len_utf8()));
            }
        }
    }

    /// Returns whether the input, at the start of a pipeline element, is a command and not a keyword or an expression.
    fn is_at_command(&self, follows_pipe: bool) -> bool {
        let input = self.remaining_input;
        let (word, rest) = input.split_at(input.find(is_word_boundary).unwrap_or(input.len()));
        match word.chars().next() {
            None => input.starts_with('&') && !input.starts_with("&&"),
            Some('0'..='9') => {
                let suffix = word.trim_start_matches(|c: char| c.is_ascii_digit()).to_lowercase();
                suffix.starts_with(|c: char| c.is_alphabetic() && c != 'x') && !contains_word(&suffix, NUMBER_SUFFIXES)
            }
            Some('.') => !word[1..].starts_with(|c: char| c.is_ascii_digit()),
            Some(c) if c.is_alphabetic() => {
                let word = word.split('[').next().unwrap_or(word).to_lowercase();
                let is_block_name = contains_word(&word, BLOCK_NAMES) && rest.trim_start().starts_with('{');
                follows_pipe || !contains_word(&word, KEYWORDS) && !is_block_name
            }
            Some(c) => matches!(c, '\\' | '/' | '~' | '_' | '%' | '?' | '`' | UNKNOWN_PLACEHOLDER),
        }
    }
}

/// Appends `text` to `outline`, with `_` for each character that the grammar's identifiers do not allow.
fn push_ascii(outline: &mut Outline, text: &str) {
    outline.code.extend(text.chars().map(|c| if c.is_ascii_graphic() { c } else { '_' }));
}
