//! Applies item changes on behalf of the current user, and formats revisions.

use std::io::{self, Write};

use anyhow::Result;
use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{
    Author, Change, ErrorCode, Revision, RevisionFilter, RevisionStatus, RevisionView, WriteResult,
};
use pathrule_shared::{WithHint, env};
use serde::Serialize;

use crate::output::{self, DIM, ERROR, NAME, SUCCESS, WARNING, sanitize_terminal_text};

/// Returns the user named by `USER` or `USERNAME`, with no assistant.
pub fn get_current_author() -> Author {
    Author {
        user: env::get_string_variable(env::USER).or_else(|| env::get_string_variable(env::USERNAME)),
        assistant: None,
    }
}

/// Applies `change` as the current user, and prints the result's warning to stderr.
/// Adds a hint to the error for a version conflict or a duplicate title.
pub fn apply_user_change(service: &dyn WorkspaceService, change: Change) -> Result<WriteResult> {
    let id = change.get_item_id().unwrap_or_default().to_owned();
    match service.apply_change(change, &get_current_author()) {
        Ok(result) => {
            if let Some(warning) = &result.warning {
                print_warning(warning);
            }
            Ok(result)
        }
        Err(error) => {
            let hint = match (error.code, &error.existing_id) {
                (ErrorCode::Conflict, _) => {
                    format!("`pathrule show {id}` prints it as it is now, and `pathrule history {id}` its changes")
                }
                (_, Some(existing_id)) => format!("run `pathrule edit {existing_id}`, or pass --allow-duplicate"),
                _ => return Err(error.into()),
            };
            Err(error).with_hint(hint)
        }
    }
}

/// Lists the revisions in `view`, newest first, and prints a warning to stderr if the list is incomplete.
pub fn load_revisions(service: &dyn WorkspaceService, view: RevisionView) -> Result<Vec<Revision>> {
    let listing = service.list_revisions_with_warning(&RevisionFilter { view, ..RevisionFilter::default() })?;
    if let Some(warning) = &listing.warning {
        print_warning(warning);
    }
    Ok(listing.revisions)
}

fn print_warning(warning: &str) {
    anstream::eprintln!("{WARNING}warning:{WARNING:#} {}", sanitize_terminal_text(warning));
}

/// A revision and its diff, as `--json` prints them.
#[derive(Serialize)]
pub struct RevisionWithDiff<'a> {
    #[serde(flatten)]
    revision: &'a Revision,
    diff: String,
}

/// Pairs each of `revisions` with its diff.
pub fn attach_diffs(revisions: &[Revision]) -> Vec<RevisionWithDiff<'_>> {
    revisions.iter().map(|revision| RevisionWithDiff { revision, diff: revision.format_diff() }).collect()
}

/// Writes one line with the number, time, action, item and author of `revision`.
pub fn write_revision_heading(out: &mut dyn Write, revision: &Revision) -> io::Result<()> {
    let Revision { number, action, kind, id, .. } = revision;
    let (id, author) = (sanitize_terminal_text(id), sanitize_terminal_text(&revision.author.to_string()));
    write!(
        out,
        "{NAME}{number}{NAME:#}  {DIM}{}{DIM:#}  {action} {kind} {NAME}{id}{NAME:#}",
        output::format_timestamp(revision.at)
    )?;
    write!(out, "  {DIM}by {author}{DIM:#}")?;
    if revision.status == RevisionStatus::Proposed {
        write!(out, "  {WARNING}proposed: it would weaken an enforced rule{WARNING:#}")?;
    }
    writeln!(out)
}

/// Writes the heading of `revision`, its colored diff and an empty line.
pub fn write_revision_with_diff(out: &mut dyn Write, revision: &Revision) -> io::Result<()> {
    write_revision_heading(out, revision)?;
    for line in sanitize_terminal_text(&revision.format_diff()).lines() {
        let style = match line.chars().next() {
            Some('+') => SUCCESS,
            Some('-') => ERROR.effects(anstyle::Effects::new()),
            Some(' ') => anstyle::Style::new(),
            _ => DIM,
        };
        writeln!(out, "    {style}{line}{style:#}")?;
    }
    writeln!(out)
}
