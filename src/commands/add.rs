//! `pathrule add`: creates an item.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use pathrule_format::rule_keys::{KeyRole, RULE_KEYS};
use pathrule_service::types::{Change, Patch};
use pathrule_service::write;
use pathrule_shared::Kind;
use pathrule_shared::layer::Layer;

use crate::front_matter_args::FrontMatterArgs;
use crate::invocation::Invocation;
use crate::output::NAME;
use crate::value_parsers::create_enum_parser;
use crate::{changes, editor};

/// The arguments of `pathrule add`.
#[derive(clap::Args)]
pub struct Args {
    /// The kind of item
    #[arg(ignore_case = true, value_parser = create_enum_parser::<Kind>(Kind::WORDS))]
    kind: Kind,
    /// One line, from which the id is derived
    #[arg(long, alias = "name")]
    title: String,
    /// Where to store it: personal is yours for this repository, and global yours for all
    #[arg(long, default_value = "repo", ignore_case = true, value_parser = create_enum_parser::<Layer>(Layer::WORDS))]
    layer: Layer,
    /// Short for --layer personal
    #[arg(long, conflicts_with = "layer")]
    personal: bool,
    /// Add it even if its path has an item with this title
    #[arg(long)]
    allow_duplicate: bool,
    #[command(flatten)]
    front_matter: FrontMatterArgs,
}

impl Args {
    /// Creates the item with the text from stdin or the user's editor. A rule with a check needs no text.
    pub fn run_add(self, invocation: &Invocation) -> Result<ExitCode> {
        let Self { kind, allow_duplicate, .. } = self;
        let layer = if self.personal { Layer::Personal } else { self.layer };
        let service = invocation.open_workspace_service()?;
        let front_matter = self.front_matter.into_patch(Some(self.title), invocation)?;
        let create_item = |patch| {
            changes::apply_user_change(&*service, Change::Create { kind, layer, name: None, patch, allow_duplicate })
        };
        let has_check =
            RULE_KEYS.iter().any(|key| key.role == KeyRole::Check && front_matter.keys.contains_key(key.name));
        let result = match editor::read_patch_from_stdin(&front_matter)? {
            Some(patch) => create_item(patch)?,
            None if has_check && !io::stdin().is_terminal() => create_item(front_matter)?,
            None => {
                let template = write::apply_patch(kind, "", &front_matter)?;
                editor::edit_text(&template, |text| {
                    let has_content = !text.trim().is_empty() && (has_check || text.trim() != template.trim());
                    ensure!(has_content, "no text was written, so nothing was added");
                    create_item(Patch { text: Some(text), ..Patch::default() })
                })?
            }
        };
        invocation.print_report(&result, |out| {
            writeln!(out, "Added {kind} {NAME}{}{NAME:#} in {}", result.id, result.file)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
