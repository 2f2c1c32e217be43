//! Builds the entries that several clients share: hooks, MCP servers and instruction blocks.

use std::path::Path;

use pathrule_shared::event::{self, HookName};
use pathrule_shared::instructions::{self, RULE_FILE_STEM};
use serde_json::Value;

use super::client::Client;
use super::file_names::{
    AGENTS_FILE, CLAUDE_INSTRUCTIONS_FILES, CODEX_OVERRIDE_FILE, COPILOT_INSTRUCTIONS_FILE, GEMINI_INSTRUCTIONS_FILE,
};
use crate::command::HookCommand;
use crate::entry::{
    ConfigEntry, ConfigEntryContent, HookFileLayout, HookHandler, HooksEntry, McpConfigFile, TextBlock,
};
use crate::target::InstallTarget;

/// A hooks file, independent of the JSON form of its handlers.
pub struct HookFile<'a> {
    /// The client name in each hook command.
    pub client: event::Client,
    /// The JSON structure of the file.
    pub layout: HookFileLayout,
    /// The path of the file.
    pub file: &'a Path,
    /// Whether the file is meant to be committed.
    pub is_version_controlled: bool,
}

impl HookFile<'_> {
    /// Builds the entry with one handler for each of `events`, which pair the client's event name with Pathrule's.
    pub fn into_config_entry(
        self,
        target: &InstallTarget,
        events: impl IntoIterator<Item = (&'static str, HookName)>,
        build_handler_json: impl Fn(&HookCommand) -> Value,
    ) -> ConfigEntry {
        let Self { client, layout, file, is_version_controlled } = self;
        let handlers = events.into_iter().map(|(event_name, hook_name)| {
            let command = HookCommand::new(target, is_version_controlled, client, hook_name);
            HookHandler { event_name, json: build_handler_json(&command), command }
        });
        ConfigEntryContent::Hooks(HooksEntry { client, layout, handlers: handlers.collect() })
            .into_config_entry(file, target.is_user_level())
    }
}

/// Lists every hook except `excluded_hooks`, each with Claude Code's name for its event.
pub fn list_claude_events_except(excluded_hooks: &[HookName]) -> impl Iterator<Item = (&'static str, HookName)> {
    HookName::ALL
        .iter()
        .filter(|hook_name| !excluded_hooks.contains(hook_name))
        .map(|hook_name| (hook_name.get_claude_event_name(), *hook_name))
}

/// Builds the `pathrule mcp` entry in the project file that `get_project_config` returns for the project root, or in
/// the user-level files if `target` is not a project.
pub fn build_server_entries(
    client: &dyn Client,
    target: &InstallTarget,
    get_project_config: impl FnOnce(&Path) -> McpConfigFile,
) -> Vec<ConfigEntry> {
    match &target.project {
        Some(project) => vec![get_project_config(&project.root).into_pathrule_entry(target)],
        None => build_user_server_entries(client, target),
    }
}

/// Builds a `pathrule mcp` entry for each user-level MCP configuration file of `client`.
pub fn build_user_server_entries(client: &dyn Client, target: &InstallTarget) -> Vec<ConfigEntry> {
    client.list_user_mcp_configs(target).into_iter().map(|config| config.into_pathrule_entry(target)).collect()
}

/// Builds the managed notice for the first of `file_names` that exists in the project, or else for the last.
///
/// Returns `None` for a user-level target, because a user-level instruction file is also loaded in projects that do not
/// use Pathrule.
pub fn build_notice_entry(target: &InstallTarget, file_names: &[&str]) -> Option<ConfigEntry> {
    let root = &target.project.as_ref()?.root;
    let file = file_names.iter().find(|file| root.join(file).is_file()).or(file_names.last())?;
    Some(
        ConfigEntryContent::TextBlock(TextBlock::from_markdown("", instructions::MANAGED_BLOCK_TEXT))
            .into_config_entry(root.join(file), false),
    )
}

/// Lists a notice entry for every known instruction file. The project may have gained another instruction file since
/// the installation, so the notice may be in any of them.
pub fn list_candidate_notice_entries(target: &InstallTarget) -> impl Iterator<Item = ConfigEntry> {
    let file_names = [AGENTS_FILE, CODEX_OVERRIDE_FILE, COPILOT_INSTRUCTIONS_FILE, GEMINI_INSTRUCTIONS_FILE];
    file_names.into_iter().chain(CLAUDE_INSTRUCTIONS_FILES).filter_map(|name| build_notice_entry(target, &[name]))
}

/// Builds the block of agent instructions for a client whose hooks cannot deliver them. `front_matter` starts `file` if
/// it is created.
pub fn build_agent_instructions_entry(file: &Path, front_matter: &'static str, target: &InstallTarget) -> ConfigEntry {
    ConfigEntryContent::TextBlock(TextBlock::from_markdown(front_matter, instructions::INSTRUCTIONS_WITHOUT_HOOKS))
        .into_config_entry(file, target.is_user_level())
}

/// Returns the name of Pathrule's file in a client's rules directory.
pub fn get_rule_file_name() -> String {
    format!("{RULE_FILE_STEM}.md")
}

/// Returns whether `name` ends in `.md`. Project settings may name the instruction file, and must not be able to direct
/// the notice into a script.
pub fn is_markdown_file_name(name: &str) -> bool {
    pathrule_workspace::layout::has_markdown_extension(name)
}
