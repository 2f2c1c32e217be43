//! `pathrule history`: lists revisions.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_service::types::RevisionFilter;
use serde_json::json;

use crate::changes;
use crate::invocation::Invocation;

/// The arguments of `pathrule history`.
#[derive(clap::Args)]
pub struct Args {
    /// Show this item's changes as diffs. Without it, all changes are listed
    id: Option<String>,
    /// How many to show, newest first
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: u32,
}

impl Args {
    /// Lists the latest revisions of one item with their diffs, or of all items without them.
    pub fn run_history(self, invocation: &Invocation) -> Result<ExitCode> {
        let service = invocation.open_workspace_service()?;
        let filter = RevisionFilter { id: self.id, limit: Some(self.limit), ..RevisionFilter::default() };
        let revisions = service.list_revisions(&filter)?;
        if let Some(id) = &filter.id
            && revisions.is_empty()
        {
            // Fails if the item does not exist.
            service.read_item(id)?;
        }
        invocation.print_report(&json!({ "changes": changes::attach_diffs(&revisions) }), |out| {
            if revisions.is_empty() {
                writeln!(out, "No change has been made through Pathrule. `git log` has those made by hand.")?;
            }
            for revision in &revisions {
                if filter.id.is_some() {
                    changes::write_revision_with_diff(out, revision)?;
                } else {
                    changes::write_revision_heading(out, revision)?;
                }
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
