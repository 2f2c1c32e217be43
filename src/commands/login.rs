//! `pathrule login` and `pathrule logout`: manage the stored credentials for a team server.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use pathrule_proxy::relay::print_sign_in_prompt;
use pathrule_service::protocol::{SyncOperation, UserIdentity};
use pathrule_shared::WithHint;
use pathrule_sync::client::{TeamConnection, TeamCredentials, block_on_future, parse_server_origin};
use pathrule_sync::replica::Replica;
use serde_json::json;

use crate::invocation::Invocation;
use crate::output::{DIM, NAME};

/// The arguments of `pathrule login`.
#[derive(clap::Args)]
pub struct Args {
    /// The team server's address
    url: String,
    /// Read a token from stdin, rather than signing in through the browser
    #[arg(long)]
    with_token: bool,
}

impl Args {
    /// Signs in and stores the credentials. Warns about each linked workspace that they give no access to.
    pub fn run_login(self, invocation: &Invocation) -> Result<ExitCode> {
        let state_directory = invocation.locate_state_directory()?;
        let credentials = TeamCredentials {
            server: parse_server_origin(&self.url)?,
            token: self.with_token.then(read_token).transpose()?,
        };
        let connection = TeamConnection::from_credentials(&state_directory, &credentials)?;
        if credentials.token.is_none() {
            block_on_future(connection.sign_in(print_sign_in_prompt))
                .with_context(|| format!("cannot sign in to {}", credentials.server))?;
        }
        let identity: UserIdentity = block_on_future(connection.send_request("", SyncOperation::Identify))?;
        credentials.save_to_disk(&state_directory)?;
        let UserIdentity { name, email, workspaces, .. } = &identity;
        let links = Replica::list_linked_replicas(&state_directory)
            .into_iter()
            .filter(|(_, link)| link.server == credentials.server);
        for linked_id in BTreeSet::from_iter(links.map(|(_, link)| link.workspace)) {
            if !workspaces.iter().any(|workspace| workspace.id == linked_id) {
                eprintln!(
                    "pathrule: this sign-in has no access to `{linked_id}`, so checkouts linked to it no longer sync; \
                     sign in again with every workspace that you use"
                );
            }
        }
        let report = json!({ "server": credentials.server, "name": name, "email": email, "workspaces": workspaces });
        invocation.print_report(&report, |out| {
            writeln!(out, "Signed in to {} as {name} ({email}).", credentials.server)?;
            for workspace in workspaces {
                writeln!(out, "  {NAME}{}{NAME:#}  {} {DIM}{}{DIM:#}", workspace.id, workspace.name, workspace.role)?;
            }
            let id = if let [workspace] = &workspaces[..] { &workspace.id } else { "WORKSPACE" };
            writeln!(out, "In a checkout, run `pathrule link {id}`.")
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Reads a token from the first line of stdin. Fails unless it consists of ASCII letters, digits, `_` and `-`.
fn read_token() -> Result<String> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).context("cannot read the token")?;
    let token = line.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return Err(anyhow!("stdin contains no token"))
            .with_hint("create one on the server's Tokens page, and pipe it in");
    }
    Ok(token.into())
}

/// The arguments of `pathrule logout`.
#[derive(clap::Args)]
pub struct LogoutArgs {
    /// The team server's address [default: the one last signed in to]
    url: Option<String>,
}

impl LogoutArgs {
    /// Deletes the stored credentials. Also revokes a browser sign-in, if the server is reachable.
    pub fn run_logout(self, invocation: &Invocation) -> Result<ExitCode> {
        let state_directory = invocation.locate_state_directory()?;
        let server = self.url.as_deref().map(parse_server_origin).transpose()?;
        let credentials = TeamCredentials::find_for_server(&state_directory, server.as_deref())?;
        let connection = TeamConnection::from_credentials(&state_directory, &credentials)?;
        // A token may also be in use on another machine, so it is deleted locally but not revoked.
        let is_revoked = credentials.token.is_none()
            && block_on_future(connection.send_request::<()>("", SyncOperation::SignOut)).is_ok();
        connection.sign_out()?;
        credentials.remove_from_disk(&state_directory)?;
        invocation.print_report(&json!({ "server": credentials.server, "revoked": is_revoked }), |out| {
            writeln!(out, "Signed out of {}.", credentials.server)?;
            if !is_revoked {
                writeln!(out, "To revoke the access too, open {}/tokens", credentials.server)?;
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
