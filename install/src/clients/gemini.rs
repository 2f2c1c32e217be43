//! The configuration of Gemini CLI.

use std::path::{Path, PathBuf};

use pathrule_shared::env;
use pathrule_shared::event::{self, HookName};
use serde_json::{Value, json};

use super::builders::{HookFile, build_notice_entry, build_server_entries, is_markdown_file_name};
use super::client::Client;
use super::file_names::GEMINI_INSTRUCTIONS_FILE;
use crate::command::HOOK_TIMEOUT_SECONDS;
use crate::entry::{ConfigEntry, HookFileLayout, McpConfigFile, read_json};
use crate::issue::InstallIssue;
use crate::settings_files::{self, SettingsFiles};
use crate::target::{InstallTarget, is_on_search_path};

const SETTINGS_FILE: &str = ".gemini/settings.json";

const HOOK_EVENTS: [(&str, HookName); 5] = [
    ("SessionStart", HookName::SessionStart),
    ("BeforeAgent", HookName::PromptSubmit),
    ("BeforeTool", HookName::PreToolUse),
    ("AfterTool", HookName::PostToolUse),
    ("AfterAgent", HookName::Stop),
];

/// Gemini CLI.
pub struct Gemini;

impl Client for Gemini {
    fn get_name(&self) -> &'static str {
        "gemini"
    }

    fn get_display_name(&self) -> &'static str {
        "Gemini CLI"
    }

    fn is_installed_on_machine(&self, target: &InstallTarget) -> bool {
        get_home_directory(target).join(".gemini").exists() || is_on_search_path("gemini")
    }

    fn is_used_in_project(&self, target: &InstallTarget) -> bool {
        target.has_any_project_path(&[".gemini", GEMINI_INSTRUCTIONS_FILE])
    }

    fn list_user_mcp_configs(&self, target: &InstallTarget) -> Vec<McpConfigFile> {
        vec![McpConfigFile::from_user_path(get_home_directory(target).join(SETTINGS_FILE))]
    }

    fn build_config_entries(&self, target: &InstallTarget) -> Vec<ConfigEntry> {
        let base_directory =
            target.project.as_ref().map_or_else(|| get_home_directory(target), |project| project.root.clone());
        let (file, is_version_controlled) = (&base_directory.join(SETTINGS_FILE), !target.is_user_level());
        let hooks =
            HookFile { client: event::Client::Gemini, layout: HookFileLayout::Grouped, file, is_version_controlled }
                .into_config_entry(target, HOOK_EVENTS, |command| {
                    // With the portable form, a teammate without Pathrule would see "command not found" on every tool call.
                    let command_line = if cfg!(windows) { command.format_portable() } else { command.format_posix() };
                    json!({ "type": "command", "command": command_line, "timeout": HOOK_TIMEOUT_SECONDS * 1000 })
                });
        let servers =
            build_server_entries(self, target, |root| McpConfigFile::from_project_path(root.join(SETTINGS_FILE)));
        [hooks].into_iter().chain(servers).chain(build_instructions_entry(target)).collect()
    }

    fn get_next_step(&self, target: &InstallTarget) -> Option<&'static str> {
        (!target.is_user_level())
            .then_some("trust this directory, and start it in the root: a subdirectory needs `--user`.")
    }

    fn list_settings_files(&self, target: &InstallTarget) -> SettingsFiles {
        let directory = if cfg!(windows) {
            PathBuf::from(r"C:\ProgramData\gemini-cli")
        } else {
            settings_files::get_managed_directory("gemini-cli", "GeminiCli")
        };
        let system_file =
            settings_files::get_path_variable(env::GEMINI_CLI_SYSTEM_SETTINGS_PATH, directory.join("settings.json"));
        let defaults_file = system_file.with_file_name("system-defaults.json");
        let mut unmanaged = settings_files::list_project_files(target, &[SETTINGS_FILE]);
        unmanaged.push(get_home_directory(target).join(SETTINGS_FILE));
        unmanaged.push(settings_files::get_path_variable(env::GEMINI_CLI_SYSTEM_DEFAULTS_PATH, defaults_file));
        SettingsFiles { managed: vec![system_file], unmanaged }
    }

    fn find_install_issues(&self, target: &InstallTarget, _: &[ConfigEntry]) -> Vec<InstallIssue> {
        let mut issues = Vec::new();
        if target.project.as_ref().is_some_and(|project| !is_trusted_directory(target, &project.root)) {
            let hint = "start `gemini` here and trust the directory when it asks".into();
            issues.push(InstallIssue { message: "this directory is not trusted".into(), hint });
        }
        issues
    }
}

fn build_instructions_entry(target: &InstallTarget) -> Option<ConfigEntry> {
    let setting = read_setting(target, "/context/fileName");
    let values = setting.as_array().map_or(std::slice::from_ref(&setting), Vec::as_slice);
    let mut file_names: Vec<_> =
        values.iter().filter_map(Value::as_str).filter(|name| is_markdown_file_name(name)).collect();
    file_names.push(file_names.first().unwrap_or(&GEMINI_INSTRUCTIONS_FILE));
    build_notice_entry(target, &file_names)
}

/// Returns the setting at the JSON `pointer` from the project's settings, else from the user's, else null.
fn read_setting(target: &InstallTarget, pointer: &str) -> Value {
    let read_value = |directory: &Path| read_json(&directory.join(SETTINGS_FILE)).pointer(pointer).cloned();
    if let Some(project) = &target.project
        && let Some(value) = read_value(&project.root)
    {
        return value;
    }
    read_value(&get_home_directory(target)).unwrap_or_default()
}

/// Returns whether Gemini CLI trusts `root`. Of the trust rules that match, the one with the longest path decides.
fn is_trusted_directory(target: &InstallTarget, root: &Path) -> bool {
    if read_setting(target, "/security/folderTrust/enabled") == false {
        return true;
    }
    let Value::Object(rules) = read_json(&get_home_directory(target).join(".gemini/trustedFolders.json")) else {
        return false;
    };
    let matching_rules = rules.iter().filter(|(directory, level)| {
        let directory = Path::new(directory);
        match directory.parent() {
            Some(parent) if *level == "TRUST_PARENT" => root.starts_with(parent),
            _ => root.starts_with(directory),
        }
    });
    matching_rules.max_by_key(|(directory, _)| directory.len()).is_some_and(|(_, level)| level != "DO_NOT_TRUST")
}

fn get_home_directory(target: &InstallTarget) -> PathBuf {
    target.resolve_client_directory(env::GEMINI_CLI_HOME, "")
}
