//! `pathrule list`: lists items by path.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use pathrule_engine::query::{ItemSummary, ItemsForPathQuery, ListItemsQuery};
use pathrule_shared::external::ActivationMode;
use pathrule_shared::item::Enforcement;

use crate::invocation::Invocation;
use crate::output::{self, DIM, NAME, WARNING};

/// The arguments of `pathrule list`.
#[derive(clap::Args)]
pub struct Args {
    /// Only the items that apply to this file or directory
    #[arg(long)]
    path: Option<String>,
}

impl Args {
    /// Lists all items, or those that apply to `--path`, followed by the diagnostics.
    pub fn run_list(self, invocation: &Invocation) -> Result<ExitCode> {
        let client = invocation.create_supervisor_client()?;
        let root = invocation.find_root_for_paths(&self.path)?;
        let listing = match &self.path {
            Some(path) => {
                client.execute_query(&root, ItemsForPathQuery { path: invocation.resolve_owned_path(&root, path)? })?
            }
            None => client.execute_query(&root, ListItemsQuery)?,
        };
        invocation.print_report(&listing, |out| {
            if listing.items.is_empty() {
                writeln!(out, "No items yet. Add one with `pathrule add rule --title TITLE --path PATH`.")?;
            }
            for node_items in listing.items.chunk_by(|a, b| a.path == b.path) {
                writeln!(out, "{NAME}{}{NAME:#}", node_items[0].path)?;
                let id_width = node_items.iter().map(|item| item.id.chars().count()).max().unwrap_or_default();
                for item in node_items {
                    write_item(out, item, id_width)?;
                }
            }
            if !listing.diagnostics.is_empty() {
                writeln!(out)?;
            }
            output::write_diagnostics(out, &listing.diagnostics)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write_item(out: &mut dyn Write, item: &ItemSummary, id_width: usize) -> io::Result<()> {
    write!(out, "  {DIM}{:6}{DIM:#} {:id_width$}  {}", item.kind, item.id, item.title)?;
    for path in &item.other_paths {
        write!(out, " {DIM}also {path}{DIM:#}")?;
    }
    for glob in &item.globs {
        write!(out, " {DIM}{glob}{DIM:#}")?;
    }
    if let Some(mode @ (ActivationMode::Described | ActivationMode::Manual)) = item.activation_mode {
        write!(out, " {DIM}{mode}{DIM:#}")?;
    }
    if item.stale {
        write!(out, " {WARNING}stale{WARNING:#}")?;
    }
    if item.enforcement != Enforcement::Advisory {
        write!(out, " {WARNING}{}{WARNING:#}", item.enforcement)?;
    }
    writeln!(out)
}
