//! Evaluates common `sed` and `perl -p` scripts: the commands `s`, `d`, `p`, `a`, `i` and `c`, with addresses and
//! blocks.

use pathrule_shared::Deadline;
use pathrule_shared::limits::MAX_PREDICTED_TEXT_BYTES;
use regex::{Regex, RegexBuilder};

use crate::escapes;

const MAX_INSTRUCTIONS: usize = 100;

/// Reading the clock costs about as much as editing one line.
const LINES_PER_DEADLINE_CHECK: usize = 32;

/// A `sed` or `perl -p` script with the options that affect its output.
#[derive(Debug)]
pub struct StreamEdit {
    pub(crate) script: String,
    pub(crate) dialect: RegexDialect,
    /// Whether records are printed only by explicit commands, as with `sed -n`.
    pub(crate) is_quiet: bool,
    /// Whether the whole input is one record, instead of one record per line.
    pub(crate) is_whole_file: bool,
}

/// The regex syntax of a script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RegexDialect {
    /// POSIX basic regular expressions.
    Basic,
    /// POSIX extended regular expressions.
    Extended,
    Perl,
}

enum SedAddress {
    Line(usize),
    LastLine,
    Pattern(Regex),
}

enum SedCommand {
    /// A `max_replacements` of 0 replaces every match.
    Substitute {
        regex: Regex,
        replacement: String,
        max_replacements: usize,
    },
    Delete,
    Print,
    Append(String),
    Insert(String),
    Change(String),
    /// Contains the index of the first instruction after the block.
    Block(usize),
}

struct SedInstruction {
    start_address: Option<SedAddress>,
    end_address: Option<SedAddress>,
    is_negated: bool,
    is_in_range: bool,
    command: SedCommand,
}

impl StreamEdit {
    /// Returns the script's output for the input `text`.
    ///
    /// Returns `None` if the script uses an unsupported feature, `deadline` expires, or the output exceeds
    /// [`MAX_PREDICTED_TEXT_BYTES`].
    pub(crate) fn apply_script(&self, text: &str, deadline: Deadline) -> Option<String> {
        let mut instructions =
            SedScriptParser { remaining_input: &self.script, dialect: self.dialect }.parse_instructions()?;
        let records: Vec<_> = if self.is_whole_file { vec![text] } else { text.lines().collect() };
        let mut output = String::new();
        for (index, record) in records.iter().enumerate() {
            if index % LINES_PER_DEADLINE_CHECK == 0 && deadline.has_expired() {
                return None;
            }
            let (mut line, mut appended) = (Some(record.to_string()), String::new());
            let mut next_index = 0;
            while let Some((instruction, current)) = instructions.get_mut(next_index).zip(line.as_mut()) {
                next_index += 1;
                if !instruction.selects_line(current, index + 1, records.len()) {
                    if let SedCommand::Block(end) = instruction.command {
                        next_index = end;
                    }
                    continue;
                }
                match &instruction.command {
                    SedCommand::Block(_) => {}
                    SedCommand::Substitute { regex, replacement, max_replacements } => {
                        let max_growth = replacement.len() + replacement.matches('$').count() * current.len();
                        if regex.find_iter(current).count().saturating_mul(max_growth) > 2 * MAX_PREDICTED_TEXT_BYTES {
                            return None;
                        }
                        *current = regex.replacen(current, *max_replacements, replacement).into_owned();
                    }
                    SedCommand::Delete => line = None,
                    SedCommand::Print => output.extend([current, "\n"]),
                    SedCommand::Append(text) => appended.extend([text, "\n"]),
                    SedCommand::Insert(text) => output.extend([text, "\n"]),
                    SedCommand::Change(text) => {
                        if !instruction.is_in_range {
                            output.extend([text, "\n"]);
                        }
                        line = None;
                    }
                }
            }
            if !self.is_quiet
                && let Some(line) = &line
            {
                output.extend([line, "\n"]);
            }
            output += &appended;
            if output.len() > MAX_PREDICTED_TEXT_BYTES {
                return None;
            }
        }
        // The simulation normalizes line endings, which the real program preserves unless its script matches them.
        let may_change_line_endings = text.contains('\r')
            && ["\r", r"\r", r"\s", r"\x", r"\R", "[:", ".$"].iter().any(|token| self.script.contains(token));
        let is_unchanged = if self.is_whole_file {
            output.strip_suffix('\n') == Some(text)
        } else {
            !may_change_line_endings && output.lines().eq(text.lines())
        };
        Some(if is_unchanged { text.into() } else { output })
    }
}

impl SedInstruction {
    /// Returns whether the instruction applies to `line`, and updates the state of its address range.
    ///
    /// `line_number` starts at 1.
    fn selects_line(&mut self, line: &str, line_number: usize, line_count: usize) -> bool {
        let matches_address = |address: &SedAddress| match address {
            SedAddress::Line(expected) => line_number == (*expected).max(1),
            SedAddress::LastLine => line_number == line_count,
            SedAddress::Pattern(regex) => regex.is_match(line),
        };
        let is_selected = self.is_in_range || self.start_address.as_ref().is_none_or(matches_address);
        let may_end_here = self.is_in_range || matches!(self.start_address, Some(SedAddress::Line(0)));
        self.is_in_range = is_selected
            && self.end_address.as_ref().is_some_and(|end_address| match end_address {
                SedAddress::Line(end) => line_number < *end,
                _ => !(may_end_here && matches_address(end_address)),
            });
        is_selected != self.is_negated
    }
}

struct SedScriptParser<'a> {
    remaining_input: &'a str,
    dialect: RegexDialect,
}

impl<'a> SedScriptParser<'a> {
    fn parse_instructions(mut self) -> Option<Vec<SedInstruction>> {
        let (mut instructions, mut open_blocks) = (Vec::<SedInstruction>::new(), Vec::<usize>::new());
        while instructions.len() < MAX_INSTRUCTIONS {
            self.consume_while(|c| c.is_whitespace() || c == ';');
            if self.remaining_input.is_empty() {
                return open_blocks.is_empty().then_some(instructions);
            }
            if self.consume_char('}') {
                let end = instructions.len();
                instructions[open_blocks.pop()?].command = SedCommand::Block(end);
                continue;
            }
            let start_address = self.parse_address()?;
            let end_address = if self.consume_char(',') { Some(self.parse_address()??) } else { None };
            let is_negated = self.consume_while(|c| c == ' ' || c == '!').contains('!');
            let command = match self.next_char()? {
                's' => self.parse_substitution()?,
                _ if self.dialect == RegexDialect::Perl => return None,
                '{' => {
                    open_blocks.push(instructions.len());
                    SedCommand::Block(0)
                }
                'd' => SedCommand::Delete,
                'p' => SedCommand::Print,
                'a' => SedCommand::Append(self.parse_text_argument()),
                'i' => SedCommand::Insert(self.parse_text_argument()),
                'c' => SedCommand::Change(self.parse_text_argument()),
                _ => return None,
            };
            instructions.push(SedInstruction { start_address, end_address, is_negated, is_in_range: false, command });
        }
        None
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.remaining_input.chars().next()?;
        self.consume_char(next).then_some(next)
    }

    fn consume_char(&mut self, expected: char) -> bool {
        let Some(rest) = self.remaining_input.strip_prefix(expected) else { return false };
        self.remaining_input = rest;
        true
    }

    fn consume_while(&mut self, mut predicate: impl FnMut(char) -> bool) -> &'a str {
        let length = self.remaining_input.find(|c| !predicate(c)).unwrap_or(self.remaining_input.len());
        let (consumed, rest) = self.remaining_input.split_at(length);
        self.remaining_input = rest;
        consumed
    }

    /// Consumes the input through the next unescaped `end`, and returns the text before it.
    fn consume_until(&mut self, end: char) -> &'a str {
        let mut is_escaped = false;
        let consumed = self.consume_while(|c| {
            let is_end = !is_escaped && c == end;
            is_escaped = !is_escaped && c == '\\';
            !is_end
        });
        self.consume_char(end);
        consumed
    }

    fn parse_text_argument(&mut self) -> String {
        self.consume_while(|c| c == ' ');
        if self.consume_char('\\') {
            self.consume_char('\n');
        }
        escapes::unescape_pattern(&escapes::decode_escapes(self.consume_until('\n')))
    }

    /// Returns `Some(None)` if there is no address, and `None` if the address is invalid.
    fn parse_address(&mut self) -> Option<Option<SedAddress>> {
        Some(if self.consume_char('$') {
            Some(SedAddress::LastLine)
        } else if self.consume_char('\\') || self.remaining_input.starts_with('/') {
            let delimiter = self.next_char()?;
            let pattern = self.consume_until(delimiter);
            Some(SedAddress::Pattern(self.compile_regex(pattern, "")?))
        } else {
            self.consume_while(|c| c.is_ascii_digit()).parse().ok().map(SedAddress::Line)
        })
    }

    fn parse_substitution(&mut self) -> Option<SedCommand> {
        let (pattern, raw_replacement) = match self.next_char().filter(|c| !"([<".contains(*c))? {
            '{' => {
                let pattern = self.consume_until('}');
                if !self.consume_char('{') {
                    return None;
                }
                (pattern, self.consume_until('}'))
            }
            delimiter => (self.consume_until(delimiter), self.consume_until(delimiter)),
        };
        let flags = self.consume_while(|c| "giIms".contains(c));
        let mut replacement = String::new();
        let mut chars = raw_replacement.chars().peekable();
        let is_perl = self.dialect == RegexDialect::Perl;
        while let Some(c) = chars.next() {
            let escaped =
                chars.next_if(|next| c == '\\' || is_perl && c == '$' && (next.is_ascii_digit() || *next == '&'));
            match (c, escaped) {
                ('&', _) if !is_perl => replacement += "${0}",
                ('$', Some('&')) => replacement += "${0}",
                (_, Some(group @ '0'..='9')) => replacement += &format!("${{{group}}}"),
                ('$', None) if is_perl => return None,
                ('$', None) | (_, Some('$')) => replacement += "$$",
                (_, Some('n')) => replacement.push('\n'),
                (_, Some('t')) => replacement.push('\t'),
                (_, Some('U' | 'L' | 'u' | 'l')) => return None,
                (c, escaped) => replacement.push(escaped.unwrap_or(c)),
            }
        }
        Some(SedCommand::Substitute {
            regex: self.compile_regex(pattern, flags)?,
            replacement,
            max_replacements: usize::from(!flags.contains('g')),
        })
    }

    /// Returns `None` if `source` is invalid, or is empty and therefore refers to the previous regex.
    fn compile_regex(&self, source: &str, flags: &str) -> Option<Regex> {
        if source.is_empty() {
            return None;
        }
        let pattern = if self.dialect == RegexDialect::Perl {
            let mut segments = source.split("\\Q");
            let mut pattern = segments.next()?.to_owned();
            for segment in segments {
                let (quoted, rest) = segment.split_once("\\E").unwrap_or((segment, ""));
                pattern += &regex::escape(quoted);
                pattern += rest;
            }
            pattern
        } else {
            translate_posix_regex(source, self.dialect == RegexDialect::Extended)
        };
        let mut builder = RegexBuilder::new(&pattern);
        builder
            .case_insensitive(flags.contains(['i', 'I']))
            .multi_line(flags.contains('m'))
            .dot_matches_new_line(flags.contains('s'));
        builder.build().ok()
    }
}

/// Translates the basic or extended POSIX regex `posix` to the syntax of the `regex` crate.
pub(crate) fn translate_posix_regex(posix: &str, is_extended: bool) -> String {
    let mut regex = String::new();
    let mut chars = posix.chars().peekable();
    while let Some(c) = chars.next() {
        // In a basic regex, these characters are operators only when they are escaped.
        let has_inverted_escape = |c| !is_extended && "(){}|+?".contains(c);
        match (c, chars.next_if(|_| c == '\\')) {
            (_, Some(escaped)) if has_inverted_escape(escaped) => regex.push(escaped),
            (_, Some(escaped)) => regex.extend(['\\', escaped]),
            ('$', _) if !is_extended && chars.peek().is_some_and(|next| *next != '\\') => regex += "\\$",
            (c, _) if has_inverted_escape(c) => regex.extend(['\\', c]),
            (c, _) => regex.push(c),
        }
    }
    regex
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apply_script_matches_sed_and_perl_output() {
        for (dialect, script, expected) in [
            (RegexDialect::Basic, "s/a()/b(&)/", Some("b(a()) a()\ntwo\nend\n")),
            (RegexDialect::Basic, r"s|\(t\)wo|\1\n$|;1d", Some("t\n$\nend\n")),
            (RegexDialect::Extended, r"s/(a)\(\)/\1/g", Some("a a\ntwo\nend\n")),
            (RegexDialect::Basic, "/two/,$d", Some("a() a()\n")),
            (RegexDialect::Basic, "2!d", Some("two\n")),
            (RegexDialect::Basic, "1i\\\ntop\n$a last", Some("top\na() a()\ntwo\nend\nlast\n")),
            (RegexDialect::Basic, "1,2c one", Some("one\nend\n")),
            (RegexDialect::Perl, r"s/(\w)wo/$1&/i", Some("a() a()\nt&\nend\n")),
            (RegexDialect::Basic, r"/a/,/t/{s/[ae]/x/;\|w|d;};$s/d/D/", Some("x() a()\nenD\n")),
            (RegexDialect::Perl, r"s{\Qa()\E }{}", Some("a()\ntwo\nend\n")),
            (RegexDialect::Basic, "N;s/a/b/", None),
            (RegexDialect::Perl, "s/a/b/e", None),
        ] {
            let edit = StreamEdit { script: script.into(), dialect, is_quiet: false, is_whole_file: false };
            assert_eq!(edit.apply_script("a() a()\ntwo\nend\n", Deadline::NEVER).as_deref(), expected, "{script}");
        }
    }
}
