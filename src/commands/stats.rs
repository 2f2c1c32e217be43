//! `pathrule stats`: summarizes deliveries, denials and context size.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use pathrule_daemon::SessionDatabase;
use pathrule_engine::query::ContextSizeQuery;
use pathrule_service::types::{ActivityFilter, ActivityKind};
use pathrule_service::usage::RETENTION_DAYS;
use pathrule_shared::{WithHint, time};
use serde::Serialize;

use crate::invocation::Invocation;
use crate::output::NAME;

/// The maximum number of rows in one table of the text output.
const MAX_LISTED_ROWS: usize = 10;

/// The arguments of `pathrule stats`.
#[derive(clap::Args)]
pub struct Args {
    /// The number of days to count
    #[arg(long, default_value_t = RETENTION_DAYS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=RETENTION_DAYS.into()))]
    days: u32,
}

#[derive(Serialize)]
struct StatsReport {
    days: u32,
    /// The number of sessions and subagents. Each subagent would load all items again.
    sessions: usize,
    replies: usize,
    chars_sent: usize,
    /// The character count if each session had loaded all current rules, memories and skill descriptions.
    chars_if_all_loaded: usize,
    delivered: Vec<ItemCount>,
    denied: Vec<ItemCount>,
}

#[derive(Serialize)]
struct ItemCount {
    id: String,
    count: usize,
}

impl Args {
    /// Prints the usage of this workspace in the last `--days` days.
    pub fn run_stats(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.find_workspace_root()?;
        let client = Arc::new(invocation.create_supervisor_client()?);
        let days = self.days;
        let usage = SessionDatabase::new(Some(invocation.locate_state_directory()?)).load_usage(&root, days);
        let usage = usage.context("cannot read the usage records").with_hint("run `pathrule doctor`")?;
        let full_context_characters =
            usage.count_full_context_characters(&client.execute_query(&root, ContextSizeQuery)?);
        let since = Some(time::get_unix_time_ms() - i64::from(days) * 24 * 60 * 60 * 1000);
        let filter = ActivityFilter {
            kind: Some(ActivityKind::Denial),
            since,
            limit: Some(u32::MAX),
            ..ActivityFilter::default()
        };
        let mut denial_counts = BTreeMap::new();
        for denial in client.create_workspace_service(&root).list_activity(&filter)? {
            *denial_counts.entry(denial.rule.unwrap_or_default()).or_default() += 1;
        }
        let report = StatsReport {
            days,
            sessions: usage.agent_count,
            replies: usage.response_count,
            chars_sent: usage.character_count,
            chars_if_all_loaded: full_context_characters * usage.agent_count,
            delivered: sort_by_count_descending(usage.delivery_counts),
            denied: sort_by_count_descending(denial_counts),
        };
        invocation.print_report(&report, |out| report.write_text(out))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn sort_by_count_descending(counts: BTreeMap<String, usize>) -> Vec<ItemCount> {
    let mut counts: Vec<_> = counts.into_iter().map(|(id, count)| ItemCount { id, count }).collect();
    counts.sort_by_key(|entry| std::cmp::Reverse(entry.count));
    counts
}

impl StatsReport {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { days, sessions, replies, chars_sent, chars_if_all_loaded, .. } = *self;
        if replies == 0 && self.denied.is_empty() {
            return writeln!(out, "No hook has sent anything here in {days} days. `pathrule doctor` checks the hooks.");
        }
        writeln!(out, "{NAME}Last {days} days{NAME:#}")?;
        writeln!(out, "{sessions:>10}  sessions and subagents")?;
        writeln!(out, "{replies:>10}  replies with context")?;
        write!(out, "{chars_sent:>10}  characters sent")?;
        if let Some(percent) = (100 * chars_sent).checked_div(chars_if_all_loaded) {
            write!(out, ": {percent}% of the {chars_if_all_loaded} that loading every item each session would take")?;
        }
        writeln!(out)?;
        for (heading, counts) in [("Delivered", &self.delivered), ("Denied", &self.denied)] {
            writeln!(out, "\n{NAME}{heading}: {}{NAME:#}", counts.iter().map(|entry| entry.count).sum::<usize>())?;
            for ItemCount { id, count } in counts.iter().take(MAX_LISTED_ROWS) {
                writeln!(out, "{count:>10}  {id}")?;
            }
            if counts.len() > MAX_LISTED_ROWS {
                writeln!(out, "{:10}  and {} more; --json lists all", "", counts.len() - MAX_LISTED_ROWS)?;
            }
        }
        Ok(())
    }
}
