//! `pathrule proxy`: relays MCP between stdio and a Streamable HTTP server.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_install::Client;
use pathrule_proxy::relay;
use pathrule_transport::endpoint::{self, Endpoint};
use pathrule_transport::oauth::{ClientOptions, OAuthSession};
use serde_json::json;

use crate::invocation::Invocation;
use crate::value_parsers::create_client_parser;

/// The arguments of `pathrule proxy`.
///
/// `url` and `headers` can contain secrets. They are parsed later, because clap quotes a value that it rejects.
#[derive(clap::Args)]
pub struct Args {
    /// The server's Streamable HTTP endpoint
    url: String,
    /// Send this header; ${NAME} in its value is read from the environment
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Sign in as this registered client, or client metadata URL; its secret is read from PATHRULE_OAUTH_SECRET
    #[arg(long, value_name = "ID")]
    oauth_client: Option<String>,
    /// Redirect the browser to http://127.0.0.1:PORT/callback
    #[arg(long, value_name = "PORT")]
    oauth_port: Option<u16>,
    /// Sign in now, and exit
    #[arg(long, group = "action")]
    sign_in: bool,
    /// Delete this server's stored tokens, and exit
    #[arg(long, group = "action")]
    sign_out: bool,
    /// Add this command to your own configuration of each --client, as the server NAME, and exit
    #[arg(long, value_name = "NAME", group = "action", requires = "clients", value_parser = parse_server_name)]
    install: Option<String>,
    /// The client for --install; may be repeated
    #[arg(long = "client", value_name = "NAME", requires = "install", value_delimiter = ',')]
    #[arg(ignore_case = true, value_parser = create_client_parser())]
    clients: Vec<&'static dyn Client>,
}

impl Args {
    /// Runs the relay, or performs `--sign-in`, `--sign-out` or `--install` and exits.
    pub fn run_proxy(self, invocation: &Invocation) -> Result<ExitCode> {
        let url = endpoint::parse_url(&self.url)?;
        if let Some(name) = &self.install {
            return self.install_server_entry(name, invocation);
        }
        let origin = url.origin().ascii_serialization();
        let client_options = ClientOptions { client_id: self.oauth_client, callback_port: self.oauth_port };
        let state_directory = invocation.locate_state_directory()?;
        if self.sign_out {
            let was_signed_in = OAuthSession::load_session(&state_directory, url, client_options).sign_out()?;
            let message = if was_signed_in { "Signed out of" } else { "You were not signed in to that URL at" };
            invocation
                .print_report(&json!({ "signed_out": was_signed_in }), |out| writeln!(out, "{message} {origin}."))?;
        } else if self.sign_in {
            relay::sign_in(&Endpoint::new(url, &self.headers, client_options, &state_directory)?)?;
            invocation.print_report(&json!({ "signed_in": true }), |out| writeln!(out, "Signed in to {origin}."))?;
        } else {
            relay::run_relay(Endpoint::new(url, &self.headers, client_options, &state_directory)?)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Adds this command to the configuration of each of `self.clients`, as the MCP server `name`.
    /// Stops at the first client that fails.
    fn install_server_entry(&self, name: &str, invocation: &Invocation) -> Result<ExitCode> {
        let mut args = vec!["proxy".to_owned(), self.url.trim().to_owned()];
        for header in &self.headers {
            endpoint::split_header(header)?;
            args.push(format!("--header={header}"));
        }
        if let Some(id) = &self.oauth_client {
            args.push(format!("--oauth-client={id}"));
        }
        if let Some(port) = self.oauth_port {
            args.push(format!("--oauth-port={port}"));
        }

        let state_directory = invocation.locate_state_directory()?;
        let mut files = Vec::new();
        let mut result = Ok(ExitCode::SUCCESS);
        for &client in &self.clients {
            match pathrule_install::install_mcp_server(client, name, &args, &state_directory) {
                Ok(written_files) => files.extend(written_files),
                // The error is deferred, so that the files that were already written are reported.
                Err(error) => {
                    result = Err(error);
                    break;
                }
            }
        }
        invocation.print_report(&json!({ "name": name, "files": files }), |out| {
            for file in &files {
                writeln!(out, "Added {name} to {}.", file.display())?;
            }
            if result.is_ok() {
                writeln!(out, "Restart the client to use it.")?;
            }
            Ok(())
        })?;
        result
    }
}

/// Validates the value of `--install`.
fn parse_server_name(input: &str) -> Result<String, &'static str> {
    if input == "pathrule" {
        return Err("install-hooks gives that name to the local server; try pathrule-team");
    }
    // Clients include the server name in each tool name, where model APIs accept no other characters.
    if input.is_empty() || !input.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err("use only letters, digits, - and _");
    }
    Ok(input.to_owned())
}
