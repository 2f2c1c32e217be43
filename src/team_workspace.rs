//! Selects a team workspace from command-line options, and connects to its server.

use anyhow::{Context, Result, anyhow};
use pathrule_service::protocol::{SyncOperation, UserIdentity};
use pathrule_shared::WithHint;
use pathrule_shared::time::get_unix_time_ms;
use pathrule_sync::client::{TeamConnection, TeamCredentials, block_on_future, parse_server_origin};
use pathrule_sync::replica::{Replica, TeamLink};

use crate::invocation::Invocation;

/// The message for a checkout whose link is no longer valid.
pub const INVALID_LINK_MESSAGE: &str =
    "this checkout was moved, copied or replaced since it was linked, so no team item is in force";
/// The hint for [`INVALID_LINK_MESSAGE`].
pub const INVALID_LINK_HINT: &str = "run `pathrule link WORKSPACE`, or `pathrule link --remove`";

/// The options that select a team workspace.
#[derive(clap::Args)]
pub struct TeamWorkspaceArgs {
    /// The team workspace's id or name [default: the linked one]
    #[arg(long)]
    pub workspace: Option<String>,
    /// Its server [default: the one last signed in to]
    #[arg(long, value_name = "URL", requires = "workspace")]
    pub server: Option<String>,
}

impl TeamWorkspaceArgs {
    /// Connects to the server with the stored credentials, and returns a link to the selected workspace.
    ///
    /// `self.workspace` is compared in lowercase with the ids first, and then with the names. Fails if the user has
    /// access to no workspace with that id and not to exactly one with that name.
    pub fn connect_to_workspace(self, invocation: &Invocation) -> Result<(TeamConnection, TeamLink)> {
        let state_directory = invocation.locate_state_directory()?;
        let (server, input) = match self.workspace {
            Some(input) => (self.server.as_deref().map(parse_server_origin).transpose()?, input),
            None => {
                let link = Replica::from_workspace(&invocation.find_workspace_root()?, &state_directory)
                    .read_valid_link()
                    .context("this workspace is not linked")
                    .with_hint("run `pathrule link`, or give --workspace")?;
                (Some(link.server), link.workspace)
            }
        };
        let credentials = TeamCredentials::find_for_server(&state_directory, server.as_deref())?;
        let connection = TeamConnection::from_credentials(&state_directory, &credentials)?;
        let server = credentials.server;
        let UserIdentity { workspaces, .. } = block_on_future(connection.send_request("", SyncOperation::Identify))?;
        let requested = input.trim().to_lowercase();
        let mut matches: Vec<_> = workspaces.iter().filter(|workspace| workspace.id == requested).collect();
        if matches.is_empty() {
            matches.extend(workspaces.iter().filter(|workspace| workspace.name.to_lowercase() == requested));
        }
        let [workspace] = matches[..] else {
            let ids: Vec<_> = workspaces.iter().map(|workspace| workspace.id.as_str()).collect();
            let accessible_ids = if ids.is_empty() { "none".into() } else { ids.join(", ") };
            return Err(anyhow!("your sign-in to {server} has access to no workspace `{input}`")).with_hint(format!(
                "it has access to {accessible_ids}; to select more, run `pathrule login {server}` again"
            ));
        };
        Ok((connection, TeamLink { server, workspace: workspace.id.clone(), signed_in_at: get_unix_time_ms() }))
    }
}
