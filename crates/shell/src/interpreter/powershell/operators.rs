//! Evaluates binary operators on strings and on file contents.

use regex::RegexBuilder;

use super::PowerShellSession;
use super::value::{Value, Values, create_unknown_values, get_known_string, join_values, to_bool};
use crate::command::contains_word;
use crate::file_search::matches_wildcard;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::stream_edit::{RegexDialect, StreamEdit};
use crate::text_expression::TextEdit;

/// Delimits the parts of a generated substitution. U+FDD2 is a noncharacter.
const SUBSTITUTION_DELIMITER: char = '\u{FDD2}';

impl PowerShellSession<'_, '_> {
    /// Applies the lowercase `operator`. `[]` is indexing, and `-andnot` negates its right operand.
    pub(super) fn apply_operator(&mut self, left: Values, operator: &str, right: Values) -> Values {
        let output = match operator {
            "+" => match &left[..] {
                [Value::String(text)] if text.parse::<f64>().is_ok() => create_unknown_values(),
                [value @ (Value::String(_) | Value::Text(_))] => {
                    vec![join_values(&[value.clone(), join_values(&right, " ")], "")]
                }
                _ => [left, right].concat(),
            },
            "-join" => {
                let (values, separator) = (self.split_known_lines(left), self.evaluate_string(&right));
                if !self.shell.consume_byte_budget(values.len().saturating_mul(separator.len())) {
                    return create_unknown_values();
                }
                vec![join_values(&values, &separator)]
            }
            "-replace" | "-ireplace" | "-creplace" => {
                let mut operands = self.evaluate_strings(&right).into_iter();
                let (pattern, replacement) = (operands.next().unwrap_or_default(), operands.next().unwrap_or_default());
                self.replace_matches(left, &pattern, &replacement, operator != "-creplace")
            }
            "-f" => {
                let mut text = self.evaluate_string(&left);
                for (index, argument) in self.evaluate_strings(&right).iter().enumerate() {
                    let marker = format!("{{{index}}}");
                    if self.shell.consume_byte_budget(text.len() + text.matches(&marker).count() * argument.len()) {
                        text = text.replace(&marker, argument);
                    }
                }
                vec![Value::String(text)]
            }
            "[]" => match (&left[..], get_known_string(&right)) {
                ([Value::HashTable(_)], Some(key)) => self.get_property(&left, &key.to_lowercase()),
                (_, Some(index)) if left.iter().all(|value| value.as_str().is_some()) => {
                    let element = index.parse().ok().and_then(|index: usize| left.get(index));
                    vec![element.cloned().unwrap_or_else(Value::create_unknown)]
                }
                _ => create_unknown_values(),
            },
            "-and" | "-andnot" | "-or" => {
                let deciding_value = operator == "-or";
                let operands = [to_bool(&left), to_bool(&right).map(|value| value != (operator == "-andnot"))];
                let result = match operands {
                    _ if operands.contains(&Some(deciding_value)) => Some(deciding_value),
                    [Some(_), Some(_)] => Some(!deciding_value),
                    _ => None,
                };
                vec![Value::from_bool(result)]
            }
            _ => vec![Value::from_bool(compare_values(&left, operator, &right))],
        };
        self.charge_values(output)
    }

    /// Replaces each match of the .NET regex `pattern` in each of `values`.
    pub(super) fn replace_matches(
        &mut self,
        values: Values,
        pattern: &str,
        replacement: &str,
        ignores_case: bool,
    ) -> Values {
        let flags = if ignores_case { "gi" } else { "g" };
        let replacement = convert_replacement(replacement);
        let script = ["s", pattern, &replacement, flags].join(&SUBSTITUTION_DELIMITER.to_string());
        let mut output = Vec::new();
        for value in values {
            if pattern.contains(UNKNOWN_PLACEHOLDER) || !self.shell.check_budget() {
                return create_unknown_values();
            }
            let is_whole_file = !matches!(value, Value::Lines(_));
            let edit =
                StreamEdit { script: script.clone(), dialect: RegexDialect::Perl, is_quiet: false, is_whole_file };
            let text = value.to_text().with_edit(TextEdit::Stream(edit));
            output.push(match value {
                Value::Lines(_) => Value::Lines(text),
                Value::Text(_) => Value::Text(text),
                _ => {
                    let text = self.shell.evaluate_text(&text);
                    Value::String(text.strip_suffix('\n').unwrap_or(&text).into())
                }
            });
        }
        output
    }
}

/// Converts a .NET replacement string to Perl's syntax.
fn convert_replacement(replacement: &str) -> String {
    let mut converted = String::new();
    let mut rest = replacement;
    while let Some(c) = rest.chars().next() {
        let (text, length) = match rest.as_bytes() {
            [b'$', b'{', b'0'..=b'9', b'}', ..] => (format!("${}", &rest[2..3]), 4),
            [b'$', b'0'..=b'9' | b'&', ..] => (rest[..2].into(), 2),
            [b'$', b'$', ..] => ("\\$".into(), 2),
            [b'$' | b'\\', ..] => (format!("\\{c}"), 1),
            _ => (c.into(), c.len_utf8()),
        };
        converted += &text;
        rest = &rest[length..];
    }
    converted
}

/// Evaluates a case-insensitive comparison such as `-eq` or `-notlike`. Returns `None` if the result is unknown.
pub(super) fn compare_values(left: &[Value], operator: &str, right: &[Value]) -> Option<bool> {
    let is_negated = operator.starts_with("-not") || operator == "-ne";
    let operator = operator.trim_start_matches('-').trim_start_matches("not");
    let (left, right) = if operator == "contains" { (right, left) } else { (left, right) };
    let text = get_known_string(left)?.to_lowercase();
    let result = match operator {
        "like" => matches_wildcard(&get_known_string(right)?.to_lowercase().replace('\\', "/"), &text),
        "match" => {
            // A file item's path has forward slashes, and the pattern may be written for either separator.
            let regex = RegexBuilder::new(get_known_string(right)?).case_insensitive(true).build().ok()?;
            regex.is_match(&text) || regex.is_match(&text.replace('/', "\\"))
        }
        _ if contains_word(operator, "eq ne in contains") => {
            let candidates: Option<Vec<_>> = right.chunks(1).map(get_known_string).collect();
            candidates?.iter().any(|candidate| candidate.to_lowercase() == text)
        }
        _ => return None,
    };
    Some(result != is_negated)
}
