//! The maintenance part of `pathrule review`: stale items, near-duplicates and items that were never delivered.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use pathrule_daemon::SessionDatabase;
use pathrule_engine::query::{ItemSummary, ListItemsQuery, NearDuplicatesQuery, Verification};
use pathrule_engine::staleness;
use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{Change, Patch};
use pathrule_service::usage::RETENTION_DAYS;
use pathrule_service::verify;
use pathrule_shared::hint;
use pathrule_shared::item::Enforcement;

use super::prompt::read_choice;
use crate::invocation::Invocation;
use crate::output::{DIM, ERROR, HINT, NAME, WARNING};
use crate::{changes, editor};

/// The maximum length of each list in the text output. `--json` has no limit.
const MAX_LISTED_ITEMS: usize = 20;

/// The items that may need to be updated, merged or deleted.
pub struct MaintenanceReport {
    /// The items that may be out of date.
    pub stale_items: Vec<ItemSummary>,
    /// The pairs of items with nearly the same text.
    pub near_duplicates: Vec<[ItemSummary; 2]>,
    /// The items with no recorded delivery. Empty until a hook has run in this workspace. Excludes enforced rules,
    /// which take effect without being delivered, and external rule files, which their own clients load.
    pub never_delivered: Vec<ItemSummary>,
    /// The number of sessions and subagents in the usage records.
    session_count: usize,
}

impl MaintenanceReport {
    /// Builds the report from `service` and the usage records of the last [`RETENTION_DAYS`] days.
    /// Unreadable usage records count as empty.
    pub fn build_report(invocation: &Invocation, service: &dyn WorkspaceService) -> Result<Self> {
        let usage = SessionDatabase::new(Some(invocation.locate_state_directory()?))
            .load_usage(&invocation.find_workspace_root()?, RETENTION_DAYS)
            .unwrap_or_default();
        let items = service.execute_query(ListItemsQuery)?.items;
        let is_unused = |item: &&ItemSummary| {
            let needs_delivery = item.enforcement == Enforcement::Advisory && item.format.is_none();
            usage.agent_count > 0 && needs_delivery && !usage.delivery_counts.contains_key(&item.id)
        };
        Ok(Self {
            never_delivered: items.iter().filter(is_unused).cloned().collect(),
            stale_items: items.into_iter().filter(|item| item.stale).collect(),
            near_duplicates: service.execute_query(NearDuplicatesQuery)?,
            session_count: usage.agent_count,
        })
    }

    /// Writes the first [`MAX_LISTED_ITEMS`] stale items, each with its stale reasons and source excerpts.
    pub fn write_stale_items(&self, out: &mut dyn Write, service: &dyn WorkspaceService) -> io::Result<()> {
        for item in self.stale_items.iter().take(MAX_LISTED_ITEMS) {
            write_verification(out, &verify::verify_item(service, &item.id).map_err(io::Error::other)?)?;
        }
        write_omitted_count(out, self.stale_items.len())?;
        if !self.stale_items.is_empty() {
            let choices =
                "`pathrule review --confirm ID` if it is still valid, else `pathrule edit ID` or `pathrule rm ID`";
            writeln!(out, "{HINT}hint:{HINT:#} {choices}")?;
        }
        Ok(())
    }

    /// Writes the lists of near-duplicates and of items that were never delivered, unless they are empty.
    pub fn write_duplicates_and_unused(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.near_duplicates.is_empty() {
            writeln!(out, "\n{NAME}Near-duplicates{NAME:#}")?;
        }
        for [first, second] in self.near_duplicates.iter().take(MAX_LISTED_ITEMS) {
            writeln!(out, "  {} {DIM}{}{DIM:#} and {} {DIM}{}{DIM:#}", first.id, first.path, second.id, second.path)?;
        }
        write_omitted_count(out, self.near_duplicates.len())?;
        if !self.never_delivered.is_empty() {
            let usage_summary = format!("sessions on this machine in {RETENTION_DAYS} days: {}", self.session_count);
            writeln!(out, "\n{NAME}Never delivered{NAME:#} {DIM}({usage_summary}){DIM:#}")?;
        }
        for item in self.never_delivered.iter().take(MAX_LISTED_ITEMS) {
            writeln!(out, "  {} {DIM}{}{DIM:#}  {}", item.id, item.path, item.title)?;
        }
        write_omitted_count(out, self.never_delivered.len())
    }

    /// Prompts the user to confirm, edit, delete or skip each stale item. Prompts again if the action fails.
    pub fn review_stale_interactively(&self, service: &dyn WorkspaceService) -> Result<()> {
        let mut out = anstream::stdout();
        for ItemSummary { id, .. } in &self.stale_items {
            let verification = verify::verify_item(service, id)?;
            write_verification(&mut out, &verification)?;
            loop {
                let result = match read_choice(&mut out, "[c]onfirm, [e]dit, [d]elete")? {
                    Some('c') => confirm_item(service, &verification),
                    Some('e') => edit_item(service, id),
                    Some('d') => {
                        let change = Change::Delete { id: id.clone(), expected: Some(verification.item.version) };
                        changes::apply_user_change(service, change).map(drop)
                    }
                    Some('s') => Ok(()),
                    Some('q') => return Ok(()),
                    _ => continue,
                };
                match result {
                    Ok(()) => break,
                    Err(error) => writeln!(out, "{ERROR}error:{ERROR:#} {}", hint::split_message_and_hint(&error).0)?,
                }
            }
        }
        Ok(())
    }
}

/// Records that the item is still valid for the file versions in `verification`.
pub fn confirm_item(service: &dyn WorkspaceService, verification: &Verification) -> Result<()> {
    changes::apply_user_change(service, verify::build_confirmation(verification)?).map(drop)
}

fn edit_item(service: &dyn WorkspaceService, id: &str) -> Result<()> {
    let stored_item = service.read_item(id)?;
    editor::edit_text(&stored_item.text.unwrap_or_default(), |text| {
        ensure!(!text.trim().is_empty(), "the file was left empty, so nothing was changed");
        let patch = Patch { text: Some(text), ..Patch::default() };
        let change = Change::Update { id: id.into(), expected: Some(stored_item.item.version), patch };
        changes::apply_user_change(service, change).map(drop)
    })
}

fn write_omitted_count(out: &mut dyn Write, total_count: usize) -> io::Result<()> {
    if total_count > MAX_LISTED_ITEMS {
        writeln!(out, "  and {} more; --json lists all", total_count - MAX_LISTED_ITEMS)?;
    }
    Ok(())
}

fn write_verification(out: &mut dyn Write, verification: &Verification) -> io::Result<()> {
    let Verification { item, stale_reasons, excerpts, .. } = verification;
    let sanitize_text = |text: &str| text.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "\u{fffd}");
    let reasons = sanitize_text(&staleness::summarize_stale_reasons(stale_reasons));
    writeln!(out, "\n{WARNING}stale{WARNING:#} {NAME}{}{NAME:#}: {reasons}", item.id)?;
    writeln!(out, "{NAME}{}{NAME:#}\n{}", sanitize_text(&item.title), sanitize_text(&item.body))?;
    for excerpt in excerpts {
        let file = sanitize_text(excerpt.file.as_relative_str());
        writeln!(out, "\n{DIM}{file}{DIM:#}\n{}", sanitize_text(excerpt.text.trim_end()))?;
    }
    Ok(())
}
