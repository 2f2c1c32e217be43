//! Decides whether a change to a client's settings turns Pathrule's hooks off.

use std::path::Path;

use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_workspace::hook_switches::{self, HookSwitch};
use serde_json::Value;

/// Returns whether changing `file` from `old_text` to `new_text` removes, restricts or disables a hook. The text of a
/// missing file is empty.
pub fn disables_hook(file: &Path, old_text: &str, new_text: &str) -> bool {
    let count_added = |needle: &str| new_text.matches(needle).count().cmp(&old_text.matches(needle).count());
    if count_added("pathrule-hook").is_lt() {
        return true;
    }
    let [old, new] = [old_text, new_text].map(|text| hook_switches::parse_settings(file, text));
    let mut switches = hook_switches::find_settings_client(file).into_iter().flat_map(HookSwitch::iter_for_client);
    if new.is_null() {
        // A client ignores a file that it cannot parse. A partly unknown text is judged by the keys that it adds.
        let is_invalidated =
            !old.is_null() && old_text.contains("pathrule-hook") && !new_text.contains(UNKNOWN_PLACEHOLDER);
        return is_invalidated || switches.any(|switch| count_added(switch.get_key()).is_gt());
    }
    let count_restrictions = |settings| hook_switches::list_handler_restrictions(settings).len();
    switches.any(|switch| switch.evaluate_settings(&new) == Some(true) && switch.evaluate_settings(&old) != Some(true))
        || count_restrictions(&new) > count_restrictions(&old)
        || count_disabled_handlers(&new) > count_disabled_handlers(&old)
}

/// Counts the handlers that Codex or Copilot CLI disables by an opaque key, which may denote one of Pathrule's.
fn count_disabled_handlers(settings: &Value) -> usize {
    let codex_states = settings["hooks"]["state"].as_object().into_iter().flatten();
    codex_states.filter(|(_, state)| state["enabled"] == false).count()
        + settings["disabledHooks"].as_array().map_or(0, Vec::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_each_switch_only_in_its_clients_settings() {
        let hooks = r#"{"hooks":{"PreToolUse":[{"hooks":[{"command":"pathrule-hook claude pre-tool-use"}]}]}}"#;
        let add_key = |before: &str, key: &str| hooks.replace(before, &format!("{key},{before}"));
        for (file, old_text, new_text, expected) in [
            (".claude/settings.json", "", r#"{"disableAllHooks": true}"#, true),
            (".claude/settings.json", "", r#"{"disableAllHooks": false}"#, false),
            (".claude/settings.json", r#"{"disableAllHooks":true}"#, r#"{"disableAllHooks":true,"a":1}"#, false),
            (".claude/settings.json", "", r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#, true),
            (".claude/settings.json", hooks, &add_key(r#""hooks":["#, r#""matcher":"Read""#), true),
            (".claude/settings.json", hooks, &add_key(r#""hooks":["#, r#""matcher":"*""#), false),
            (".claude/settings.json", hooks, &add_key(r#""command""#, r#""async":true"#), true),
            (".claude/settings.json", hooks, &format!("{hooks}}}"), true),
            (".claude/settings.json", hooks, "{}", true),
            (".codex/config.toml", "", "[features]\nhooks = false", true),
            (".codex/config.toml", "", "features.codex_hooks = false", true),
            (".codex/config.toml", "", "profile = 'a'\n[profiles.a.features]\nhooks = false", true),
            (".codex/config.toml", "", "[hooks.state.'a:stop:0:0']\nenabled = false", true),
            (".codex/config.toml", "", "[features]\nhooks = true\nother = false", false),
            (".gemini/settings.json", "", r#"{"hooksConfig": {"enabled": false}}"#, true),
            (".gemini/settings.json", "", r#"{"hooksConfig": {"disabled": ["pathrule-hook gemini stop"]}}"#, true),
            (".gemini/settings.json", "", r#"{"hooksConfig": {"disabled": ["lint"]}}"#, false),
            (".github/copilot/settings.json", "", r#"{"disableAllHooks": true}"#, true),
            (".vscode/settings.json", "", "{\n// Off\n\"chat.useHooks\": false,}", true),
            (".vscode/settings.json", "", r#"{"chat.hookFilesLocations": {".github/hooks": false}}"#, true),
            (".github/app.json", "", r#"{"features": {"hooks": false}}"#, false),
        ] {
            assert_eq!(disables_hook(Path::new(file), old_text, new_text), expected, "{file}: {new_text}");
        }
    }
}
