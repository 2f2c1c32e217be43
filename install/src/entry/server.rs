//! The definition of an MCP server entry, shared by the JSON and TOML editors.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

/// The name of the main executable, which is also the name of its MCP server.
pub const PROGRAM_NAME: &str = "pathrule";

/// The syntax of an MCP configuration file.
#[derive(Clone, Copy, PartialEq)]
pub enum McpConfigFormat {
    /// JSON, with the servers in the object at the given top-level key.
    Json(&'static str),
    /// TOML, with the servers in the `mcp_servers` table.
    Toml,
}

/// An MCP server that runs the `pathrule` executable.
#[derive(PartialEq)]
pub struct McpServerEntry {
    /// The syntax of the file that contains the entry.
    pub format: McpConfigFormat,
    /// The key of the entry in the server list.
    pub name: String,
    /// The name or path of the executable.
    pub program: String,
    /// The command-line arguments.
    pub args: Vec<String>,
    /// The client-specific fields, which are written only when the entry is created.
    pub extra_fields: Map<String, Value>,
}

/// Returns whether `command` is the `pathrule` executable, in any directory.
pub(super) fn is_pathrule_command(command: Option<&str>) -> bool {
    let file = command.and_then(|command| command.rsplit(['/', '\\']).next());
    file.is_some_and(|file| file.trim_end_matches(".exe") == PROGRAM_NAME)
}

impl McpServerEntry {
    /// Fails unless `existing_command`, from the entry with this server's name, is the `pathrule` executable.
    pub(super) fn ensure_pathrule_command(&self, existing_command: Option<&str>) -> Result<()> {
        ensure!(is_pathrule_command(existing_command), "another MCP server is named `{}`", self.name);
        Ok(())
    }
}
