//! Inspects the installed entries of a client, for `pathrule doctor`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use pathrule_workspace::hook_switches;

use crate::clients::Client;
use crate::entry::{ConfigEntry, ConfigEntryContent, read_json, read_text};
use crate::issue::InstallIssue;
use crate::target::InstallTarget;

/// The state of one client's installation at one target.
#[derive(Default)]
pub struct InstallationStatus {
    /// Whether a current hooks entry is installed.
    pub has_hooks: bool,
    /// The issues that prevent the installation from working.
    pub errors: Vec<InstallIssue>,
    /// The differences that the user may have intended.
    pub warnings: Vec<InstallIssue>,
    /// The installed commands that exactly match what Pathrule writes. Repository files are untrusted, so no other
    /// command may be executed.
    pub commands: Vec<InstalledCommand>,
}

/// An installed command that is safe to execute as a test.
pub enum InstalledCommand {
    /// A hook handler.
    Hook {
        /// The command line for `sh`.
        posix_command: String,
        /// The same invocation for a machine without `sh`.
        powershell_command: String,
    },
    /// An MCP server.
    McpServer {
        /// The name or path of the executable.
        program: PathBuf,
        /// The command-line arguments.
        args: Vec<String>,
    },
}

impl InstallationStatus {
    /// Inspects the entries of `client` at `target`. Returns `None` if Pathrule is not installed for it there.
    pub fn inspect_client(target: &InstallTarget, client: &dyn Client) -> Option<Self> {
        let entries = client.build_config_entries(target);
        if !client.is_configured(&entries) {
            return None;
        }
        let user_flag = if target.is_user_level() { " --user" } else { "" };
        let install_hint = format!("run `pathrule install-hooks --client {}{user_flag}`", client.get_name());
        let mut status = Self::default();
        // A project's files also serve clients that only teammates use. Their issues are only warnings on this machine.
        let issues = if client.is_installed_on_machine(target) { &mut status.errors } else { &mut status.warnings };
        issues.extend(client.find_install_issues(target, &entries));
        for entry in &entries {
            status.inspect_entry(entry, &target.format_path(&entry.file), &install_hint);
        }
        Some(status)
    }

    /// Records the issues and commands of `entry`. `display_path` names its file in messages.
    fn inspect_entry(&mut self, entry: &ConfigEntry, display_path: &str, install_hint: &str) {
        let text = read_text(&entry.file).ok().flatten().unwrap_or_default();
        let expected_text = match entry.content.add_to_text(&text) {
            Ok(expected_text) => expected_text,
            Err(error) => {
                let hint = format!("fix the file, then {install_hint}");
                self.errors.push(InstallIssue::new(format!("{display_path}: {error:#}"), hint));
                return;
            }
        };
        if expected_text != text {
            let is_text_block = matches!(entry.content, ConfigEntryContent::TextBlock(_));
            let issues = if is_text_block { &mut self.warnings } else { &mut self.errors };
            let message = format!("the Pathrule entry in {display_path} is missing or out of date");
            issues.push(InstallIssue::new(message, install_hint));
            return;
        }
        let build_edited_warning = |subject: &str| {
            InstallIssue::new(
                format!("the {subject} in {display_path} was edited, and was not tested"),
                format!("if the edit was not intended, delete it and {install_hint}"),
            )
        };
        match &entry.content {
            ConfigEntryContent::Hooks(hooks) => {
                self.has_hooks = true;
                let settings = read_json(&entry.file);
                for key in BTreeSet::from_iter(hook_switches::list_handler_restrictions(&settings)) {
                    let message = format!("its hooks are disabled for some or all calls by `{key}` in {display_path}");
                    self.errors.push(InstallIssue::new(message, format!("remove that key from {display_path}")));
                }
                for handler in &hooks.handlers {
                    if let Some((.., posix_command)) = hooks.find_installed_handler(&settings, handler)
                        && posix_command == handler.get_command_line()
                    {
                        let powershell_command = handler.command.format_portable();
                        self.commands.push(InstalledCommand::Hook { posix_command, powershell_command });
                    } else {
                        self.warnings.push(build_edited_warning(&format!("{} hook", handler.event_name)));
                    }
                }
            }
            ConfigEntryContent::McpServer(_) if entry.content.is_user_modified(&text) => {
                self.warnings.push(build_edited_warning("MCP server"));
            }
            ConfigEntryContent::McpServer(server) => {
                let program = PathBuf::from(&server.program);
                self.commands.push(InstalledCommand::McpServer { program, args: server.args.clone() });
            }
            ConfigEntryContent::TextBlock(_) => {}
        }
    }
}
