//! The configuration of GitHub Copilot CLI.

use std::path::{Path, PathBuf};

use pathrule_shared::{env, event};
use serde_json::{Value, json};

use super::builders::{HookFile, build_notice_entry, build_server_entries, list_claude_events_except};
use super::claude;
use super::client::Client;
use super::file_names::{AGENTS_FILE, COPILOT_INSTRUCTIONS_FILE, COPILOT_MCP_CONFIG_FILE};
use crate::command::HOOK_TIMEOUT_SECONDS;
use crate::entry::{ConfigEntry, HookFileLayout, McpConfigFile, read_json};
use crate::issue::InstallIssue;
use crate::settings_files::{self, SettingsFiles};
use crate::target::{InstallTarget, is_on_search_path};

const HOOK_FILE: &str = "pathrule.json";

/// GitHub Copilot CLI.
pub struct Copilot;

impl Client for Copilot {
    fn get_name(&self) -> &'static str {
        "copilot"
    }

    fn get_display_name(&self) -> &'static str {
        "Copilot CLI"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        is_directory_used_externally(&get_config_directory(target), "hooks") || is_on_search_path("copilot")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[COPILOT_INSTRUCTIONS_FILE, ".github/instructions", COPILOT_MCP_CONFIG_FILE])
            || target
                .project
                .as_ref()
                .is_some_and(|project| is_directory_used_externally(&project.root.join(".github/hooks"), HOOK_FILE))
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        vec![
            McpConfigFile::from_user_path(get_config_directory(target).join("mcp-config.json"))
                .with_extra_field("tools", ["*"].as_slice()),
        ]
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        let servers = build_server_entries(self, target, |root| {
            let get_copilot_config = || McpConfigFile::from_project_path(root.join(COPILOT_MCP_CONFIG_FILE));
            let claude_config = claude::get_project_mcp_config(root);
            let uses_copilot_config = (get_copilot_config().file.exists() && !claude_config.file.exists())
                || get_copilot_config().into_pathrule_entry(target).is_present();
            if uses_copilot_config { get_copilot_config() } else { claude_config }
        });
        add_shared_entries(target, servers)
    }

    fn is_configured(&self, entries: &[ConfigEntry]) -> bool {
        has_hooks_and_server(entries)
    }

    fn get_next_step(&self, target: &InstallTarget) -> Option<&'static str> {
        (!target.is_user_level())
            .then_some("start it in the root and trust that directory, or it skips the project's hooks.")
    }

    fn list_settings_files(&self, target: &InstallTarget) -> SettingsFiles {
        let project_files = [
            ".github/copilot/settings.local.json",
            ".github/copilot/settings.json",
            ".claude/settings.local.json",
            ".claude/settings.json",
        ];
        let mut unmanaged = settings_files::list_project_files(target, &project_files);
        unmanaged.extend(["settings.json", "config.json"].map(|name| get_config_directory(target).join(name)));
        SettingsFiles { managed: list_managed_settings(), unmanaged }
    }

    fn find_install_issues(&self, target: &InstallTarget, _: &[ConfigEntry]) -> Vec<InstallIssue> {
        let Some(project) = &target.project else { return Vec::new() };
        let config = read_json(&get_config_directory(target).join("config.json"));
        if let Some(trusted_directories) = config["trustedFolders"].as_array()
            && trusted_directories.iter().filter_map(Value::as_str).any(|directory| project.root.starts_with(directory))
        {
            return Vec::new();
        }
        vec![InstallIssue::new(
            "this directory is not trusted, so it skips the project's hooks",
            "start `copilot` in the project's root and have it remember the directory",
        )]
    }
}

/// Returns the hooks entry, `servers` and the notice entry, in that order. Copilot CLI and VS Code share the hooks and
/// the notice, and both accept Claude Code's event names.
pub fn add_shared_entries(target: &InstallTarget, servers: Vec<ConfigEntry>) -> Vec<ConfigEntry> {
    let directory =
        target.project.as_ref().map_or_else(|| get_config_directory(target), |project| project.root.join(".github"));
    let (file, is_version_controlled) = (&directory.join("hooks").join(HOOK_FILE), !target.is_user_level());
    let hooks =
        HookFile { client: event::Client::Copilot, layout: HookFileLayout::FlatVersioned, file, is_version_controlled }
            .into_config_entry(target, list_claude_events_except(&[]), |command| {
                let (bash, powershell) = (command.format_posix(), command.format_portable());
                json!({ "type": "command", "bash": bash, "powershell": powershell, "timeoutSec": HOOK_TIMEOUT_SECONDS })
            });
    [hooks]
        .into_iter()
        .chain(servers)
        .chain(build_notice_entry(target, &[COPILOT_INSTRUCTIONS_FILE, AGENTS_FILE]))
        .collect()
}

/// Returns whether the hooks entry and the first server entry are present. The hooks are shared, so only the server
/// entry identifies the client.
pub fn has_hooks_and_server(entries: &[ConfigEntry]) -> bool {
    entries.iter().take(2).all(ConfigEntry::is_present)
}

/// Lists the administrator's settings files, which Copilot CLI and VS Code share.
pub fn list_managed_settings() -> Vec<PathBuf> {
    settings_files::list_managed_settings(&settings_files::get_managed_directory("github-copilot", "GitHubCopilot"))
}

fn get_config_directory(target: &InstallTarget) -> PathBuf {
    target.resolve_client_directory(env::COPILOT_HOME, ".copilot")
}

/// Returns whether `directory` exists for a reason other than `managed_name`, which an installation for another client
/// creates in it.
fn is_directory_used_externally(directory: &Path, managed_name: &str) -> bool {
    let names =
        directory.read_dir().map(|entries| entries.flatten().map(|entry| entry.file_name()).collect::<Vec<_>>());
    names.is_ok_and(|names| names != [managed_name])
}
