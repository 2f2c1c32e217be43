//! `pathrule mcp`: serves the MCP tools over stdio.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use pathrule_daemon::SupervisorClient;
use pathrule_proxy::server;
use pathrule_shared::env::{self, PATHRULE_MCP_TOOLS};

use crate::invocation::Invocation;

/// The arguments of `pathrule mcp`.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    /// Runs the MCP server until the client disconnects. Fails if `PATHRULE_MCP_TOOLS` has an unknown value.
    pub fn run_mcp(self, invocation: &Invocation) -> Result<ExitCode> {
        let tool_listing = env::get_string_variable(PATHRULE_MCP_TOOLS)
            .map(|value| value.parse())
            .transpose()
            .context(PATHRULE_MCP_TOOLS)?;
        let client = Arc::new(SupervisorClient::for_server(invocation.locate_state_directory()?));
        server::run_stdio_server(
            Arc::new(move |root| client.create_workspace_service(root)),
            tool_listing.unwrap_or_default(),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
