//! `pathrule review`: approves or reverts assistants' revisions, and confirms stale items.

mod maintenance;
mod prompt;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{Change, Revision, RevisionStatus, RevisionView};
use pathrule_service::verify;
use pathrule_shared::{WithHint, hint};
use serde_json::json;

use self::maintenance::MaintenanceReport;
use self::prompt::read_choice;
use crate::changes;
use crate::invocation::Invocation;
use crate::output::{self, ERROR, HINT};

/// The arguments of `pathrule review`.
#[derive(clap::Args)]
#[command(after_help = "On a terminal, and with no option, it prompts for each change and each stale item in turn.")]
pub struct Args {
    /// Keep a change, or apply a proposal, by its number or its item's id; may be repeated
    #[arg(long, value_name = "CHANGE")]
    keep: Vec<String>,
    /// Undo a change, or reject a proposal; may be repeated
    #[arg(long, value_name = "CHANGE")]
    revert: Vec<String>,
    /// Keep every other change that was made. Proposals remain pending
    #[arg(long)]
    keep_all: bool,
    /// Record that a stale item is still true; may be repeated
    #[arg(long, value_name = "ID")]
    confirm: Vec<String>,
}

impl Args {
    /// Applies the decisions in the options. If there are none, prompts on a terminal and prints a report elsewhere.
    pub fn run_review(self, invocation: &Invocation) -> Result<ExitCode> {
        let service = invocation.open_workspace_service()?;
        let queue = load_review_queue(&*service)?;
        if self.keep_all || !self.keep.is_empty() || !self.revert.is_empty() || !self.confirm.is_empty() {
            return self.apply_decisions(invocation, &*service, &queue);
        }
        if !invocation.json && io::stdin().is_terminal() && io::stdout().is_terminal() {
            review_interactively(invocation, &*service, &queue)?;
        } else {
            print_review_report(invocation, &*service, &queue)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Applies the options to the revisions in `queue` and to stale items, and prints how many decisions succeeded.
    /// A failed decision does not prevent the others, but makes the exit status 1.
    fn apply_decisions(
        &self,
        invocation: &Invocation,
        service: &dyn WorkspaceService,
        queue: &[Revision],
    ) -> Result<ExitCode> {
        let reverts = select_revisions(queue, &self.revert, Decision::Revert)?;
        let mut approvals = select_revisions(queue, &self.keep, Decision::Approve)?;
        if self.keep_all {
            approvals.extend(queue.iter().filter(|revision| revision.status == RevisionStatus::Unreviewed));
        }
        approvals.retain(|approval| reverts.iter().all(|revert| revert.number != approval.number));
        approvals.sort_by_key(|revision| revision.number);
        approvals.dedup_by_key(|revision| revision.number);

        let mut exit_code = ExitCode::SUCCESS;
        let mut report_failure = |error: anyhow::Error, operation: String| {
            output::print_error(&error.context(format!("cannot {operation}")));
            exit_code = ExitCode::FAILURE;
        };
        let (mut reverted_count, mut approved_count, mut confirmed_count) = (0, 0, 0);
        for revision in reverts {
            match apply_decision(service, revision, Decision::Revert) {
                Ok(()) => reverted_count += 1,
                Err(error) => report_failure(error, format!("revert {}", revision.number)),
            }
        }
        for revision in approvals {
            match apply_decision(service, revision, Decision::Approve) {
                Ok(()) => approved_count += 1,
                Err(error) => report_failure(error, format!("keep {}", revision.number)),
            }
        }
        let confirm_item = |id: &str| maintenance::confirm_item(service, &verify::verify_item(service, id)?);
        for id in &self.confirm {
            match confirm_item(id) {
                Ok(()) => confirmed_count += 1,
                Err(error) => report_failure(error, format!("confirm `{id}`")),
            }
        }

        // The maintenance report is omitted, because it requires a pass over the whole workspace.
        let remaining = load_review_queue(service)?;
        let report = json!({
            "kept": approved_count,
            "reverted": reverted_count,
            "confirmed": confirmed_count,
            "changes": changes::attach_diffs(&remaining),
        });
        invocation.print_report(&report, |out| {
            if confirmed_count > 0 {
                writeln!(out, "Confirmed {confirmed_count}.")?;
            }
            if confirmed_count == 0 || approved_count + reverted_count > 0 {
                writeln!(out, "Kept {approved_count}, reverted {reverted_count}; {} left to review.", remaining.len())?;
            }
            Ok(())
        })?;
        Ok(exit_code)
    }
}

/// The user's decision on a revision.
#[derive(Clone, Copy, PartialEq)]
enum Decision {
    /// Marks an applied revision as reviewed, or applies a proposal.
    Approve,
    /// Undoes an applied revision, or rejects a proposal.
    Revert,
}

/// Returns the revisions that await review, newest first.
fn load_review_queue(service: &dyn WorkspaceService) -> Result<Vec<Revision>> {
    changes::load_revisions(service, RevisionView::Review)
}

/// Prints the revisions in `queue` and the maintenance report.
fn print_review_report(invocation: &Invocation, service: &dyn WorkspaceService, queue: &[Revision]) -> Result<()> {
    let maintenance = MaintenanceReport::build_report(invocation, service)?;
    let report = json!({
        "changes": changes::attach_diffs(queue),
        "stale": maintenance.stale_items,
        "near_duplicates": maintenance.near_duplicates,
        "never_delivered": maintenance.never_delivered,
    });
    invocation.print_report(&report, |out| {
        if queue.is_empty() {
            writeln!(out, "Assistants have written nothing since the last review.")?;
        } else {
            for revision in queue {
                changes::write_revision_with_diff(out, revision)?;
            }
            writeln!(out, "{HINT}hint:{HINT:#} decide with --keep NUMBER, --revert NUMBER or --keep-all")?;
        }
        maintenance.write_stale_items(out, service)?;
        maintenance.write_duplicates_and_unused(out)
    })?;
    Ok(())
}

/// Returns the revisions in `queue` that `selectors` identify by number or by item id, newest first.
/// Fails if a selector identifies none.
///
/// For [`Decision::Approve`], an item id selects a proposal only if that is the item's only revision in `queue`, so
/// that no proposal is applied unintentionally.
fn select_revisions<'a>(queue: &'a [Revision], selectors: &[String], decision: Decision) -> Result<Vec<&'a Revision>> {
    let mut selected = Vec::new();
    for selector in selectors {
        let mut matches = match queue.iter().find(|revision| revision.number.to_string() == *selector) {
            Some(revision) => vec![revision],
            None => queue.iter().filter(|revision| revision.id == *selector).collect(),
        };
        if matches.len() > 1 && decision == Decision::Approve {
            matches.retain(|revision| revision.status != RevisionStatus::Proposed);
        }
        if matches.is_empty() {
            return Err(anyhow!("`{selector}` does not identify a single change that awaits review"))
                .with_hint("`pathrule review` shows their numbers");
        }
        selected.extend(matches);
    }
    selected.sort_by_key(|revision| std::cmp::Reverse(revision.number));
    selected.dedup_by_key(|revision| revision.number);
    Ok(selected)
}

fn apply_decision(service: &dyn WorkspaceService, revision: &Revision, decision: Decision) -> Result<()> {
    let (id, number) = (revision.id.clone(), revision.number);
    let change = match decision {
        Decision::Approve => Change::Approve { id, revision: number },
        Decision::Revert => Change::Revert { id, revision: Some(number), expected: None },
    };
    changes::apply_user_change(service, change).map(drop)
}

/// Prompts for a decision on each revision in `queue` and then on each stale item, until the user quits.
///
/// `queue` is ordered newest first, so that each revert finds the text that its revision wrote.
fn review_interactively(invocation: &Invocation, service: &dyn WorkspaceService, queue: &[Revision]) -> Result<()> {
    let mut out = anstream::stdout();
    for revision in queue {
        changes::write_revision_with_diff(&mut out, revision)?;
        let choices =
            if revision.status == RevisionStatus::Proposed { "[a]pply, [r]eject" } else { "[k]eep, [r]evert" };
        loop {
            let result = match (read_choice(&mut out, choices)?, revision.status) {
                (Some('a'), RevisionStatus::Proposed) | (Some('k'), RevisionStatus::Unreviewed) => {
                    apply_decision(service, revision, Decision::Approve)
                }
                (Some('r'), _) => apply_decision(service, revision, Decision::Revert),
                (Some('s'), _) => Ok(()),
                (Some('q'), _) => return Ok(()),
                _ => continue,
            };
            match result {
                Ok(()) => break,
                Err(error) => writeln!(out, "{ERROR}error:{ERROR:#} {}", hint::split_message_and_hint(&error).0)?,
            }
        }
        writeln!(out)?;
    }
    let maintenance = MaintenanceReport::build_report(invocation, service)?;
    if queue.is_empty() && maintenance.stale_items.is_empty() {
        println!("Assistants have written nothing since the last review, and no item is stale.");
    }
    maintenance.review_stale_interactively(service)?;
    maintenance.write_duplicates_and_unused(&mut out)?;
    Ok(())
}
