//! `pathrule init`: creates a workspace.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use pathrule_engine::query::external_summary::ExternalRuleSummary;
use pathrule_shared::event::Client;
use pathrule_workspace::discovery;

use crate::invocation::Invocation;
use crate::output::{self, DIM, NAME, WARNING, format_count};

/// The maximum number of file names in one list of the text output.
const MAX_LISTED_FILES: usize = 3;

/// The arguments of `pathrule init`.
#[derive(clap::Args)]
pub struct Args {}

#[derive(serde::Serialize)]
struct InitReport {
    root: PathBuf,
    created: bool,
    #[serde(flatten)]
    external_summary: ExternalRuleSummary,
}

impl Args {
    /// Creates a workspace in the working directory if it has none, and summarizes the external rule files in it.
    pub fn run_init(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = pathrule_shared::files::resolve_path(&invocation.get_working_directory()?);
        let enclosing_root =
            discovery::find_workspace_root(&root)?.filter(|ancestor| *ancestor != root).map(PathBuf::from);
        let created = discovery::create_workspace(&root)?;
        let external_summary =
            invocation.create_supervisor_client()?.with_snapshot(&root, ExternalRuleSummary::from_snapshot)?;
        let report = InitReport { root, created, external_summary };
        invocation.print_report(&report, |out| {
            if created {
                writeln!(out, "Made a workspace in {}. Commit .pathrule/ to share it.", report.root.display())?;
            } else {
                writeln!(out, "{} is a workspace already.", report.root.display())?;
            }
            if let Some(enclosing_root) = &enclosing_root {
                writeln!(
                    out,
                    "{WARNING}The items of the workspace in {} no longer apply here.{WARNING:#}",
                    enclosing_root.display()
                )?;
            }
            output::write_diagnostics(out, &report.external_summary.diagnostics)?;
            write_external_summary(out, &report.external_summary)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write_external_summary(out: &mut dyn Write, summary: &ExternalRuleSummary) -> io::Result<()> {
    if summary.external_items.is_empty() {
        writeln!(out, "Found no rule files of other tools.")?;
        return writeln!(out, "Next: `pathrule add rule --title TITLE --path PATH`, and `pathrule install-hooks`.");
    }
    let mut files_by_format = BTreeMap::<_, Vec<_>>::new();
    for (format, item) in summary.external_items.iter().filter_map(|item| Some((item.format?, item))) {
        files_by_format.entry(format).or_default().push(item.id.clone());
    }
    writeln!(out, "\nFound {} to read in place:", format_count(summary.external_items.len(), "rule file"))?;
    for (format, files) in files_by_format {
        writeln!(out, "  {NAME}{format:9}{NAME:#} {}", format_truncated_file_list(&files))?;
    }
    writeln!(out, "\nAfter `pathrule install-hooks`, each client gets those that it does not load by itself:")?;
    for client_summary in &summary.clients {
        write!(out, "  {NAME}{:9}{NAME:#} ", client_summary.client)?;
        match client_summary.delivered.len() {
            0 => write!(out, "nothing new")?,
            count => write!(out, "{count} more: {}", format_truncated_file_list(&client_summary.delivered))?,
        }
        if !client_summary.delivered_by_name.is_empty() {
            write!(out, "; by name only: {}", format_truncated_file_list(&client_summary.delivered_by_name))?;
        }
        let suffix = if client_summary.client == Client::Windsurf { "; the rest through MCP" } else { "" };
        writeln!(out, " {DIM}(loads {} itself{suffix}){DIM:#}", client_summary.natively_loaded.len())?;
    }
    Ok(())
}

fn format_truncated_file_list(files: &[String]) -> String {
    match files.split_at_checked(MAX_LISTED_FILES) {
        Some((listed, omitted)) if !omitted.is_empty() => {
            format!("{} and {}", listed.join(", "), format_count(omitted.len(), "other"))
        }
        _ => files.join(", "),
    }
}
