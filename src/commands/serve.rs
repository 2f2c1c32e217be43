//! `pathrule serve`: runs the team server.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use pathrule_server::team::{TeamServer, TeamServerOptions};
use pathrule_shared::env;
use serde_json::json;

use crate::invocation::Invocation;

/// The arguments of `pathrule serve`.
#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420")]
    listen: String,
    /// postgres://… or sqlite:FILE [default: SQLite in the state directory]
    #[arg(long, value_name = "URL", env = env::PATHRULE_DATABASE, hide_env_values = true)]
    database: Option<String>,
    /// The address that users and agents reach the server at
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Serve HTTPS with this certificate chain (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Print a one-time link that sets this account's password, and exit
    #[arg(long, value_name = "EMAIL")]
    reset_password: Option<String>,
}

impl Args {
    /// Serves until a shutdown signal arrives. With `--reset-password`, prints a reset URL and exits.
    pub fn run_serve(self, invocation: &Invocation) -> Result<ExitCode> {
        let Self { listen, database, public_url, tls_cert, tls_key, reset_password } = self;
        let options = TeamServerOptions {
            listen_address: listen,
            database_url: database.filter(|url| !url.is_empty()),
            public_url,
            tls_files: tls_cert.zip(tls_key),
        };
        if let Some(email) = reset_password {
            let reset_url = options.create_password_reset_url(&invocation.locate_state_directory()?, &email)?;
            invocation.print_report(&json!({ "link": reset_url }), |out| {
                writeln!(out, "Send this link to {email}. It works once, for a day.\n{reset_url}")
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        let server = TeamServer::bind_listener(options, &invocation.locate_state_directory()?)?;
        let first_owner_url = server.create_first_owner_url()?;
        let report = json!({
            "url": server.get_public_url(),
            "address": server.get_local_address()?,
            "first_owner": first_owner_url,
        });
        invocation.print_report(&report, |out| {
            writeln!(out, "{}", server.get_public_url())?;
            if let Some(url) = &first_owner_url {
                writeln!(out, "To become the first owner, open {url}")?;
            }
            Ok(())
        })?;
        server.serve_until_shutdown()?;
        Ok(ExitCode::SUCCESS)
    }
}
