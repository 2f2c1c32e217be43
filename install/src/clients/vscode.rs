//! The configuration of GitHub Copilot in VS Code. It shares the hooks of Copilot CLI, and has its own MCP server list.

use std::path::PathBuf;

use pathrule_shared::event;

use super::builders::build_server_entries;
use super::client::Client;
use super::copilot;
use crate::entry::{ConfigEntry, McpConfigFile, McpConfigFormat};
use crate::settings_files::{self, SettingsFiles};
use crate::target::{InstallTarget, is_on_search_path};

/// GitHub Copilot in VS Code.
pub struct VsCode;

impl Client for VsCode {
    fn get_name(&self) -> &'static str {
        "vscode"
    }

    fn get_display_name(&self) -> &'static str {
        "VS Code"
    }

    fn get_hook_client(&self) -> Option<event::Client> {
        Some(event::Client::Copilot)
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        list_settings_directories(target).iter().any(|directory| directory.exists()) || is_on_search_path("code")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[".vscode"])
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        McpConfigFile::find_in_directories(list_settings_directories(target), "mcp.json")
            .into_iter()
            .map(apply_vscode_format)
            .collect()
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        let servers = build_server_entries(self, target, |root| {
            apply_vscode_format(McpConfigFile::from_project_path(root.join(".vscode/mcp.json")))
        });
        copilot::add_shared_entries(target, servers)
    }

    fn list_settings_files(&self, target: &InstallTarget) -> SettingsFiles {
        let mut unmanaged = settings_files::list_project_files(target, &[".vscode/settings.json"]);
        unmanaged.push(target.home_directory.join(".vscode-server/data/Machine/settings.json"));
        unmanaged.extend(list_settings_directories(target).iter().map(|directory| directory.join("settings.json")));
        SettingsFiles { managed: copilot::list_managed_settings(), unmanaged }
    }

    fn is_configured(&self, entries: &[ConfigEntry]) -> bool {
        copilot::has_hooks_and_server(entries)
    }
}

fn apply_vscode_format(config: McpConfigFile) -> McpConfigFile {
    config.with_format(McpConfigFormat::Json("servers")).with_extra_field("type", "stdio")
}

/// Lists the settings directories of the stable build, the Insiders build and the remote server.
pub fn list_settings_directories(target: &InstallTarget) -> Vec<PathBuf> {
    let builds = ["Code/User", "Code - Insiders/User"].map(|directory| target.app_config_directory.join(directory));
    builds.into_iter().chain([target.home_directory.join(".vscode-server/data/User")]).collect()
}
