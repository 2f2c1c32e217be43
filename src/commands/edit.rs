//! `pathrule edit`: updates an item.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use pathrule_service::types::{BodyEdit, Change, Patch};
use pathrule_shared::item::ContentHash;

use crate::front_matter_args::FrontMatterArgs;
use crate::invocation::Invocation;
use crate::output::NAME;
use crate::{changes, editor};

/// The arguments of `pathrule edit`.
#[derive(clap::Args)]
#[command(after_help = "With an option that changes something, no text is read. An empty value removes its key.")]
pub struct Args {
    /// The item's id
    id: String,
    /// A new title. The id does not change
    #[arg(long, alias = "name")]
    title: Option<String>,
    /// Add a paragraph to the text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append: Option<String>,
    /// Fail unless the item is still at this version
    #[arg(long, value_name = "VERSION")]
    if_version: Option<ContentHash>,
    #[command(flatten)]
    front_matter: FrontMatterArgs,
}

impl Args {
    /// Applies the options to the item. If there are none, reads its new text from stdin or the user's editor.
    pub fn run_edit(self, invocation: &Invocation) -> Result<ExitCode> {
        let service = invocation.open_workspace_service()?;
        let update_item = |expected_version, patch| {
            changes::apply_user_change(
                &*service,
                Change::Update { id: self.id.clone(), expected: expected_version, patch },
            )
        };
        let body = self.append.map(|text| BodyEdit::Append { text });
        let patch = Patch { body, ..self.front_matter.into_patch(self.title, invocation)? };
        let result = if patch.body.is_some() || !patch.keys.is_empty() {
            update_item(self.if_version, patch)?
        } else {
            let stored_item = service.read_item(&self.id)?;
            let expected_version = self.if_version.or(Some(stored_item.item.version));
            match (editor::read_patch_from_stdin(&patch)?, stored_item.text) {
                (None, Some(text)) => editor::edit_text(&text, |text| {
                    ensure!(!text.trim().is_empty(), "the file was left empty, so nothing was changed");
                    update_item(expected_version, Patch { text: Some(text), ..patch })
                })?,
                (stdin_patch, _) => update_item(expected_version, stdin_patch.unwrap_or(patch))?,
            }
        };
        invocation.print_report(&result, |out| match result.revision {
            Some(_) => writeln!(out, "Changed {NAME}{}{NAME:#} in {}", result.id, result.file),
            None => writeln!(out, "Nothing changed."),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
