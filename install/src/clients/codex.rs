//! The configuration of Codex.

use std::path::PathBuf;

use pathrule_shared::env;
use pathrule_shared::event::{self, HookName};
use serde_json::{Value, json};

use super::builders::{
    HookFile, build_notice_entry, build_server_entries, is_markdown_file_name, list_claude_events_except,
};
use super::client::Client;
use super::file_names::{AGENTS_FILE, CODEX_OVERRIDE_FILE};
use crate::command::HOOK_TIMEOUT_SECONDS;
use crate::entry::{
    ConfigEntry, ConfigEntryContent, HookFileLayout, McpConfigFile, McpConfigFormat, read_json, read_toml,
};
use crate::issue::InstallIssue;
use crate::settings_files::{self, SettingsFiles};
use crate::target::{InstallTarget, is_on_search_path};

const PROJECT_CONFIG_FILE: &str = ".codex/config.toml";

/// Codex.
pub struct Codex;

impl Client for Codex {
    fn get_name(&self) -> &'static str {
        "codex"
    }

    fn get_display_name(&self) -> &'static str {
        "Codex"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        get_config_directory(target).exists() || is_on_search_path("codex")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[".codex"])
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        vec![apply_codex_format(McpConfigFile::from_user_path(get_user_config_path(target)))]
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        // In a worktree, Codex reads only the main checkout's hooks.
        let directory = target
            .project
            .as_ref()
            .map_or_else(|| get_config_directory(target), |project| project.main_checkout.join(".codex"));
        let (file, is_version_controlled) = (&directory.join("hooks.json"), !target.is_user_level());
        let hook_file =
            HookFile { client: event::Client::Codex, layout: HookFileLayout::Grouped, file, is_version_controlled };
        let events = list_claude_events_except(&[HookName::PostToolFailure, HookName::PreCompact]);
        let hooks = hook_file.into_config_entry(target, events, |command| {
            let (posix, windows) = (command.format_posix(), command.format_invocation());
            json!({ "type": "command", "command": posix, "commandWindows": windows, "timeout": HOOK_TIMEOUT_SECONDS })
        });
        let servers = build_server_entries(self, target, |root| {
            apply_codex_format(McpConfigFile::from_project_path(root.join(PROJECT_CONFIG_FILE)))
        });
        [hooks].into_iter().chain(servers).chain(build_instructions_entry(target)).collect()
    }

    fn get_next_step(&self, target: &InstallTarget) -> Option<&'static str> {
        if target.is_user_level() {
            Some("review and trust the hooks with `/hooks`. Until then it skips them silently.")
        } else {
            Some("trust this directory, then review the hooks with `/hooks`. Until then it skips them silently.")
        }
    }

    fn list_settings_files(&self, target: &InstallTarget) -> SettingsFiles {
        let directory = PathBuf::from(if cfg!(windows) { r"C:\ProgramData\OpenAI\Codex" } else { "/etc/codex" });
        let managed = ["requirements.toml", "managed_config.toml"].map(|name| directory.join(name)).into();
        let mut unmanaged = settings_files::list_project_files(target, &[PROJECT_CONFIG_FILE]);
        unmanaged.extend([get_user_config_path(target), directory.join("config.toml")]);
        SettingsFiles { managed, unmanaged }
    }

    fn find_install_issues(&self, target: &InstallTarget, entries: &[ConfigEntry]) -> Vec<InstallIssue> {
        let config = read_toml(&get_user_config_path(target));
        let mut issues = Vec::new();
        if let Some(project) = &target.project
            && config["projects"][&*project.main_checkout.to_string_lossy()]["trust_level"] != "trusted"
        {
            let hint = "start `codex` here and trust the directory when it asks";
            issues.push(InstallIssue::new("this project is not trusted", hint));
        }
        let ConfigEntry { file, content: ConfigEntryContent::Hooks(hooks), .. } = &entries[0] else { return issues };
        let settings = read_json(file);
        if settings.get("version").is_some() {
            let message = format!("it ignores {}", target.format_path(file));
            issues.push(InstallIssue::new(message, "remove the `version` key from that file"));
        }
        let mut untrusted_events = Vec::new();
        for handler in &hooks.handlers {
            let Some((group_index, handler_index, _)) = hooks.find_installed_handler(&settings, handler) else {
                continue;
            };
            let key = format!("{}:{}:{group_index}:{handler_index}", file.display(), to_snake_case(handler.event_name));
            let state = &config["hooks"]["state"][key];
            if !state["trusted_hash"].is_string() || state["enabled"] == false {
                untrusted_events.push(handler.event_name);
            }
        }
        if !untrusted_events.is_empty() {
            let message =
                format!("these hooks are not trusted in {}: {}", target.format_path(file), untrusted_events.join(", "));
            issues.push(InstallIssue::new(message, "review them with `/hooks` in Codex"));
        }
        issues
    }
}

/// Selects the TOML format, and forwards the variables that locate the state directory. Codex hides most of the
/// environment from an MCP server, which would otherwise use a different state directory than the hooks.
fn apply_codex_format(config: McpConfigFile) -> McpConfigFile {
    config
        .with_format(McpConfigFormat::Toml)
        .with_extra_field("env_vars", [env::PATHRULE_HOME, "XDG_STATE_HOME"].as_slice())
}

/// Builds the notice entry. An existing fallback file is preferred to a new `AGENTS.md`, which would disable it.
fn build_instructions_entry(target: &InstallTarget) -> Option<ConfigEntry> {
    let config_paths = [target.project.as_ref()?.root.join(PROJECT_CONFIG_FILE), get_user_config_path(target)];
    let configs = config_paths.map(|path| read_toml(&path));
    let mut file_names = vec![CODEX_OVERRIDE_FILE, AGENTS_FILE];
    if let Some(fallbacks) = configs.iter().find_map(|config| config["project_doc_fallback_filenames"].as_array()) {
        file_names.extend(fallbacks.iter().filter_map(Value::as_str).filter(|name| is_markdown_file_name(name)));
    }
    // The last name is the file to create if none exists.
    file_names.push(AGENTS_FILE);
    build_notice_entry(target, &file_names)
}

/// Converts the PascalCase `event_name` to snake_case.
fn to_snake_case(event_name: &str) -> String {
    let mut snake_case = String::new();
    for character in event_name.chars() {
        if character.is_uppercase() && !snake_case.is_empty() {
            snake_case.push('_');
        }
        snake_case.extend(character.to_lowercase());
    }
    snake_case
}

fn get_config_directory(target: &InstallTarget) -> PathBuf {
    target.resolve_client_directory(env::CODEX_HOME, ".codex")
}

fn get_user_config_path(target: &InstallTarget) -> PathBuf {
    get_config_directory(target).join("config.toml")
}
