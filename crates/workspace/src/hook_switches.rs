//! The client settings that turn hooks off. `pathrule doctor` reports them, and the hook asks before an agent sets one.

use std::path::Path;

use serde_json::Value;

/// A setting that can prevent a client from running Pathrule's hooks.
pub struct HookSwitch {
    /// The `--client` names of the clients that obey it, separated by spaces.
    clients: &'static str,
    /// The keys that lead to the setting, separated by `/`.
    key_path: &'static str,
    /// Returns whether a value turns the hooks off.
    is_disabling_value: fn(&Value) -> bool,
    /// The files and installations for which it takes effect.
    pub scope: SwitchScope,
}

/// Where a [`HookSwitch`] takes effect.
#[derive(Clone, Copy, PartialEq)]
pub enum SwitchScope {
    /// The file of highest precedence that has the setting decides.
    Layered,
    /// The values of all files are merged.
    Merged,
    /// Only an administrator's file can set it.
    Managed,
    /// It disables only the hooks installed in the project.
    ProjectHooks,
    /// It disables only the hooks installed for the user.
    UserHooks,
}

const fn define_switch(
    clients: &'static str,
    key_path: &'static str,
    is_disabling_value: fn(&Value) -> bool,
    scope: SwitchScope,
) -> HookSwitch {
    HookSwitch { clients, key_path, is_disabling_value, scope }
}

const HOOK_SWITCHES: &[HookSwitch] = &[
    define_switch("claude copilot", "disableAllHooks", is_true, SwitchScope::Layered),
    define_switch("claude copilot vscode", "allowManagedHooksOnly", is_true, SwitchScope::Managed),
    define_switch("claude copilot vscode", "strictPluginOnlyCustomization", includes_hooks, SwitchScope::Managed),
    define_switch("claude", "env/CLAUDE_CODE_SIMPLE", is_enabled_variable, SwitchScope::Layered),
    define_switch("claude", "env/CLAUDE_CODE_SAFE_MODE", is_enabled_variable, SwitchScope::Layered),
    define_switch("codex", "features/hooks", is_false, SwitchScope::Layered),
    define_switch("codex", "features/codex_hooks", is_false, SwitchScope::Layered),
    define_switch("codex", "allow_managed_hooks_only", is_true, SwitchScope::Managed),
    define_switch("gemini", "hooksConfig/enabled", is_false, SwitchScope::Layered),
    define_switch("gemini", "hooksConfig/disabled", names_pathrule, SwitchScope::Merged),
    define_switch("vscode", "chat.useHooks", is_false, SwitchScope::Layered),
    define_switch(
        "vscode",
        "chat.hookFilesLocations",
        |value| value[".github/hooks"] == false,
        SwitchScope::ProjectHooks,
    ),
    define_switch(
        "vscode",
        "chat.hookFilesLocations",
        |value| value["~/.copilot/hooks"] == false,
        SwitchScope::UserHooks,
    ),
];

/// Each client's name, with the names of the directories that contain its project, user and managed settings.
const SETTINGS_DIRECTORIES: [(&str, &[&str]); 5] = [
    ("claude", &[".claude", "claude-code", "ClaudeCode", "managed-settings.d"]),
    ("codex", &[".codex", "codex", "Codex"]),
    ("copilot", &[".copilot", "copilot", "github-copilot", "GitHubCopilot"]),
    ("gemini", &[".gemini", "gemini-cli", "GeminiCli"]),
    ("vscode", &[".vscode", "User", "Machine"]),
];

fn is_true(value: &Value) -> bool {
    *value == true
}

fn is_false(value: &Value) -> bool {
    *value == false
}

fn is_enabled_variable(value: &Value) -> bool {
    matches!(value.to_string().to_lowercase().trim_matches('"'), "1" | "true" | "yes" | "on")
}

fn includes_hooks(value: &Value) -> bool {
    is_true(value) || value.as_array().is_some_and(|names| names.iter().any(|name| name == "hooks"))
}

fn names_pathrule(value: &Value) -> bool {
    value.is_array() && value.to_string().contains("pathrule")
}

impl HookSwitch {
    /// Iterates over the switches of the client whose `--client` name is `client`.
    pub fn iter_for_client(client: &str) -> impl Iterator<Item = &'static Self> {
        HOOK_SWITCHES.iter().filter(move |switch| switch.clients.split(' ').any(|name| name == client))
    }

    /// Returns the setting's dotted name.
    pub fn get_name(&self) -> String {
        self.key_path.replace('/', ".")
    }

    /// Returns the setting's own key, without those of the tables that contain it.
    pub fn get_key(&self) -> &'static str {
        self.key_path.rsplit('/').next().unwrap_or_default()
    }

    /// Returns whether `settings` turns the hooks off, or `None` if it lacks the setting. The profile that `settings`
    /// selects takes precedence, as in Codex.
    pub fn evaluate_settings(&self, settings: &Value) -> Option<bool> {
        let profile = &settings["profiles"][settings["profile"].as_str().unwrap_or_default()];
        let pointer = format!("/{}", self.key_path);
        profile.pointer(&pointer).or_else(|| settings.pointer(&pointer)).map(self.is_disabling_value)
    }
}

/// Returns the `--client` name of the client whose settings `file` contains, judging by its path.
pub fn find_settings_client(file: &Path) -> Option<&'static str> {
    let extension = file.extension().filter(|extension| *extension == "json" || *extension == "toml")?;
    let directory = file.parent()?.file_name()?;
    let (client, _) = SETTINGS_DIRECTORIES.iter().find(|(_, names)| names.iter().any(|name| directory == *name))?;
    ((*client == "codex") == (extension == "toml")).then_some(client)
}

/// Parses `text` as TOML or as JSON with comments, according to the extension of `file`. Returns null if it is invalid.
pub fn parse_settings(file: &Path, text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    if file.extension().is_some_and(|extension| extension == "toml") {
        return toml_edit::de::from_str(text).unwrap_or_default();
    }
    let root = jsonc_parser::cst::CstRootNode::parse(text, &jsonc_parser::ParseOptions::default());
    root.ok().and_then(|root| root.to_serde_value()).unwrap_or_default()
}

/// Lists the keys in the hooks file `settings` that keep a Pathrule handler from seeing or denying every tool call,
/// once per handler.
pub fn list_handler_restrictions(settings: &Value) -> Vec<&'static str> {
    let mut restrictions = Vec::new();
    let events = settings.get("hooks").unwrap_or(settings).as_object().into_iter().flatten();
    for (event, groups) in events {
        for group in groups.as_array().into_iter().flatten() {
            for handler in group["hooks"].as_array().map_or(std::slice::from_ref(group), Vec::as_slice) {
                let command = handler["command"].as_str().or_else(|| handler["bash"].as_str()).unwrap_or_default();
                if !command.contains("pathrule-hook") {
                    continue;
                }
                let matches_all = matches!(group["matcher"].as_str(), None | Some("" | "*" | ".*"));
                let conditions = [
                    ("matcher", event.contains("Tool") && !matches_all),
                    ("if", handler.get("if").is_some()),
                    ("async", is_true(&handler["async"])),
                    // In one of Copilot's hook files, it applies to that file only.
                    ("disableAllHooks", settings.get("version").is_some() && is_true(&settings["disableAllHooks"])),
                ];
                restrictions.extend(conditions.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key));
            }
        }
    }
    restrictions
}
