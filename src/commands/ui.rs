//! `pathrule ui`: serves the web console on the loopback interface.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use pathrule_daemon::{SupervisorClient, UsageMeter};
use pathrule_engine::query::{ContextSizeQuery, SearchItemsQuery, StaleItemsQuery};
use pathrule_engine::snapshot::Checkout;
use pathrule_server::console::Console;
use pathrule_server::console::layout::PageLayout;
use pathrule_server::console::local::LocalConsoleServer;
use pathrule_service::usage::UsageSource;
use pathrule_shared::layer::Layer;
use pathrule_sync::replica::Replica;
use pathrule_transport::oauth::open_browser;
use serde_json::json;

use crate::changes;
use crate::invocation::Invocation;

/// The arguments of `pathrule ui`.
#[derive(clap::Args)]
pub struct Args {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Listen on this port of 127.0.0.1, instead of any free one
    #[arg(long)]
    port: Option<u16>,
}

impl Args {
    /// Prints a one-time sign-in URL, opens it unless `--no-open` is given, and serves until interrupted.
    pub fn run_ui(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.find_workspace_root()?;
        let state_directory = invocation.locate_state_directory()?;
        let service = Arc::new(SupervisorClient::for_server(state_directory.clone())).create_workspace_service(&root);
        let is_linked = Replica::from_workspace(&root, &state_directory).read_valid_link().is_some();
        let usage_source = Arc::new(UsageMeter::new(state_directory, &root));
        let console = Console {
            service: service.clone(),
            checkout: Checkout::Local(root.clone()),
            layout: PageLayout::from_workspace(&root.file_name().unwrap_or_default().to_string_lossy(), ""),
            author: changes::get_current_author(),
            writable_layers: if is_linked {
                &[Layer::Repo, Layer::Team, Layer::Personal, Layer::Global]
            } else {
                &[Layer::Repo, Layer::Personal, Layer::Global]
            },
            usage_source: Some(usage_source.clone()),
        };
        let server = LocalConsoleServer::bind_port(self.port.unwrap_or(0))?;
        let sign_in_url = server.get_sign_in_url();
        invocation.print_report(&json!({ "url": sign_in_url }), |out| writeln!(out, "{sign_in_url}"))?;
        eprintln!("The link works once. Ctrl+C stops the console.");
        // Fills the caches that the pages use while the browser starts.
        std::thread::spawn(move || {
            _ = service.execute_query(SearchItemsQuery { search_text: "start".into(), ..SearchItemsQuery::default() });
            _ = service.execute_query(StaleItemsQuery { skip: 0, limit: 0 });
            _ = service.execute_query(ContextSizeQuery);
            _ = usage_source.read_usage();
        });
        if !self.no_open {
            open_browser(&sign_in_url);
        }
        server.serve_console(console)?;
        Ok(ExitCode::SUCCESS)
    }
}
