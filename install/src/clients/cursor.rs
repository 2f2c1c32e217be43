//! The configuration of Cursor.

use pathrule_shared::event::{self, HookName};
use serde_json::json;

use super::builders::{HookFile, build_notice_entry, build_server_entries};
use super::client::Client;
use super::file_names::AGENTS_FILE;
use crate::command::HOOK_TIMEOUT_SECONDS;
use crate::entry::{ConfigEntry, HookFileLayout, McpConfigFile};
use crate::target::{InstallTarget, is_on_search_path};

/// Cursor ignores the whole hooks file if it contains an unknown event name.
const HOOK_EVENTS: [(&str, HookName); 8] = [
    ("sessionStart", HookName::SessionStart),
    ("beforeSubmitPrompt", HookName::PromptSubmit),
    ("preToolUse", HookName::PreToolUse),
    // Only this event names the server of an MCP tool.
    ("beforeMCPExecution", HookName::PreToolUse),
    ("postToolUse", HookName::PostToolUse),
    ("postToolUseFailure", HookName::PostToolFailure),
    ("stop", HookName::Stop),
    ("preCompact", HookName::PreCompact),
];

/// Cursor.
pub struct Cursor;

impl Client for Cursor {
    fn get_name(&self) -> &'static str {
        "cursor"
    }

    fn get_display_name(&self) -> &'static str {
        "Cursor"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        target.home_directory.join(".cursor").exists()
            || is_on_search_path("cursor")
            || is_on_search_path("cursor-agent")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[".cursor", ".cursorrules"])
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        vec![McpConfigFile::from_user_path(target.home_directory.join(".cursor/mcp.json"))]
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        let base_directory = target.project.as_ref().map_or(&target.home_directory, |project| &project.root);
        let (file, is_version_controlled) = (&base_directory.join(".cursor/hooks.json"), !target.is_user_level());
        let hooks = HookFile {
            client: event::Client::Cursor,
            layout: HookFileLayout::FlatVersioned,
            file,
            is_version_controlled,
        }
        .into_config_entry(
            target,
            HOOK_EVENTS,
            // Cursor appends the payload as a heredoc, or prepends a PowerShell pipe, so the hook must be the only
            // command. A missing executable blocks nothing, because only exit status 2 denies a call.
            |command| json!({ "command": command.format_invocation(), "timeout": HOOK_TIMEOUT_SECONDS }),
        );
        let servers =
            build_server_entries(self, target, |root| McpConfigFile::from_project_path(root.join(".cursor/mcp.json")));
        [hooks].into_iter().chain(servers).chain(build_notice_entry(target, &[AGENTS_FILE])).collect()
    }

    fn get_next_step(&self, _: &InstallTarget) -> Option<&'static str> {
        Some("enable the `pathrule` MCP server in its settings.")
    }
}
