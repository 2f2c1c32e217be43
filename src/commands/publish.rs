//! `pathrule publish`: mirrors the repository's items to a team workspace.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_sync::client::{self, PublishSummary, block_on_future};
use pathrule_workspace::discovery;
use serde_json::json;

use crate::invocation::Invocation;
use crate::output;
use crate::team_workspace::TeamWorkspaceArgs;

/// The arguments of `pathrule publish`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TeamWorkspaceArgs,
}

impl Args {
    /// Publishes the items, and exits with status 1 if a file in `.pathrule/` has a diagnostic.
    pub fn run_publish(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.find_workspace_root()?;
        let (connection, link) = self.target.connect_to_workspace(invocation)?;
        let (result, diagnostics) = invocation.create_supervisor_client()?.with_snapshot(&root, |snapshot| {
            let diagnostics: Vec<_> = snapshot
                .iter_diagnostics()
                .filter(|diagnostic| diagnostic.file.starts_with(discovery::PATHRULE_DIRECTORY))
                .collect();
            (block_on_future(client::publish_items(&connection, &link.workspace, snapshot)), diagnostics)
        })?;
        let PublishSummary { sent_count, removed_count, unchanged_count } = result?;
        let report = json!({
            "sent": sent_count,
            "removed": removed_count,
            "unchanged": unchanged_count,
            "problems": diagnostics,
        });
        invocation.print_report(&report, |out| {
            let counts = format!("{sent_count} sent, {removed_count} removed, {unchanged_count} unchanged");
            writeln!(out, "Published to {}: {counts}.", link.workspace)?;
            if !diagnostics.is_empty() {
                writeln!(out, "Nothing is removed until these are fixed:")?;
            }
            output::write_diagnostics(out, &diagnostics)
        })?;
        Ok(if diagnostics.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
