//! Describes a client's MCP configuration file, and builds Pathrule's entries for it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::config_entry::{ConfigEntry, ConfigEntryContent};
use super::server::{McpConfigFormat, McpServerEntry, PROGRAM_NAME};
use crate::target::InstallTarget;

/// A file in which a client lists its MCP servers.
pub struct McpConfigFile {
    /// The path of the file.
    pub file: PathBuf,
    format: McpConfigFormat,
    is_user_level: bool,
    /// The fields that this client needs in an entry, in addition to `command` and `args`.
    extra_fields: Map<String, Value>,
}

impl McpConfigFile {
    /// Describes a project-level JSON `file` with an `mcpServers` object.
    pub fn from_project_path(file: PathBuf) -> Self {
        Self { file, format: McpConfigFormat::Json("mcpServers"), is_user_level: false, extra_fields: Map::new() }
    }

    /// Describes a user-level JSON `file` with an `mcpServers` object.
    pub fn from_user_path(file: PathBuf) -> Self {
        Self { is_user_level: true, ..Self::from_project_path(file) }
    }

    /// Returns the user-level file `file_name` in each of `directories` that exists, or in the first if none exists.
    pub fn find_in_directories(mut directories: Vec<PathBuf>, file_name: &str) -> Vec<Self> {
        if directories.iter().any(|directory| directory.is_dir()) {
            directories.retain(|directory| directory.is_dir());
        } else {
            directories.truncate(1);
        }
        directories.iter().map(|directory| Self::from_user_path(directory.join(file_name))).collect()
    }

    /// Sets the syntax of the file.
    pub fn with_format(self, format: McpConfigFormat) -> Self {
        Self { format, ..self }
    }

    /// Adds a field to every entry that is created in this file.
    pub fn with_extra_field(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.extra_fields.insert(key.into(), value.into());
        self
    }

    /// Builds the entry for `pathrule mcp`. If a user-level file serves one project, the entry names the workspace,
    /// because the client starts its servers in an unspecified directory.
    pub fn into_pathrule_entry(self, target: &InstallTarget) -> ConfigEntry {
        if self.is_user_level
            && let Some(project) = &target.project
        {
            let name = build_workspace_server_name(&project.workspace_root);
            let args = vec!["-C".into(), project.workspace_root.to_string_lossy().into(), "mcp".into()];
            return self.into_server_entry(target, &name, args);
        }
        self.into_server_entry(target, PROGRAM_NAME, vec!["mcp".into()])
    }

    /// Builds the entry for a server `name` that runs `pathrule` with `args`.
    pub fn into_server_entry(self, target: &InstallTarget, name: &str, args: Vec<String>) -> ConfigEntry {
        let Self { file, format, is_user_level, extra_fields } = self;
        let program = target.get_program_path(PROGRAM_NAME, !is_user_level);
        ConfigEntryContent::McpServer(McpServerEntry { format, name: name.into(), program, args, extra_fields })
            .into_config_entry(file, is_user_level)
    }
}

/// Builds a server name that is unique to the workspace at `root`. It is short because clients include it in each tool
/// name, which is limited to 64 characters.
fn build_workspace_server_name(root: &Path) -> String {
    let directory = root.file_name().unwrap_or_default().to_string_lossy();
    let label: String = directory.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
    format!("{PROGRAM_NAME}-{label}-{:06x}", xxh3_64(root.as_os_str().as_encoded_bytes()) >> 40)
}
