//! The interface that each supported client implements.

use pathrule_shared::event;

use crate::entry::{ConfigEntry, McpConfigFile};
use crate::issue::InstallIssue;
use crate::settings_files::SettingsFiles;
use crate::target::InstallTarget;

/// A coding agent or editor that Pathrule can be installed into.
pub trait Client: Sync {
    /// Returns the value of `--client` that selects this client.
    fn get_name(&self) -> &'static str;

    /// Returns the product name, for messages.
    fn get_display_name(&self) -> &'static str;

    /// Returns the client to which the supervisor attributes this client's hook calls, or `None` if it has no hooks.
    fn get_hook_client(&self) -> Option<event::Client> {
        self.get_name().parse().ok()
    }

    /// Returns whether the client is installed on this machine. Files that Pathrule writes for another client must not
    /// make this true.
    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool;

    /// Returns whether the project has configuration for this client. Files that Pathrule writes for another client
    /// must not make this true.
    fn is_used_in_project(&self, _target: &InstallTarget) -> bool {
        false
    }

    /// Returns whether the client is used in the project or installed on this machine.
    fn is_detected(&self, target: &InstallTarget) -> bool {
        self.is_used_in_project(target) || self.is_installed_on_machine(target)
    }

    /// Lists the user-level files that configure MCP servers for every project.
    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile>;

    /// Builds every entry that this client needs at `target`. The hooks entry, if there is one, comes first.
    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry>;

    /// Returns whether Pathrule is installed for this client, given the result of [`Self::build_config_entries`].
    fn is_configured(&self, entries: &[ConfigEntry]) -> bool {
        entries.first().is_some_and(ConfigEntry::is_present)
    }

    /// Returns what the user must do after the installation, if anything.
    fn get_next_step(&self, _target: &InstallTarget) -> Option<&'static str> {
        None
    }

    /// Lists the files in which a setting can turn the client's hooks off.
    fn list_settings_files(&self, _target: &InstallTarget) -> SettingsFiles {
        SettingsFiles::default()
    }

    /// Finds the other conditions, such as missing trust, that prevent Pathrule's hooks from running.
    fn find_install_issues(&self, _target: &InstallTarget, _entries: &[ConfigEntry]) -> Vec<InstallIssue> {
        Vec::new()
    }
}
