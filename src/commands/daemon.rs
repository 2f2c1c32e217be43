//! `pathrule daemon`: runs, stops and inspects the supervisor.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_daemon::supervisor;
use serde_json::json;

use crate::invocation::Invocation;

/// The subcommands of `pathrule daemon`.
#[derive(clap::Subcommand)]
pub enum DaemonCommand {
    /// Run the supervisor in the foreground
    Run,
    /// Stop the supervisor, and wait for it to exit
    Stop,
    /// Show whether the supervisor is running; the exit status is 1 if it is not
    Status,
    /// Handle one request from pathrule-hook as the fallback process
    #[command(hide = true, name = "answer")]
    Fallback,
}

impl DaemonCommand {
    /// Runs the subcommand. `run` and `answer` can block until the supervisor stops.
    pub fn run_daemon(self, invocation: &Invocation) -> Result<ExitCode> {
        match self {
            Self::Run => supervisor::run_supervisor(invocation.locate_state_directory()?, wait_for_shutdown_signal())?,
            Self::Fallback => supervisor::run_fallback_then_serve(
                invocation.locate_state_directory().ok(),
                wait_for_shutdown_signal(),
            )?,
            Self::Status => return print_status(invocation),
            Self::Stop => {
                let pid = supervisor::stop_supervisor(&invocation.locate_state_directory()?)?;
                invocation.print_report(&json!({ "stopped": pid.is_some(), "pid": pid }), |out| match pid {
                    Some(pid) => writeln!(out, "Stopped the supervisor (pid {pid})."),
                    None => writeln!(out, "The supervisor is not running."),
                })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_status(invocation: &Invocation) -> Result<ExitCode> {
    let state_directory = invocation.locate_state_directory()?;
    let Some(status) = supervisor::get_status(&state_directory)? else {
        invocation.print_report(&json!({ "running": false, "pid": null }), |out| {
            writeln!(out, "The supervisor is not running. The next hook starts it.")
        })?;
        return Ok(ExitCode::FAILURE);
    };
    let log_path = supervisor::get_log_path(&state_directory);
    let mut report = json!(status);
    report["running"] = true.into();
    report["log"] = json!(log_path);
    invocation.print_report(&report, |out| {
        writeln!(out, "The supervisor has been running for {} s (pid {}).", status.uptime_seconds, status.pid)?;
        for workspace in &status.workspaces {
            writeln!(out, "  {}: {} items", workspace.root.display(), workspace.items)?;
        }
        writeln!(out, "Its log is {}", log_path.display())
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Completes on a termination signal. Never completes if the handlers cannot be registered.
async fn wait_for_shutdown_signal() {
    match pathrule_transport::signals::ShutdownSignals::register_handlers() {
        Ok(mut signals) => signals.wait_for_signal().await,
        Err(_) => std::future::pending().await,
    }
}
