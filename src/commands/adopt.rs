//! `pathrule adopt`: converts another tool's rule file to Pathrule items.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use pathrule_service::import::adopt::{self, AdoptionPlan};
use pathrule_service::types::WriteResult;
use pathrule_shared::WorkspacePath;

use crate::changes;
use crate::invocation::Invocation;
use crate::output::{DIM, NAME, format_count};

/// The arguments of `pathrule adopt`.
#[derive(clap::Args)]
pub struct Args {
    /// A rule file of another tool, such as CLAUDE.md or .cursor/rules/api.mdc
    file: String,
    /// Write the items without a confirmation prompt
    #[arg(long, short)]
    yes: bool,
    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

#[derive(serde::Serialize)]
struct AdoptReport {
    #[serde(flatten)]
    plan: AdoptionPlan,
    written: Vec<WriteResult>,
}

impl Args {
    /// Prints the adoption plan, and writes its items if `--yes` is given or the user confirms.
    pub fn run_adopt(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.find_workspace_root()?;
        // Only the directory is resolved: a symlink is identified as a rule file by its own name, not by its target.
        let (directory, file_name) = self.file.rsplit_once(['/', '\\']).unwrap_or_else(|| (".", &self.file));
        let directory = invocation.resolve_input_path(&root, &format!("{directory}/"))?;
        let file = WorkspacePath::parse_path(&format!("{directory}/{file_name}"))?;
        let plan = invocation
            .create_supervisor_client()?
            .with_snapshot(&root, |snapshot| adopt::plan_adoption(snapshot, &file))??;
        if !invocation.json {
            write_plan(&mut anstream::stdout(), &plan)?;
        }
        let can_prompt = !self.dry_run && !invocation.json && io::stdin().is_terminal();
        let is_confirmed = !plan.is_empty() && (self.yes || can_prompt && prompt_for_confirmation()?);
        let written = if is_confirmed {
            plan.write_items(&root, &*invocation.open_workspace_service()?, &changes::get_current_author())?
        } else {
            Vec::new()
        };
        let report = AdoptReport { plan, written };
        invocation.print_report(&report, |out| {
            if report.plan.is_empty() {
                return Ok(());
            }
            if !is_confirmed {
                return writeln!(out, "Nothing was written. Add --yes to write these items.");
            }
            for result in &report.written {
                writeln!(out, "Wrote {}", result.file)?;
            }
            let file = &report.plan.file;
            writeln!(out, "{file} is unchanged, and no longer delivered. Its own tool loads it until you delete it.")
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write_plan(out: &mut dyn Write, plan: &AdoptionPlan) -> io::Result<()> {
    for file in &plan.ignored {
        writeln!(out, "{} is skipped, since git ignores it.", file.display())?;
    }
    if plan.is_empty() {
        return writeln!(out, "{} is adopted already.", plan.file);
    }
    writeln!(out, "{} becomes {}:", plan.file, format_count(plan.pending_items.len(), "item"))?;
    let width = plan.pending_items.iter().map(|item| item.scope.to_string().chars().count()).max().unwrap_or_default();
    for item in &plan.pending_items {
        let (scope, length) = (item.scope.to_string(), format_count(item.body.chars().count(), "character"));
        writeln!(
            out,
            "  {DIM}{:6}{DIM:#} {NAME}{scope:width$}{NAME:#}  {} {DIM}({length}){DIM:#}",
            item.kind, item.title
        )?;
    }
    for file in &plan.skill_assets {
        writeln!(out, "  {DIM}file  {DIM:#} {}", file.display())?;
    }
    if !plan.retained_items.is_empty() {
        let ids: Vec<_> = plan.retained_items.iter().map(|item| item.id.as_str()).collect();
        writeln!(out, "Adopted before, and retained: {}", ids.join(", "))?;
    }
    if !plan.outdated_ids.is_empty() {
        let ids = plan.outdated_ids.join(", ");
        writeln!(out, "Adopted before, but no longer as in the file (`pathrule rm` removes one): {ids}")?;
    }
    let (saved_count, total_count) = (plan.characters_saved, plan.character_count);
    writeln!(
        out,
        "Characters saved per session: {saved_count} of {total_count}, which are delivered only where they apply."
    )
}

fn prompt_for_confirmation() -> io::Result<bool> {
    eprint!("Write these items? [y/N] ");
    let mut response = String::new();
    io::stdin().read_line(&mut response)?;
    Ok(matches!(response.trim().to_lowercase().as_str(), "y" | "yes"))
}
