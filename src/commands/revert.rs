//! `pathrule revert`: undoes revisions of an item.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_service::types::{Change, ErrorCode, ServiceError};
use pathrule_shared::WithHint;

use crate::changes;
use crate::invocation::Invocation;
use crate::output::NAME;

/// The arguments of `pathrule revert`.
#[derive(clap::Args)]
pub struct Args {
    /// The item's id
    id: String,
    /// Go back to before this change, numbered as in `pathrule history`, undoing later ones too [default: the latest]
    change: Option<i64>,
}

impl Args {
    /// Restores the item to its state before the given revision, or before its latest one.
    pub fn run_revert(self, invocation: &Invocation) -> Result<ExitCode> {
        let service = invocation.open_workspace_service()?;
        let id = &self.id;
        // An explicit revision permits overwriting all later edits, which remain in the history.
        let expected_version = if self.change.is_some() {
            service.read_item(id).ok().map(|stored_item| stored_item.item.version)
        } else {
            None
        };
        let change = Change::Revert { id: id.clone(), revision: self.change, expected: expected_version };
        let result = match service.apply_change(change, &changes::get_current_author()) {
            Err(error @ ServiceError { code: ErrorCode::Conflict, .. }) => {
                let hint = format!(
                    "it was edited by hand or by git; to undo that too, name a change from `pathrule history {id}`"
                );
                return Err(error).with_hint(hint);
            }
            result => result?,
        };
        invocation.print_report(&result, |out| match (result.revision, result.version) {
            (None, _) => writeln!(out, "Nothing changed."),
            (Some(_), None) => writeln!(out, "Reverted the creation of {NAME}{id}{NAME:#}, which is now in the trash."),
            (Some(_), Some(_)) => writeln!(out, "Reverted {NAME}{id}{NAME:#} in {}", result.file),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
