//! `pathrule restore`: restores a deleted item, or lists the trash.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_service::types::{Change, ErrorCode, Revision, RevisionView, ServiceError};
use pathrule_shared::WithHint;
use pathrule_workspace::diagnostic::find_closest_match;
use serde_json::json;

use crate::changes;
use crate::invocation::Invocation;
use crate::output::NAME;

/// The arguments of `pathrule restore`.
#[derive(clap::Args)]
pub struct Args {
    /// The deleted item's id. Without it, the trash is listed
    id: Option<String>,
}

impl Args {
    /// Restores the item, or lists the trash if no id is given. Suggests the closest match for an unknown id.
    pub fn run_restore(self, invocation: &Invocation) -> Result<ExitCode> {
        let service = invocation.open_workspace_service()?;
        let load_trash = || changes::load_revisions(&*service, RevisionView::Trash);
        let Some(id) = self.id else { return print_trash(invocation, &load_trash()?) };
        let result = match changes::apply_user_change(&*service, Change::Restore { id: id.clone() }) {
            Err(error)
                if error.downcast_ref().is_some_and(|error: &ServiceError| error.code == ErrorCode::NotFound) =>
            {
                let trash = load_trash()?;
                let iter_ids = || trash.iter().map(|deletion| deletion.id.as_str());
                let closest_id = find_closest_match(&id, iter_ids())
                    .or_else(|| iter_ids().find(|full_id| full_id.ends_with(&format!(":{id}"))));
                let hint = match closest_id {
                    Some(closest_id) => format!("did you mean `{closest_id}`?"),
                    None => "`pathrule restore` lists the trash".into(),
                };
                return Err(error).with_hint(hint);
            }
            result => result?,
        };
        invocation.print_report(&result, |out| writeln!(out, "Restored {NAME}{id}{NAME:#} in {}", result.file))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn print_trash(invocation: &Invocation, trash: &[Revision]) -> Result<ExitCode> {
    invocation.print_report(&json!({ "trash": trash }), |out| {
        if trash.is_empty() {
            writeln!(out, "The trash is empty.")?;
        }
        for deletion in trash {
            changes::write_revision_heading(out, deletion)?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}
