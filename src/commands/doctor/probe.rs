//! Runs an installed command as its client would, and verifies that the response comes from Pathrule.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pathrule_install::InstalledCommand;
use pathrule_shared::{ipc, socket};
use serde_json::json;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Sends a test request to `command`. Fails unless the expected response arrives within [`PROBE_TIMEOUT`].
pub fn probe_command(command: &InstalledCommand) -> Result<()> {
    match command {
        // A hook command always exits with status 0, so only its output shows that it ran.
        InstalledCommand::Hook { posix_command, powershell_command } => {
            let (shell, flag, command_line) = if cfg!(windows) {
                ("powershell", "-Command", powershell_command)
            } else {
                ("/bin/sh", "-c", posix_command)
            };
            let response = read_first_output_line(Command::new(shell).args([flag, command_line]), ipc::PROBE_PAYLOAD);
            ensure!(
                response.is_ok_and(|response| response.trim_end() == ipc::PROBE_PAYLOAD),
                "`{command_line}` does not respond"
            );
        }
        InstalledCommand::McpServer { program, args } => {
            let client_info = json!({ "name": "pathrule-doctor", "version": env!("CARGO_PKG_VERSION") });
            let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info });
            let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
            let response = read_first_output_line(Command::new(program).args(args), &format!("{request}\n"));
            let command_line = format!("`{} {}`", program.display(), args.join(" "));
            let response = response.with_context(|| format!("{command_line} fails"))?;
            ensure!(response.contains("serverInfo"), "{command_line} does not respond");
        }
    }
    Ok(())
}

/// Runs `command` with `input` on stdin, returns its first line of output, and kills it.
fn read_first_output_line(command: &mut Command, input: &str) -> Result<String> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut stdin, stdout) =
        child.stdin.take().zip(child.stdout.take()).context("the child process has no stdin or stdout pipe")?;
    // If the command does not exist, this write can fail. The caller detects that case by the empty output.
    _ = stdin.write_all(input.as_bytes());
    drop(stdin);
    let line = socket::run_with_idle_timeout(PROBE_TIMEOUT, |_| {
        BufReader::new(stdout).lines().next().unwrap_or(Ok(String::new()))
    });
    _ = child.kill();
    child.wait()?;
    Ok(line?)
}
