//! `pathrule rm`: deletes an item.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_service::types::{Change, TRASH_RETENTION_DAYS};
use pathrule_shared::item::ContentHash;

use crate::changes;
use crate::invocation::Invocation;
use crate::output::NAME;

/// The arguments of `pathrule rm`.
#[derive(clap::Args)]
pub struct Args {
    /// The item's id
    id: String,
    /// Fail unless the item is still at this version
    #[arg(long, value_name = "VERSION")]
    if_version: Option<ContentHash>,
}

impl Args {
    /// Moves the item to the trash. Fails if `--if-version` differs from its current version.
    pub fn run_rm(self, invocation: &Invocation) -> Result<ExitCode> {
        let result = changes::apply_user_change(
            &*invocation.open_workspace_service()?,
            Change::Delete { id: self.id, expected: self.if_version },
        )?;
        let id = &result.id;
        invocation.print_report(&result, |out| {
            writeln!(
                out,
                "Deleted {NAME}{id}{NAME:#}. For {TRASH_RETENTION_DAYS} days, `pathrule restore {id}` restores it."
            )
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
