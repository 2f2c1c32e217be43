//! `pathrule show`: prints an item.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use pathrule_engine::query::{IsStaleQuery, ItemSummary};
use pathrule_service::types::StoredItem;
use serde_json::json;

use crate::invocation::Invocation;
use crate::output::{self, DIM, NAME, sanitize_terminal_text};

/// The arguments of `pathrule show`.
#[derive(clap::Args)]
pub struct Args {
    /// The item's id
    id: String,
}

impl Args {
    /// Prints the item's file to stdout, and its metadata and diagnostics to stderr.
    pub fn run_show(self, invocation: &Invocation) -> Result<ExitCode> {
        let StoredItem { item, text, diagnostics } = invocation.open_workspace_service()?.read_item(&self.id)?;
        let mut summary = ItemSummary::from(&item);
        // Only the JSON report includes staleness, for which the workspace must be loaded.
        if invocation.json {
            let query = IsStaleQuery { id: item.id.clone() };
            summary.stale =
                invocation.create_supervisor_client()?.execute_query(&invocation.find_root_for_paths([])?, query)?;
        }
        let mut report = json!(summary);
        report["version"] = json!(item.version);
        report["description"] = json!(item.description);
        report["priority"] = json!(item.priority);
        report["sources"] = json!(item.sources);
        report["checks"] = json!(item.checks);
        report["body"] = json!(item.body);
        report["text"] = json!(text);
        report["problems"] = json!(diagnostics);
        invocation.print_report(&report, |out| {
            // Metadata goes to stderr, so that stdout is exactly the file and can be piped into `pathrule edit`.
            let (kind, id, file) = (item.kind, sanitize_terminal_text(&item.id), sanitize_terminal_text(&item.file));
            let mut stderr = anstream::stderr();
            writeln!(stderr, "{kind} {NAME}{id}{NAME:#}  {DIM}{file}  version {}{DIM:#}", item.version)?;
            output::write_diagnostics(&mut stderr, &diagnostics)?;
            match &text {
                // This bypasses `out`, which strips escape sequences.
                Some(text) if !io::stdout().is_terminal() => io::stdout().write_all(text.as_bytes()),
                _ => writeln!(out, "{}", sanitize_terminal_text(text.as_deref().unwrap_or(&item.body).trim_end())),
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
