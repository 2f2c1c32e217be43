//! Parses commands, whose arguments follow the rules of PowerShell's argument mode, and strings and variables.

use super::ast::{Argument, Command, Expression, Redirect};
use super::{
    Outline, ParseResult, PowerShellParser, is_double_quote, is_identifier_char, is_line_ending, is_single_quote,
    is_word_boundary,
};
use crate::command::contains_word;
use crate::escapes::split_windows_arguments;

const VARIABLE_SCOPES: &str = "global script local private using variable";

/// Collects the adjacent parts of a string or an argument.
#[derive(Default)]
struct PartList(Vec<Expression>);

impl PartList {
    fn push_char(&mut self, c: char) {
        match self.0.last_mut() {
            Some(Expression::Literal(text)) => text.push(c),
            _ => self.0.push(Expression::Literal(c.into())),
        }
    }

    fn into_expression(mut self) -> Expression {
        match self.0[..] {
            [Expression::Literal(_)] => self.0.remove(0),
            _ => Expression::Interpolation(self.0),
        }
    }
}

impl PowerShellParser<'_> {
    /// Parses a command, with or without the operator `&` or `.`, up to the end of its pipeline element.
    pub(super) fn parse_command(&mut self) -> ParseResult<Command> {
        let is_dot_operator = self.remaining_input.strip_prefix('.').is_some_and(|rest| {
            rest.starts_with(|c: char| c.is_whitespace() || matches!(c, '{' | '(' | '$' | '"' | '\''))
        });
        if self.consume_prefix("&") || is_dot_operator && self.consume_prefix(".") {
            self.skip_whitespace();
        }
        let name = self.parse_word()?;
        if let Expression::Literal(name) = &name {
            self.called_names.push(name.to_lowercase());
        }
        let mut command = Command { name: Some(name), ..Command::default() };
        self.parse_arguments(&mut command)?;
        Ok(command)
    }

    /// Adds the arguments and redirections up to the end of the pipeline element to `command`.
    pub(super) fn parse_arguments(&mut self, command: &mut Command) -> ParseResult<()> {
        loop {
            self.skip_whitespace();
            if self.is_at_command_end() {
                return Ok(());
            }
            if self.is_at_redirect() {
                command.redirects.extend(self.parse_redirect()?);
            } else if self.consume_prefix("--% ") {
                let text = self.consume_while(|c| !is_line_ending(c) && c != '|');
                let words = split_windows_arguments(text);
                command.arguments.extend(words.into_iter().map(|word| Argument::Value(Expression::Literal(word))));
            } else {
                // PowerShell reserves `<` and has no input redirection.
                self.has_syntax_error |= self.peek_char() == Some('<');
                command.arguments.push(self.parse_argument()?);
            }
        }
    }

    fn is_at_command_end(&self) -> bool {
        self.peek_char().is_none_or(|c| is_line_ending(c) || matches!(c, ';' | '|' | '&' | ')' | '}'))
    }

    /// Returns whether the input starts with `>`, after an optional stream number or `*`.
    pub(super) fn is_at_redirect(&self) -> bool {
        matches!(self.remaining_input.as_bytes(), [b'>', ..] | [b'1'..=b'6' | b'*', b'>', ..])
    }

    /// Returns `None` for a redirection that merges two streams.
    fn parse_redirect(&mut self) -> ParseResult<Option<Redirect>> {
        let is_stdout = matches!(self.consume_through(">"), "" | "1" | "*");
        if self.consume_prefix("&1") || self.consume_prefix("&2") {
            return Ok(None);
        }
        let appends = self.consume_prefix(">");
        self.skip_whitespace();
        Ok(Some(Redirect { file: self.parse_word()?, appends, is_stdout }))
    }

    fn parse_argument(&mut self) -> ParseResult<Argument> {
        let start = self.remaining_input;
        if let Some(sigil @ ('-' | '–' | '—' | '@')) = self.next_char() {
            let name = self.consume_while(is_identifier_char);
            let is_complete = self.peek_char().is_none_or(is_word_boundary) || self.remaining_input.starts_with("`\n");
            match sigil {
                _ if !name.starts_with(char::is_alphabetic) => {}
                '@' if is_complete => return Ok(Argument::Splat(name.to_lowercase())),
                '@' => {}
                _ if is_complete => return Ok(Argument::Parameter(name.into(), None)),
                _ if self.consume_prefix(":") => {
                    self.skip_whitespace();
                    return Ok(Argument::Parameter(name.into(), Some(Expression::Sequence(self.parse_word_list()?))));
                }
                _ => {}
            }
        }
        self.remaining_input = start;
        let mut words = self.parse_word_list()?;
        Ok(if words.len() == 1 { Argument::Value(words.remove(0)) } else { Argument::CommaList(words) })
    }

    /// Parses one or more comma-separated words.
    fn parse_word_list(&mut self) -> ParseResult<Vec<Expression>> {
        let mut words = vec![self.parse_word()?];
        loop {
            self.skip_whitespace();
            if !self.consume_prefix(",") {
                return Ok(words);
            }
            while self.skip_whitespace() || !self.consume_while(is_line_ending).is_empty() {}
            words.push(self.parse_word()?);
        }
    }

    /// Parses one value in argument mode: a group, or adjacent text, strings and variables.
    fn parse_word(&mut self) -> ParseResult<Expression> {
        let is_option = self.peek_char() == Some('-');
        let mut parts = PartList::default();
        let is_group = ["(", "@(", "{", "@{"].iter().any(|opener| self.remaining_input.starts_with(opener));
        if let Some(value) = self.parse_leading_value(is_group)? {
            if is_group || self.peek_char().is_none_or(|c| is_word_boundary(c) || matches!(c, ',' | '>')) {
                return Ok(value);
            }
            parts.0.push(value);
        }
        while let Some(c) = self.peek_char()
            && !is_word_boundary(c)
            && (c != ',' || is_option)
            && !self.remaining_input.starts_with("`\n")
            && !self.remaining_input.starts_with("`\r\n")
        {
            if is_single_quote(c) || is_double_quote(c) {
                parts.0.extend(self.parse_string_or_variable()?);
            } else if self.consume_prefix("@{") {
                // A git revision such as `stash@{0}`.
                parts.0.push(Expression::Literal(format!("@{{{}}}", self.consume_through("}"))));
            } else {
                self.parse_expandable_part(&mut parts)?;
            }
        }
        Ok(parts.into_expression())
    }

    /// Parses the group, string or variable at the start of a word, with its member accesses.
    fn parse_leading_value(&mut self, is_group: bool) -> ParseResult<Option<Expression>> {
        let mut outline = Outline::default();
        if is_group || self.remaining_input.starts_with("$(") {
            self.scan_group(&mut outline)?;
        } else {
            let Some(token) = self.parse_string_or_variable()? else { return Ok(None) };
            outline.push_token(token);
        }
        self.scan_postfix_operators(&mut outline)?;
        Ok(Some(self.parse_outline(outline)?.body))
    }

    /// Parses a string of any kind or a variable. Returns `None` if neither starts here.
    pub(super) fn parse_string_or_variable(&mut self) -> ParseResult<Option<Expression>> {
        let Some(first) = self.peek_char() else { return Ok(None) };
        if self.consume_here_string_header("@'") {
            let text = if self.consume_prefix("'@") { "" } else { self.consume_through("\n'@") };
            return Ok(Some(Expression::Literal(text.strip_suffix('\r').unwrap_or(text).into())));
        }
        let mut parts = PartList::default();
        if self.consume_here_string_header("@\"") {
            let mut is_closed = self.consume_prefix("\"@");
            while !is_closed && !self.remaining_input.is_empty() {
                self.parse_expandable_part(&mut parts)?;
                is_closed = self.consume_prefix("\n\"@") || self.consume_prefix("\r\n\"@");
            }
            self.has_syntax_error |= !is_closed;
            return Ok(Some(parts.into_expression()));
        }
        let is_quote = if is_single_quote(first) { is_single_quote } else { is_double_quote };
        if !is_quote(first) {
            return Ok(self.parse_variable());
        }
        self.next_char();
        while let Some(c) = self.peek_char() {
            if !is_quote(c) && is_double_quote(first) {
                self.parse_expandable_part(&mut parts)?;
                continue;
            }
            self.next_char();
            if is_quote(c) {
                // Two quotes represent one.
                if !self.peek_char().is_some_and(is_quote) {
                    return Ok(Some(parts.into_expression()));
                }
                self.next_char();
            }
            parts.push_char(c);
        }
        self.has_syntax_error = true;
        Ok(Some(parts.into_expression()))
    }

    fn consume_here_string_header(&mut self, opener: &str) -> bool {
        let after_opener = self.remaining_input.strip_prefix(opener);
        let Some(body) = after_opener.and_then(|rest| rest.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n'))
        else {
            return false;
        };
        self.remaining_input = body;
        true
    }

    /// Adds one subexpression, variable, escape sequence or character to `parts`.
    fn parse_expandable_part(&mut self, parts: &mut PartList) -> ParseResult<()> {
        if self.remaining_input.starts_with("$(") {
            let mut outline = Outline::default();
            self.scan_group(&mut outline)?;
            parts.0.push(self.parse_outline(outline)?.body);
        } else if let Some(variable) = self.parse_variable() {
            parts.0.push(variable);
        } else {
            let is_escaped = self.consume_prefix("`");
            match self.next_char() {
                Some('n') if is_escaped => parts.push_char('\n'),
                Some('r') if is_escaped => parts.push_char('\r'),
                Some('t') if is_escaped => parts.push_char('\t'),
                Some('0') if is_escaped => parts.push_char('\0'),
                Some(c) => parts.push_char(c),
                None => {}
            }
        }
        Ok(())
    }

    fn parse_variable(&mut self) -> Option<Expression> {
        let rest = self.remaining_input.strip_prefix('$')?;
        let first = rest.chars().next().filter(|c| is_identifier_char(*c) || matches!(c, '{' | '?' | '^'))?;
        self.remaining_input = rest;
        let name = if self.consume_prefix("{") {
            self.consume_through("}")
        } else if is_identifier_char(first) {
            self.consume_while(is_identifier_char);
            if self.remaining_input.strip_prefix(':').is_some_and(|name| name.starts_with(is_identifier_char)) {
                self.next_char();
                self.consume_while(is_identifier_char);
            }
            &rest[..rest.len() - self.remaining_input.len()]
        } else {
            self.consume_bytes(1)
        };
        let name = name.to_lowercase();
        Some(Expression::Variable(match name.split_once(':') {
            Some((scope, unscoped)) if contains_word(scope, VARIABLE_SCOPES) => unscoped.into(),
            _ if name == "psitem" => "_".into(),
            _ => name,
        }))
    }
}
