//! The configuration of Claude Desktop's chat, which supports only MCP.

use std::path::PathBuf;

use super::builders::build_user_server_entries;
use super::client::Client;
use crate::entry::{ConfigEntry, McpConfigFile};
use crate::target::InstallTarget;

/// Claude Desktop.
pub struct ClaudeDesktop;

impl Client for ClaudeDesktop {
    fn get_name(&self) -> &'static str {
        "claude-desktop"
    }

    fn get_display_name(&self) -> &'static str {
        "Claude Desktop"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        list_settings_directories(target).iter().any(|directory| directory.exists())
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        McpConfigFile::find_in_directories(list_settings_directories(target), "claude_desktop_config.json")
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        build_user_server_entries(self, target)
    }

    fn get_next_step(&self, _: &InstallTarget) -> Option<&'static str> {
        Some("quit and reopen it.")
    }
}

/// Lists the standard settings directory, then the separate one of each Microsoft Store installation.
fn list_settings_directories(target: &InstallTarget) -> Vec<PathBuf> {
    let mut directories = vec![target.app_config_directory.join("Claude")];
    if let Some(local_data_directory) = dirs::data_local_dir()
        && let Ok(packages) = local_data_directory.join("Packages").read_dir()
    {
        for package in packages.flatten() {
            if package.file_name().to_string_lossy().starts_with("Claude_") {
                directories.push(package.path().join("LocalCache/Roaming/Claude"));
            }
        }
    }
    directories
}
