//! `pathrule link`: links the workspace to a team workspace, or removes the link.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use pathrule_sync::client::{block_on_future, pull_changes};
use pathrule_sync::replica::Replica;
use serde_json::json;

use crate::invocation::Invocation;
use crate::team_workspace::TeamWorkspaceArgs;

/// The arguments of `pathrule link`.
#[derive(clap::Args)]
pub struct Args {
    /// The team workspace's id or name
    #[arg(required_unless_present = "remove")]
    workspace: Option<String>,
    /// The team server [default: the one last signed in to]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Remove the link, and the team's items from this machine
    #[arg(long, conflicts_with_all = ["workspace", "server"])]
    remove: bool,
}

impl Args {
    /// Links the workspace and pulls the team items. With `--remove`, deletes the link and those items.
    pub fn run_link(self, invocation: &Invocation) -> Result<ExitCode> {
        let state_directory = invocation.locate_state_directory()?;
        let root = invocation.find_workspace_root()?;
        let replica = Replica::from_workspace(&root, &state_directory);
        if self.remove {
            let workspace = replica.read_valid_link().map(|link| link.workspace);
            ensure!(workspace.is_some() || replica.is_link_invalidated(&root), "this workspace is not linked");
            replica.set_link(None)?;
            replica.unbind_repository(&root)?;
            invocation.print_report(&json!({ "unlinked": workspace }), |out| {
                writeln!(out, "Unlinked from {}.", workspace.as_deref().unwrap_or("its team"))
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        let (connection, link) =
            TeamWorkspaceArgs { workspace: self.workspace, server: self.server }.connect_to_workspace(invocation)?;
        replica.bind_repository(&root)?;
        replica.set_link(Some(&link))?;
        replica.check_files()?;
        block_on_future(pull_changes(&connection, &replica, &link, false))
            .context("the workspace is linked, but the first sync failed")?;
        // The error is ignored, because the next hook also starts the supervisor.
        _ = pathrule_hooks::relay::start_supervisor(&state_directory);
        let item_count = replica.list_item_ids().len();
        let report = json!({ "server": link.server, "workspace": link.workspace, "items": item_count });
        invocation.print_report(&report, |out| {
            writeln!(out, "Linked to {} at {}. Team items: {item_count}.", link.workspace, link.server)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
