//! Validates the patterns of a rule's checks.

use pathrule_shared::scope::Glob;
use pathrule_shell::command_pattern::CommandPattern;

use crate::rule_keys::{KeyValue, ListSyntax, find_rule_key};

/// Validates `value` as a pattern of the check `key`, and returns the reason if it is invalid. It runs for every loaded
/// rule, so it avoids compiling patterns where it can.
pub fn validate_check(key: &str, value: &str) -> Result<(), String> {
    if value.trim().is_empty() {
        return Err("it is empty".into());
    }
    let Some(KeyValue::List(syntax, ..)) = find_rule_key(key).map(|key| key.value) else { return Ok(()) };
    match syntax {
        ListSyntax::Regex => validate_regex(value),
        ListSyntax::Code => validate_code_pattern(value),
        ListSyntax::Command => CommandPattern::parse_pattern(value).map(drop),
        ListSyntax::Commands => {
            value.split("&&").try_for_each(|command| CommandPattern::parse_pattern(command).map(drop))
        }
        ListSyntax::Glob => Glob::parse_pattern(value).map(drop).map_err(|error| error.to_string()),
        ListSyntax::Tool if !value.contains('/') => Err("write it as SERVER/TOOL, such as `github/merge_*`".into()),
        ListSyntax::Tool | ListSyntax::Text => Ok(()),
    }
}

fn validate_regex(pattern: &str) -> Result<(), String> {
    regex_syntax::parse(pattern).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })?;
    // A valid regex can exceed the compiled size limit only if it is long or has counted repetitions.
    if pattern.len() > 200 || pattern.split('{').skip(1).any(|rest| rest.starts_with(char::is_numeric)) {
        regex::Regex::new(pattern).map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// Checks that the brackets in `pattern` are balanced, unless one could be inside a literal or a comment.
fn validate_code_pattern(pattern: &str) -> Result<(), String> {
    if pattern.contains(['"', '\'', '`', '/']) {
        return Ok(());
    }
    for (open, close) in [('(', ')'), ('[', ']'), ('{', '}')] {
        if pattern.matches(open).count() != pattern.matches(close).count() {
            return Err(format!(
                "its `{open}` and `{close}` do not pair up; a pattern is a whole piece of code, like `eval($$$ARGS)`"
            ));
        }
    }
    Ok(())
}
