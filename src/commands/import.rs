//! `pathrule import`: imports the items of an upstream database.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use pathrule_service::import::{upstream, write_pending_items};
use pathrule_shared::WithHint;
use serde_json::json;

use crate::changes;
use crate::invocation::Invocation;
use crate::output::{ERROR, WARNING, format_count};

const DATABASE_LOCATION_HINT: &str =
    "name the database, which upstream stores at ~/.pathrule/<workspace id>/pathrule.db";

/// The arguments of `pathrule import`.
#[derive(clap::Args)]
pub struct Args {
    /// An upstream pathrule.db. Without one, ~/.pathrule is searched for this repository's
    file: Option<PathBuf>,
}

impl Args {
    /// Writes the items that were not imported before, and exits with status 1 if any item was rejected.
    pub fn run_import(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.find_workspace_root()?;
        let file = match self.file {
            Some(file) => invocation.get_working_directory()?.join(file),
            None => find_upstream_database(&root)?,
        };
        let plan = invocation
            .create_supervisor_client()?
            .with_snapshot(&root, |snapshot| upstream::plan_import(snapshot, &file))?;
        let plan = plan
            .with_context(|| format!("nothing was imported from {}", file.display()))
            .with_hint(DATABASE_LOCATION_HINT)?;
        let results = write_pending_items(
            &*invocation.open_workspace_service()?,
            &changes::get_current_author(),
            &plan.pending_items,
        )?;
        let report = json!({
            "file": file,
            "written": results,
            "present": plan.already_imported_count,
            "notes": plan.warnings,
            "refused": plan.rejections,
        });
        invocation.print_report(&report, |out| {
            for result in &results {
                writeln!(out, "Wrote {}", result.file)?;
            }
            for warning in &plan.warnings {
                writeln!(out, "{WARNING}note:{WARNING:#} {warning}")?;
            }
            for reason in &plan.rejections {
                writeln!(out, "{ERROR}not imported:{ERROR:#} {reason}")?;
            }
            write!(out, "Imported {} from {}", format_count(results.len(), "item"), file.display())?;
            if plan.already_imported_count > 0 {
                write!(out, "; {} came with an earlier import", plan.already_imported_count)?;
            }
            writeln!(out, ".")
        })?;
        Ok(if plan.rejections.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Finds the database for the repository at `root` in `~/.pathrule`. Fails unless there is exactly one.
fn find_upstream_database(root: &Path) -> Result<PathBuf> {
    let directory = std::env::home_dir().context("this user has no home directory")?.join(".pathrule");
    match &upstream::find_databases(&directory, root)[..] {
        [database] => Ok(database.clone()),
        [] => Err(anyhow!("no readable database in {} belongs to {}", directory.display(), root.display()))
            .with_hint(DATABASE_LOCATION_HINT),
        databases => {
            let files: Vec<_> = databases.iter().map(|file| file.display().to_string()).collect();
            Err(anyhow!("several databases belong to this repository: {}", files.join(", ")))
                .with_hint("name the one to import")
        }
    }
}
