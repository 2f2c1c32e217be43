//! The configuration of Windsurf, now Devin Desktop. Its two agents, Cascade and Devin Local, use separate files.

use std::path::PathBuf;

use pathrule_shared::event::{self, HookName};
use serde_json::json;

use super::builders::{
    HookFile, build_agent_instructions_entry, build_user_server_entries, get_rule_file_name, list_claude_events_except,
};
use super::client::Client;
use crate::command::HOOK_TIMEOUT_SECONDS;
use crate::entry::{ConfigEntry, HookFileLayout, McpConfigFile};
use crate::target::{InstallTarget, is_on_search_path};

const CASCADE_CONFIG_DIRECTORY: &str = ".codeium/windsurf";
const CASCADE_EVENTS: [(&str, HookName); 3] = [
    ("pre_write_code", HookName::PreToolUse),
    ("pre_run_command", HookName::PreToolUse),
    ("pre_mcp_tool_use", HookName::PreToolUse),
];

/// Windsurf, with both of its agents.
pub struct Windsurf;

impl Client for Windsurf {
    fn get_name(&self) -> &'static str {
        "windsurf"
    }

    fn get_display_name(&self) -> &'static str {
        "Windsurf"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        target.home_directory.join(CASCADE_CONFIG_DIRECTORY).exists()
            || get_devin_config_directory(target).exists()
            || is_on_search_path("windsurf")
            || is_on_search_path("devin")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[".windsurf", ".windsurfrules", ".devin"])
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        vec![
            get_cascade_mcp_config(target),
            McpConfigFile::from_user_path(get_devin_config_directory(target).join("mcp_config.json")),
        ]
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        let Some(project) = &target.project else {
            let cascade_directory = target.home_directory.join(CASCADE_CONFIG_DIRECTORY);
            let mut entries = vec![
                build_cascade_hooks_entry(target, cascade_directory.join("hooks.json")),
                build_devin_hooks_entry(
                    target,
                    get_devin_config_directory(target).join("config.json"),
                    HookFileLayout::Grouped,
                ),
                build_agent_instructions_entry(&cascade_directory.join("memories/global_rules.md"), "", target),
            ];
            entries.extend(build_user_server_entries(self, target));
            return entries;
        };
        let root = &project.root;
        let [devin_rules, windsurf_rules] = [".devin/rules", ".windsurf/rules"].map(|directory| root.join(directory));
        // `.devin/rules` overrides `.windsurf/rules`, so it is used only if the project already has it.
        let rules_directory = if devin_rules.is_dir() && !windsurf_rules.join(get_rule_file_name()).exists() {
            devin_rules
        } else {
            windsurf_rules
        };
        vec![
            build_cascade_hooks_entry(target, root.join(".windsurf/hooks.json")),
            build_devin_hooks_entry(target, root.join(".devin/hooks.v1.json"), HookFileLayout::GroupedAtRoot),
            build_agent_instructions_entry(
                &rules_directory.join(get_rule_file_name()),
                "---\ntrigger: always_on\n---\n",
                target,
            ),
            McpConfigFile::from_project_path(root.join(".devin/mcp_config.json")).into_pathrule_entry(target),
            get_cascade_mcp_config(target).into_pathrule_entry(target),
        ]
    }
}

fn build_cascade_hooks_entry(target: &InstallTarget, file: PathBuf) -> ConfigEntry {
    let hook_file = HookFile {
        client: event::Client::Windsurf,
        layout: HookFileLayout::Flat,
        file: &file,
        is_version_controlled: !target.is_user_level(),
    };
    hook_file.into_config_entry(target, CASCADE_EVENTS, |command| {
        json!({ "command": command.format_posix_with_status(), "powershell": command.format_powershell_with_status() })
    })
}

fn build_devin_hooks_entry(target: &InstallTarget, file: PathBuf, layout: HookFileLayout) -> ConfigEntry {
    let excluded_hooks = [
        HookName::SessionStart,
        HookName::SubagentStart,
        HookName::SubagentStop,
        HookName::PostToolFailure,
        HookName::PreCompact,
    ];
    let events = list_claude_events_except(&excluded_hooks).chain([("PostCompaction", HookName::PreCompact)]);
    let hook_file = HookFile {
        client: event::Client::Windsurf,
        layout,
        file: &file,
        is_version_controlled: !target.is_user_level(),
    };
    hook_file.into_config_entry(
        target,
        events,
        |command| json!({ "type": "command", "command": command.format_portable(), "timeout": HOOK_TIMEOUT_SECONDS }),
    )
}

fn get_cascade_mcp_config(target: &InstallTarget) -> McpConfigFile {
    McpConfigFile::from_user_path(target.home_directory.join(CASCADE_CONFIG_DIRECTORY).join("mcp_config.json"))
}

/// Returns Devin's configuration directory, which is under `~/.config` on macOS too.
fn get_devin_config_directory(target: &InstallTarget) -> PathBuf {
    if cfg!(target_os = "macos") {
        target.home_directory.join(".config/devin")
    } else {
        target.app_config_directory.join("devin")
    }
}
