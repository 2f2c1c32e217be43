//! The configuration of Cline. No hooks are installed, because a Cline hook can deny a tool call only by ending the
//! run.

use std::path::PathBuf;

use super::builders::{build_agent_instructions_entry, build_user_server_entries, get_rule_file_name};
use super::client::Client;
use super::vscode;
use crate::entry::{ConfigEntry, McpConfigFile};
use crate::target::{InstallTarget, is_on_search_path};

/// Cline.
pub struct Cline;

impl Client for Cline {
    fn get_name(&self) -> &'static str {
        "cline"
    }

    fn get_display_name(&self) -> &'static str {
        "Cline"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        target.home_directory.join(".cline").exists()
            || list_settings_directories(target).iter().any(|directory| directory.exists())
            || is_on_search_path("cline")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[".clinerules"])
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        McpConfigFile::find_in_directories(list_settings_directories(target), "cline_mcp_settings.json")
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        let rules_path = match &target.project {
            Some(project) => project.root.join(".clinerules"),
            None => dirs::document_dir().unwrap_or_else(|| target.home_directory.join("Documents")).join("Cline/Rules"),
        };
        // In the legacy layout, `rules_path` is a single file.
        let file = if rules_path.is_file() { rules_path } else { rules_path.join(get_rule_file_name()) };
        [build_agent_instructions_entry(&file, "", target)]
            .into_iter()
            .chain(build_user_server_entries(self, target))
            .collect()
    }
}

/// Lists Cline's settings directory, then its legacy directory in each editor that can host it.
fn list_settings_directories(target: &InstallTarget) -> Vec<PathBuf> {
    let forks =
        ["VSCodium/User", "Cursor/User", "Windsurf/User"].map(|directory| target.app_config_directory.join(directory));
    let editors = vscode::list_settings_directories(target).into_iter().chain(forks);
    let legacy_directories = editors.map(|editor| editor.join("globalStorage/saoudrizwan.claude-dev/settings"));
    [target.home_directory.join(".cline/data/settings")].into_iter().chain(legacy_directories).collect()
}
