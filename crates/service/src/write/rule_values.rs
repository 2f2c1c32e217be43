//! Converts the values of a rule key between text and the JSON of a patch or a tool result.

use pathrule_format::rule_keys::{KeyValue, RuleKey};
use serde_json::Value;

/// Converts `values`, the text of `key` as [`RuleKey::list_values`] returns it, to JSON of the key's type.
///
/// Returns null, which removes the key, for no value and for `false`. An invalid value stays a string, so that the item
/// parser reports it.
pub fn convert_rule_values(key: &RuleKey, values: &[String]) -> Value {
    let Some(last_value) = values.last() else { return Value::Null };
    match (key.value, last_value.trim()) {
        (KeyValue::List(..), _) => values.into(),
        (_, "") | (KeyValue::Flag(..) | KeyValue::ReadOnly, "false") => Value::Null,
        (KeyValue::LineCount, text) => text.parse::<u64>().map_or_else(|_| text.into(), Value::from),
        (_, "true") => true.into(),
        (_, text) => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use pathrule_format::parse::parse_item;
    use pathrule_format::rule_keys::{ListSyntax, RULE_KEYS};
    use pathrule_shared::Kind;

    use super::*;
    use crate::types::Patch;
    use crate::write::apply_patch;

    #[test]
    fn every_rule_key_is_written_and_removed_by_a_patch() {
        for key in RULE_KEYS {
            let values: &[&str] = match key.value {
                KeyValue::List(ListSyntax::Text, ..) => &["if (a[0]) {\n  # 'b'\n\n---\n}", "[x], y # z"],
                KeyValue::List(..) => &["a/b", "c/d"],
                KeyValue::Flag(..) => &["true"],
                KeyValue::ReadOnly => &["existing"],
                KeyValue::LineCount => &["500"],
            };
            let mut text = "---\ntitle: Rule\n---\n".to_owned();
            for expected in [values, &values[..1], &[]] {
                let expected: Vec<_> = expected.iter().map(ToString::to_string).collect();
                let patch = Patch::default().with_key(key.name, convert_rule_values(key, &expected));
                text = apply_patch(Kind::Rule, &text, &patch).unwrap();
                let item = parse_item(Kind::Rule, "id", "id.md", &text).item.unwrap();
                assert_eq!(key.list_values(&item.checks), expected, "{text}");
            }
        }
    }
}
