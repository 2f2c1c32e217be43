//! Determines whether a change to a rule allows something that the rule previously blocked.

use pathrule_format::lint::has_condition_target;
use pathrule_format::rule_keys::{KeyRole, KeyValue, ListSyntax, RULE_KEYS, RuleKey};
use pathrule_shared::item::Checks;
use pathrule_shared::{Item, Scope};

/// Describes how the change from `before` to `after` weakens a `strict` or `confirm` rule, in a phrase such as "removes
/// the strict rule `x`". Returns `None` if it does not. `after` is `None` for a deleted rule.
///
/// A modified pattern counts as removed, since it cannot be proven to be as strict.
pub fn describe_weakening(before: &Item, after: Option<&Item>) -> Option<String> {
    if !before.is_enforced() {
        return None;
    }
    let rule = format!("the {} rule `{}`", before.enforcement, before.id);
    let Some(after) = after.filter(|after| after.kind == before.kind) else { return Some(format!("removes {rule}")) };
    if let Some(description) = RULE_KEYS.iter().find_map(|key| describe_loosened_key(key, before, &after.checks, &rule))
    {
        Some(description)
    } else if after.enforcement > before.enforcement {
        Some(format!("lowers {rule} to {}", after.enforcement))
    } else if !is_scope_superset(&after.scope, &before.scope) {
        Some(format!("changes the scope of {rule} from `{}` to `{}`", before.scope, after.scope))
    } else if before.checks.is_empty() && !after.body.contains(before.body.trim()) {
        // A rule without checks consists only of its text.
        Some(format!("rewrites {rule}"))
    } else {
        None
    }
}

/// Describes how `after` loosens `key` of the rule `before`, which `rule` names. Returns `None` if it does not.
fn describe_loosened_key(key: &RuleKey, before: &Item, after: &Checks, rule: &str) -> Option<String> {
    let name = key.name;
    let (old_values, new_values) = (key.list_values(&before.checks), key.list_values(after));
    let removed = old_values.iter().filter(|value| !new_values.contains(value));
    let added = new_values.iter().filter(|value| !old_values.contains(value));
    let describe_removal = |value: &String| format!("drops `{name}: {value}` from {rule}");
    let describe_addition = |value: &String| format!("adds `{name}: {value}` to {rule}");
    let is_negated =
        |value: &&String| matches!(key.value, KeyValue::List(ListSyntax::Glob, ..)) && value.starts_with('!');
    let has_inclusion = |values: &[String]| values.iter().any(|value| !is_negated(&value));
    match (key.role, key.value) {
        (KeyRole::Example, _) => None,
        (KeyRole::Check, _) if old_values.is_empty() || new_values.is_empty() => {
            old_values.first().map(describe_removal)
        }
        (KeyRole::Check, KeyValue::ReadOnly) => (after.read_only_existing && !before.checks.read_only_existing)
            .then(|| format!("loosens {rule} from `read_only: true` to `read_only: existing`")),
        (KeyRole::Check, KeyValue::LineCount) => (after.max_lines > before.checks.max_lines)
            .then(|| format!("raises `{name}` of {rule} from {} to {}", old_values[0], new_values[0])),
        // A change that matches any one glob meets the requirement.
        (KeyRole::Check, KeyValue::List(ListSyntax::Glob, ..)) => {
            let widening = added.filter(|value| !is_negated(value)).map(describe_addition);
            widening.chain(removed.filter(is_negated).map(describe_removal)).next()
        }
        (KeyRole::Check, _) => removed.map(describe_removal).next(),
        (KeyRole::Condition, _) if !has_condition_target(key, before) => None,
        (KeyRole::Condition, _) if old_values.is_empty() && name != "generated_by" => {
            new_values.first().map(describe_addition)
        }
        (KeyRole::Condition, _) if name == "before_command" => removed.map(describe_removal).next(),
        // The rule applies if any one value matches.
        (KeyRole::Condition, _) if name.starts_with("when_") => {
            let narrowing = added.filter(|value| is_negated(value) || !has_inclusion(&old_values));
            let dropped = removed.filter(|value| !is_negated(value) && has_inclusion(&new_values));
            narrowing.map(describe_addition).chain(dropped.map(describe_removal)).next()
        }
        (KeyRole::Condition, _) => added.map(|value| format!("exempts `{value}` from {rule}")).next(),
    }
}

fn is_scope_superset(after: &Scope, before: &Scope) -> bool {
    if after.globs.is_empty() {
        return before.paths.iter().all(|path| after.paths.iter().any(|new_path| new_path.contains_path(path)));
    }
    let retains_include_globs = before.globs.iter().all(|glob| glob.is_negated() || after.globs.contains(glob));
    before.paths.iter().all(|path| after.paths.contains(path))
        && after.globs.iter().all(|glob| !glob.is_negated() || before.globs.contains(glob))
        && (!after.has_include_globs() || before.has_include_globs() && retains_include_globs)
}

#[cfg(test)]
mod tests {
    use pathrule_shared::Kind;

    use super::*;

    #[test]
    fn describe_weakening_reports_only_more_permissive_changes() {
        let parse_rule = |text: &str| pathrule_format::parse::parse_item(Kind::Rule, "id", "id.md", text).item;
        let text = "---\npath: /web\nglobs: ['*.ts', '!old/**']\nforbid_text: [a, b]\nenforcement: confirm\n---\nWhy\n";
        for (from, to, expected) in [
            ("Why", "Because", None),
            ("confirm", "strict", None),
            ("[a, b]", "[b, c, a]", None),
            ("/web", "/web, /api", None),
            ("'!old/**'", "'*.js'", None),
            ("/web\nglobs: ['*.ts', '!old/**']", "/", None),
            ("confirm", "advisory", Some("lowers")),
            ("[a, b]", "[a, bb]", Some("drops `forbid_text: b`")),
            ("[a, b]", "[a, '(']", Some("drops")),
            ("/web", "/web/app", Some("changes the scope")),
            ("*.ts", "*.tsx", Some("changes the scope")),
            ("old", "src", Some("changes the scope")),
            ("path", "pth", Some("removes")),
        ] {
            let description =
                describe_weakening(&parse_rule(text).unwrap(), parse_rule(&text.replace(from, to)).as_ref());
            assert_eq!(
                description.as_ref().map(|description| &description[..expected.map_or(0, str::len)]),
                expected,
                "{to}: {description:?}"
            );
        }
    }

    #[test]
    fn every_loosened_key_is_weakening() {
        let is_weakening = |before: &str, after: &str| {
            let parse_rule = |keys| {
                let text = format!("---\nforbid_code: a()\n{keys}\n---\n");
                pathrule_format::parse::parse_item(Kind::Rule, "id", "id.md", &text).item.unwrap()
            };
            describe_weakening(&parse_rule(before), Some(&parse_rule(after))).is_some()
        };
        for (stricter, looser) in [
            ("forbid_create: true", ""),
            ("forbid_read: true", ""),
            ("forbid_tool: a/b", ""),
            ("forbid_message: [a, b]", "forbid_message: a"),
            ("require_message: a", ""),
            ("read_only: true", "read_only: existing"),
            ("read_only: existing", ""),
            ("max_lines: 90", "max_lines: 100"),
            ("max_lines: 90", ""),
            ("require_change: a", "require_change: a, b"),
            ("require_change: a", ""),
            ("", "when_text: a"),
            ("", "when_dirty: true"),
            ("", "when_branch: a"),
            ("when_branch: a, b", "when_branch: a"),
            ("when_branch: a*", "when_branch: a*, !ab"),
            ("when_branch: '!a'", "when_branch: '!a, b'"),
            ("forbid_command: a", "forbid_command: a\nexcept_command: a b"),
            ("read_only: true", "read_only: true\ngenerated_by: a"),
            ("require_command: a\nbefore_command: [b, c]", "require_command: a\nbefore_command: b"),
        ] {
            assert_eq!(
                (is_weakening(stricter, looser), is_weakening(looser, stricter)),
                (true, false),
                "{stricter}|{looser}"
            );
        }
        assert!(is_weakening("require_command: a", "require_command: a\nbefore_command: b"));
        assert!(!is_weakening("", "forbid_command: a\nexcept_command: a b"));
        assert!(!is_weakening("valid_examples: a", ""));
    }
}
