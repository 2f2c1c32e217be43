//! Predicts whether the options of `pathrule edit` weaken the rule that it names.

use pathrule_format::parse::parse_item;
use pathrule_format::rule_keys::{KeyValue, RuleKey, find_rule_key};
use pathrule_shared::{Item, Kind};
use pathrule_shell::command::contains_word;
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;

use crate::weakening::describe_weakening;

/// The editing options that take a value and cannot weaken a rule.
const METADATA_OPTIONS: &str = "--title --append --description --priority";

/// Returns whether `pathrule` with `words`, which include `edit`, may weaken `rule`. That includes an option whose
/// effect is unknown, and the absence of an editing option, which opens an editor.
pub(super) fn may_weaken_rule(words: &[String], rule: &Item) -> bool {
    apply_options(words, rule).is_none_or(|edited| describe_weakening(rule, Some(&edited)).is_some())
}

/// Returns `rule` with the checks and the enforcement that `words` give it, or `None` if they cannot be predicted.
fn apply_options(words: &[String], rule: &Item) -> Option<Item> {
    let mut edited = rule.clone();
    let mut has_editing_option = false;
    let mut replacements: Vec<(&RuleKey, &str)> = Vec::new();
    let mut words = words.iter().map(String::as_str).peekable();
    while let Some(word) = words.next() {
        if !word.starts_with('-') || word == "--json" {
            continue;
        }
        let (name, attached_value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let key = name.strip_prefix("--").and_then(|name| find_rule_key(&name.replace('-', "_")));
        let value = match key.map(|key| key.value) {
            Some(KeyValue::Flag(..) | KeyValue::ReadOnly) => attached_value
                .or_else(|| words.next_if(|next| contains_word(next, "true false existing")))
                .unwrap_or("true"),
            _ => attached_value.or_else(|| words.next())?,
        };
        match key {
            _ if contains_word(name, "-C --if-version") => continue,
            Some(_) if value.contains(UNKNOWN_PLACEHOLDER) => return None,
            Some(key) => replacements.push((key, value)),
            None if name == "--enforcement" => edited.enforcement = value.parse().ok()?,
            None if contains_word(name, METADATA_OPTIONS) => {}
            None => return None,
        }
        has_editing_option = true;
    }
    let lines = replacements.iter().map(|(key, value)| match key.value {
        KeyValue::List(..) => format!("{}: {}\n", key.name, serde_json::json!([value])),
        _ => format!("{}: {value}\n", key.name),
    });
    let text = format!("---\n{}---\n", lines.collect::<String>());
    let new_checks = parse_item(Kind::Rule, &rule.id, &rule.file, &text).item?.checks;
    let checks = &mut edited.checks;
    for (key, _) in replacements {
        match key.value {
            KeyValue::List(_, get_list, get_list_mut) => get_list_mut(checks).clone_from(get_list(&new_checks)),
            KeyValue::Flag(get_flag, get_flag_mut) => *get_flag_mut(checks) = *get_flag(&new_checks),
            KeyValue::LineCount => checks.max_lines = new_checks.max_lines,
            KeyValue::ReadOnly => {
                (checks.read_only, checks.read_only_existing) = (new_checks.read_only, new_checks.read_only_existing);
            }
        }
    }
    has_editing_option.then_some(edited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loosening_and_unknown_options_may_weaken_rule() {
        let text = "---\nforbid_command: rm\nread_only: true\nmax_lines: 90\n---\n";
        let rule = parse_item(Kind::Rule, "id", "id.md", text).item.unwrap();
        for (options, expected) in [
            ("--title a --enforcement strict", false),
            ("--forbid-text a --forbid-read --json", false),
            ("--forbid-command rm --forbid-command=mv", false),
            ("--max-lines 80 --read-only", false),
            ("", true),
            ("--json", true),
            ("--enforcement confirm", true),
            ("--forbid-command mv", true),
            ("--max-lines 100", true),
            ("--read-only=existing", true),
            ("--read-only false", true),
            ("--when-branch main", true),
            ("--when-dirty", true),
            ("--except-command ls", true),
            ("--generated-by make", true),
            ("--title a --path web", true),
        ] {
            let words: Vec<_> = format!("edit id {options}").split_whitespace().map(String::from).collect();
            assert_eq!(may_weaken_rule(&words, &rule), expected, "{options}");
        }
    }
}
