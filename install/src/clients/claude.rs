//! The configuration of Claude Code.

use std::path::{Path, PathBuf};

use pathrule_shared::env;
use pathrule_shared::event::{self, HookName};
use serde_json::json;

use super::builders::{HookFile, build_notice_entry, build_server_entries, list_claude_events_except};
use super::client::Client;
use super::file_names::{AGENTS_FILE, CLAUDE_INSTRUCTIONS_FILES, COPILOT_MCP_CONFIG_FILE};
use crate::command::HOOK_TIMEOUT_SECONDS;
use crate::entry::{ConfigEntry, ConfigEntryContent, HookFileLayout, McpConfigFile, TextBlock, read_text};
use crate::settings_files::{self, SettingsFiles};
use crate::target::{InstallTarget, is_on_search_path};

/// Unlike `settings.json`, this file in the main checkout is loaded from every subdirectory and worktree.
const LOCAL_SETTINGS_FILE: &str = ".claude/settings.local.json";

/// Claude Code.
pub struct Claude;

impl Client for Claude {
    fn get_name(&self) -> &'static str {
        "claude"
    }

    fn get_display_name(&self) -> &'static str {
        "Claude Code"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        get_config_directory(target).exists() || is_on_search_path("claude")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[".claude", "CLAUDE.md"])
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        vec![McpConfigFile::from_user_path(
            target.resolve_client_directory(env::CLAUDE_CONFIG_DIR, "").join(".claude.json"),
        )]
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        let project = target.project.as_ref();
        let file = &project
            .map_or_else(|| get_user_settings_path(target), |project| project.main_checkout.join(LOCAL_SETTINGS_FILE));
        let is_version_controlled = project.is_some_and(|project| project.is_tracked_file(LOCAL_SETTINGS_FILE));
        // `PreCompact` is not needed, because the session start event reports a compaction.
        let hooks =
            HookFile { client: event::Client::Claude, layout: HookFileLayout::Grouped, file, is_version_controlled }
                .into_config_entry(target, list_claude_events_except(&[HookName::PreCompact]), |command| {
                    // On Windows, Copilot runs these hooks in PowerShell, and denies every tool call while one fails.
                    let command_line = if is_version_controlled || cfg!(windows) {
                        command.format_portable()
                    } else {
                        command.format_posix()
                    };
                    json!({ "type": "command", "command": command_line, "timeout": HOOK_TIMEOUT_SECONDS })
                });
        let exclude_entry = project.and_then(|project| project.git_common_directory.as_ref()).map(|git_directory| {
            ConfigEntryContent::TextBlock(TextBlock::from_git_exclude_pattern(&format!("/{LOCAL_SETTINGS_FILE}")))
                .into_config_entry(git_directory.join("info/exclude"), false)
        });
        let servers = build_server_entries(self, target, get_project_mcp_config);
        [hooks].into_iter().chain(exclude_entry).chain(servers).chain(build_instructions_entry(target)).collect()
    }

    fn get_next_step(&self, target: &InstallTarget) -> Option<&'static str> {
        if target.has_any_project_path(&[COPILOT_MCP_CONFIG_FILE]) && !target.has_any_project_path(&[".mcp.json"]) {
            return Some(
                "approve the `pathrule` MCP server when it asks. Its new .mcp.json hides .github/mcp.json \
                 from Copilot CLI, so move those servers into it.",
            );
        }
        (!target.is_user_level()).then_some("approve the `pathrule` MCP server when it asks.")
    }

    fn list_settings_files(&self, target: &InstallTarget) -> SettingsFiles {
        // The first file caches the settings that an organization manages on the server.
        let mut managed = vec![get_config_directory(target).join("remote-settings.json")];
        managed.extend(settings_files::list_managed_settings(&settings_files::get_managed_directory(
            "claude-code",
            "ClaudeCode",
        )));
        let mut unmanaged = settings_files::list_project_files(target, &[LOCAL_SETTINGS_FILE, ".claude/settings.json"]);
        unmanaged.push(get_user_settings_path(target));
        SettingsFiles { managed, unmanaged }
    }
}

/// Returns the `.mcp.json` of the project at `root`, which Copilot also reads. Without `alwaysLoad`, Claude Code
/// exposes the tools that the agent instructions name only through tool search.
pub fn get_project_mcp_config(root: &Path) -> McpConfigFile {
    McpConfigFile::from_project_path(root.join(".mcp.json")).with_extra_field("alwaysLoad", true)
}

/// Builds the notice entry. It never creates `CLAUDE.md`, because that would disable an existing or future `AGENTS.md`.
fn build_instructions_entry(target: &InstallTarget) -> Option<ConfigEntry> {
    let entry = build_notice_entry(target, &[CLAUDE_INSTRUCTIONS_FILES[0], CLAUDE_INSTRUCTIONS_FILES[1], AGENTS_FILE])?;
    let text = read_text(&entry.file).ok().flatten().unwrap_or_default();
    let imports_agents = text.split_whitespace().any(|word| matches!(word, "@AGENTS.md" | "@./AGENTS.md"));
    if imports_agents && target.has_any_project_path(&CLAUDE_INSTRUCTIONS_FILES[..1]) {
        build_notice_entry(target, &[AGENTS_FILE])
    } else {
        Some(entry)
    }
}

fn get_config_directory(target: &InstallTarget) -> PathBuf {
    target.resolve_client_directory(env::CLAUDE_CONFIG_DIR, ".claude")
}

fn get_user_settings_path(target: &InstallTarget) -> PathBuf {
    get_config_directory(target).join("settings.json")
}
