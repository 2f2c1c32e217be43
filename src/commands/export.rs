//! `pathrule export`: writes a team workspace's items to Markdown files.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use pathrule_sync::client::{self, block_on_future};
use serde_json::json;

use crate::invocation::Invocation;
use crate::team_workspace::TeamWorkspaceArgs;

/// The arguments of `pathrule export`.
#[derive(clap::Args)]
pub struct Args {
    /// The directory for rules/, memories/ and skills/; give .pathrule to make them the repository's own
    #[arg(value_name = "DIR", default_value = "pathrule-export")]
    output_directory: PathBuf,
    #[command(flatten)]
    target: TeamWorkspaceArgs,
}

impl Args {
    /// Downloads the items of the selected team workspace into the output directory.
    pub fn run_export(self, invocation: &Invocation) -> Result<ExitCode> {
        let (connection, link) = self.target.connect_to_workspace(invocation)?;
        let files = block_on_future(client::export_team_items(
            &connection,
            &link.workspace,
            &std::path::absolute(&self.output_directory)?,
        ))?;
        invocation.print_report(&json!({ "workspace": link.workspace, "files": files }), |out| {
            writeln!(out, "Exported {} to {}. Items: {}.", link.workspace, self.output_directory.display(), files.len())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
