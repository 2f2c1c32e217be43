//! Formats and recognizes the command line of a hook, for each kind of shell.
//!
//! Some clients deny every tool call while a hook fails, so their forms exit with 0 if Pathrule is not installed. Do not
//! change the forms: installed entries are recognized by them, and Codex asks for trust again when an entry changes.

use pathrule_shared::event::{Client, HookName};
use pathrule_shared::ipc::USER_FLAG;

use crate::target::{HOOK_PROGRAM, InstallTarget};

/// The timeout that clients apply to a hook: far above the hook's own deadline, and far below the clients' defaults.
pub const HOOK_TIMEOUT_SECONDS: u32 = 10;

/// The invocation of the hook executable for one client and event.
#[derive(Clone, PartialEq)]
pub struct HookCommand {
    /// The executable's name or path, quoted for the shell where necessary.
    program: String,
    client: Client,
    /// The event that the command reports.
    pub hook_name: HookName,
    has_user_flag: bool,
}

impl HookCommand {
    /// Creates the command. If `is_version_controlled`, it names the executable without a path.
    pub fn new(target: &InstallTarget, is_version_controlled: bool, client: Client, hook_name: HookName) -> Self {
        let program = target
            .get_program_path(HOOK_PROGRAM, is_version_controlled)
            .split('/')
            .map(quote_path_component)
            .collect::<Vec<_>>()
            .join("/");
        // Claude Code deduplicates the user-level and project commands only if they are identical, so it gets no flag.
        Self { program, client, hook_name, has_user_flag: target.is_user_level() && client != Client::Claude }
    }

    /// Formats the executable and its arguments, without handling of a missing executable.
    pub fn format_invocation(&self) -> String {
        let invocation = format!("{} {} {}", self.program, self.client, self.hook_name);
        if self.has_user_flag { format!("{invocation} {USER_FLAG}") } else { invocation }
    }

    /// Formats a POSIX shell command that discards stderr and always exits with 0.
    pub fn format_posix(&self) -> String {
        format!("{} 2>/dev/null || true", self.format_invocation())
    }

    /// Formats a POSIX shell command that preserves the exit status, for a client that denies a call by exit status.
    pub fn format_posix_with_status(&self) -> String {
        format!("command -v {} >/dev/null || exit 0; exec {}", self.program, self.format_invocation())
    }

    /// Formats a command that is valid in both `sh` and PowerShell, and always exits with 0.
    pub fn format_portable(&self) -> String {
        format!("{}; exit 0", self.format_invocation())
    }

    /// Formats a PowerShell command that preserves the exit status.
    pub fn format_powershell_with_status(&self) -> String {
        format!("{}; exit [int]$LASTEXITCODE", self.format_invocation())
    }
}

/// Quotes one path component. PowerShell would parse a fully quoted path as a string instead of a command.
fn quote_path_component(name: &str) -> String {
    let contains_only =
        |symbols: &str| name.chars().all(|character| character.is_alphanumeric() || symbols.contains(character));
    if contains_only("._-:+") {
        name.into()
    } else if contains_only("._-:+ '()&,@") {
        // Double quotes are the only kind that `cmd` also accepts.
        format!("\"{name}\"")
    } else {
        format!("'{}'", name.replace('\'', r#"'"'"'"#))
    }
}

/// Returns whether `command` runs the hook executable for `client`, from any directory.
pub fn is_hook_command(command: &str, client: Client) -> bool {
    command.split(HOOK_PROGRAM).skip(1).any(|rest| {
        let arguments = rest.trim_start_matches(".exe").trim_start_matches(['\'', '"']);
        arguments.starts_with(' ') && arguments.split_whitespace().next() == Some(client.as_str())
    })
}

/// Returns the [invocation](HookCommand::format_invocation) in `command`, if `command` has a form that Pathrule writes.
/// Returns `None` for a command that the user wrote or edited.
pub fn parse_managed_invocation(command: &str) -> Option<&str> {
    let invocation = if let Some(guarded) = command.strip_prefix("command -v ")
        && let Some((_, invocation)) = guarded.split_once(" >/dev/null || exit 0; exec ")
    {
        invocation
    } else {
        let suffixes = [" 2>/dev/null || true", "; exit 0"];
        suffixes.iter().find_map(|suffix| command.strip_suffix(*suffix)).unwrap_or(command)
    };
    let (rest, hook_name) = invocation.strip_suffix(USER_FLAG).map_or(invocation, str::trim_end).rsplit_once(' ')?;
    let (program, _client) = rest.rsplit_once(' ')?;
    (hook_name.parse::<HookName>().is_ok() && is_literal_shell_word(program)).then_some(invocation)
}

/// Returns whether a shell parses `text` as one word that contains no expansion.
fn is_literal_shell_word(text: &str) -> bool {
    let mut open_quote = None;
    for character in text.chars() {
        match open_quote {
            Some(quote) if quote == character => open_quote = None,
            Some('"') if "$`".contains(character) => return false,
            Some(_) => {}
            None if "'\"".contains(character) => open_quote = Some(character),
            None if character.is_alphanumeric() || "._-:+/".contains(character) => {}
            None => return false,
        }
    }
    true
}
