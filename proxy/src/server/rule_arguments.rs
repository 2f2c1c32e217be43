//! Reads a rule's checks, conditions and examples from the arguments of `write_rule` and `update_rule`.

use pathrule_format::rule_keys::{KeyValue, RULE_KEYS, find_rule_key};
use pathrule_service::types::{Result, ServiceError};
use pathrule_service::write::convert_rule_values;
use serde_json::Value;

use super::args::ToolArguments;

/// Returns the patch value of each rule key in `args`. A key is an argument of its own, as in the result of
/// `read_rule`, or a member of `checks`, which takes precedence.
///
/// Fails with `InvalidArgs` if a member of `checks` is not a rule key, or if a list has the wrong type.
pub(super) fn parse_rule_arguments(args: &ToolArguments) -> Result<Vec<(&'static str, Value)>> {
    let checks = args.get_object("checks")?.unwrap_or_default();
    if let Some(name) = checks.0.keys().find(|name| find_rule_key(name).is_none()) {
        let definitions: Vec<_> = RULE_KEYS.iter().map(|key| format!("{}: {}", key.name, key.summary)).collect();
        let message = format!("`checks` has the unknown key `{name}`. The keys are:\n{}", definitions.join("\n"));
        return Err(ServiceError::invalid_arguments(message));
    }
    let mut keys = Vec::new();
    for key in RULE_KEYS {
        let source = if checks.get_value(key.name).is_some() { &checks } else { args };
        let values = match (key.value, source.get_value(key.name)) {
            (_, None) => continue,
            (KeyValue::List(..), _) => source.get_string_list(key.name)?.unwrap_or_default(),
            // Models send a blank string for an omitted argument.
            (_, Some(Value::String(text))) if text.trim().is_empty() => continue,
            (_, Some(Value::String(text))) => vec![text.clone()],
            (_, Some(Value::Array(values))) if values.is_empty() => Vec::new(),
            (KeyValue::LineCount, Some(Value::Bool(false))) => Vec::new(),
            (_, Some(value)) => vec![value.to_string()],
        };
        keys.push((key.name, convert_rule_values(key, &values)));
    }
    Ok(keys)
}
