//! Detects the keys of a rule that have no effect or cannot be met in combination, and unknown keys that resemble ours.

use pathrule_shared::Item;
use pathrule_shared::item::Checks;
use pathrule_workspace::diagnostic::Diagnostic;

use crate::rule_keys::{KeyRole, RULE_KEYS, RuleKey, find_rule_key};

/// Each key that requires a pattern, with the key that forbids it.
const OPPOSITE_KEYS: [(&str, &str); 3] =
    [("require_text", "forbid_text"), ("require_command", "forbid_command"), ("require_message", "forbid_message")];
const RESERVED_PREFIXES: [&str; 5] = ["forbid", "require", "when", "except", "before"];

/// A pattern that is both required and forbidden.
pub struct Contradiction {
    /// The key that requires the pattern.
    pub required_key: &'static str,
    /// The key that forbids it.
    pub forbidden_key: &'static str,
    /// The pattern.
    pub pattern: String,
}

/// Returns the patterns that `requiring` requires and `forbidding` forbids without an exception.
pub fn find_contradictions(requiring: &Checks, forbidding: &Checks) -> Vec<Contradiction> {
    let mut contradictions = Vec::new();
    for (required_key, forbidden_key) in OPPOSITE_KEYS {
        if forbidden_key == "forbid_command" && !forbidding.except_command.is_empty() {
            continue;
        }
        for pattern in list_patterns(required_key, requiring) {
            if list_patterns(forbidden_key, forbidding).contains(&pattern) {
                contradictions.push(Contradiction { required_key, forbidden_key, pattern });
            }
        }
    }
    contradictions
}

/// Returns the values of `key` in `checks`. Commands are split at `&&`, and their whitespace is normalized.
fn list_patterns(key: &str, checks: &Checks) -> Vec<String> {
    let values = find_rule_key(key).map(|key| key.list_values(checks)).unwrap_or_default();
    if !key.ends_with("_command") {
        return values;
    }
    values
        .iter()
        .flat_map(|value| value.split("&&"))
        .map(|command| Vec::from_iter(command.split_whitespace()).join(" "))
        .collect()
}

/// Returns the checks on which `condition` acts. Empty if it acts on the whole rule.
fn get_target_keys(condition: &str) -> &'static [&'static str] {
    match condition {
        "except_command" => &["forbid_command"],
        "before_command" => &["require_command", "require_change"],
        "generated_by" => &["read_only"],
        "when_text" => &[
            "forbid_text",
            "forbid_code",
            "require_text",
            "read_only",
            "forbid_create",
            "max_lines",
            "require_change",
            "require_command",
        ],
        _ => &[],
    }
}

/// Returns whether `rule` enforces something on which `condition` acts.
pub fn has_condition_target(condition: &RuleKey, rule: &Item) -> bool {
    match get_target_keys(condition.name) {
        [] => rule.is_enforced() || !rule.checks.is_empty(),
        targets => targets.iter().any(|key| !list_patterns(key, &rule.checks).is_empty()),
    }
}

/// Returns the diagnostics about the combination of the keys of `rule`, each with the key that it belongs at.
pub(crate) fn lint_key_combinations(rule: &Item) -> Vec<(&'static str, Diagnostic)> {
    let checks = &rule.checks;
    let mut diagnostics = Vec::new();
    for key in RULE_KEYS.iter().filter(|key| key.role == KeyRole::Condition) {
        if !key.list_values(checks).is_empty() && !has_condition_target(key, rule) {
            let target = match get_target_keys(key.name) {
                [] => "a check".into(),
                targets if targets.len() > 2 => "a file check".into(),
                targets => format!("`{}`", targets.join("` or `")),
            };
            let message = format!("`{}` has no effect without {target}", key.name);
            diagnostics.push((key.name, Diagnostic::new(message, format!("add {target}, or remove `{}`", key.name))));
        }
    }
    for Contradiction { required_key, forbidden_key, pattern } in find_contradictions(checks, checks) {
        let message = format!("`{required_key}: {pattern}` contradicts `{forbidden_key}`, which has the same pattern");
        diagnostics.push((required_key, Diagnostic::new(message, "remove one of the two patterns")));
    }
    for (key, other_key, consequence) in [
        ("except_command", "forbid_command", "so that pattern forbids nothing"),
        ("before_command", "require_command", "so that command could never run"),
    ] {
        if let Some(pattern) =
            list_patterns(key, checks).iter().find(|own| list_patterns(other_key, checks).contains(own))
        {
            let message = format!("`{key}: {pattern}` is also in `{other_key}`, {consequence}");
            diagnostics.push((key, Diagnostic::new(message, "change or remove one of the two patterns")));
        }
    }
    diagnostics
}

/// Returns a diagnostic if the unknown `raw_key` starts like a check or a condition, with the prefix that it has.
pub(crate) fn lint_unknown_key(raw_key: &str) -> Option<(&'static str, Diagnostic)> {
    let has_prefix = |prefix: &&str| {
        raw_key.split_at_checked(prefix.len()).is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(prefix)
                && (rest.starts_with(['_', '-']) || rest.starts_with(char::is_uppercase) && rest != rest.to_uppercase())
        })
    };
    // Other tools describe a skill with `when_to_use`.
    if raw_key.replace(['_', '-'], "").eq_ignore_ascii_case("whentouse") {
        return None;
    }
    let prefix = RESERVED_PREFIXES.into_iter().find(has_prefix)?;
    let known_keys: Vec<_> = RULE_KEYS.iter().map(|key| key.name).filter(|name| name.starts_with(prefix)).collect();
    let hint = format!("use `{}`, or upgrade Pathrule if a newer version defines the key", known_keys.join("`, `"));
    Some((prefix, Diagnostic::new(format!("unknown key `{raw_key}` is not enforced"), hint)))
}

#[cfg(test)]
mod tests {
    use pathrule_shared::Kind;

    use crate::parse::parse_item;

    #[test]
    fn reports_ineffective_contradictory_and_unknown_keys() {
        for (keys, expected) in [
            ("forbid_text: a\nexcept_command: rm", Some((3, "without `forbid_command`"))),
            ("before_command: git push\nforbid_command: rm", Some((2, "`require_command` or `require_change`"))),
            ("generated_by: make", Some((2, "without `read_only`"))),
            ("forbid_command: rm\nwhen_text: a", Some((3, "without a file check"))),
            ("when_dirty: true", Some((2, "without a check"))),
            ("when_branch: main\nenforcement: confirm", None),
            ("forbid_text: a\nrequire_text: [b, a]", Some((3, "contradicts `forbid_text`"))),
            ("require_command: a && b  c\nforbid_command: b c", Some((2, "contradicts `forbid_command`"))),
            ("require_command: a\nforbid_command: a\nexcept_command: a -p", None),
            ("forbid_command: a\nexcept_command: a", Some((3, "forbids nothing"))),
            ("require_command: a\nbefore_command: a", Some((3, "could never run"))),
            ("forbid_imports: a", Some((2, "unknown key `forbid_imports`"))),
            ("requireApproval: true", Some((2, "unknown key"))),
            ("read_only: true\nwhen-client: codex", Some((3, "so the item is not in use"))),
            ("required: true\nrequirements: a\nwhen_to_use: b\nwhenever: c", None),
        ] {
            let diagnostics = parse_item(Kind::Rule, "id", "id.md", &format!("---\n{keys}\n---\nText")).diagnostics;
            assert_eq!(diagnostics.len(), usize::from(expected.is_some()), "{keys}: {diagnostics:?}");
            if let Some((line, message)) = expected {
                assert!(
                    diagnostics[0].line == Some(line) && diagnostics[0].message.contains(message),
                    "{diagnostics:?}"
                );
            }
        }
    }
}
