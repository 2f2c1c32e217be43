//! `pathrule log`: lists recorded agent activity and denials.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::{Span, Timestamp, ZonedDateTime};
use pathrule_service::types::{Activity, ActivityFilter, ActivityKind};
use serde_json::json;

use crate::invocation::Invocation;
use crate::output::{self, DIM, ERROR, NAME, sanitize_terminal_text};

/// The maximum number of file names for one entry of the text output.
const MAX_LISTED_FILES: usize = 6;

/// The arguments of `pathrule log`.
#[derive(clap::Args)]
pub struct Args {
    /// Only activity at this path or its descendants
    #[arg(long, default_value = "/")]
    path: String,
    /// Only from this time on: 2h, 3d, yesterday, 2027-01-31 or '2027-01-31 14:00'
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<i64>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<i64>,
    /// Only tool calls that a rule denied
    #[arg(long)]
    denials: bool,
    /// How many to show, newest first
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: u32,
}

impl Args {
    /// Lists the activity entries that match the options, newest first.
    pub fn run_log(self, invocation: &Invocation) -> Result<ExitCode> {
        let entries = invocation.open_workspace_service()?.list_activity(&ActivityFilter {
            path: invocation.resolve_input_path(&invocation.find_workspace_root()?, &self.path)?,
            kind: self.denials.then_some(ActivityKind::Denial),
            since: self.since,
            until: self.until,
            before: None,
            limit: Some(self.limit),
        })?;
        invocation.print_report(&json!({ "activity": entries }), |out| {
            if entries.is_empty() {
                writeln!(out, "No activity is recorded for that path and time range.")?;
            }
            for entry in &entries {
                write_activity_entry(out, entry)?;
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write_activity_entry(out: &mut dyn Write, entry: &Activity) -> io::Result<()> {
    let path = sanitize_terminal_text(entry.path.as_str());
    let author = sanitize_terminal_text(&entry.author.to_string());
    write!(out, "{DIM}{}{DIM:#}  {NAME}{path}{NAME:#}  {DIM}{author}{DIM:#}", output::format_timestamp(entry.at))?;
    if entry.kind == ActivityKind::Denial {
        let rule = entry.rule.as_ref().map(|rule| format!(" by {}", sanitize_terminal_text(rule))).unwrap_or_default();
        write!(out, "  {ERROR}denied{rule}{ERROR:#}")?;
    }
    writeln!(out)?;
    for line in sanitize_terminal_text(&entry.summary).lines() {
        writeln!(out, "    {line}")?;
    }
    let mut files: Vec<_> =
        entry.files.iter().take(MAX_LISTED_FILES).map(|file| sanitize_terminal_text(file.as_relative_str())).collect();
    if entry.files.len() > MAX_LISTED_FILES {
        files.push(format!("and {} more", entry.files.len() - MAX_LISTED_FILES));
    }
    if !files.is_empty() {
        writeln!(out, "    {DIM}{}{DIM:#}", files.join(", "))?;
    }
    Ok(())
}

/// Parses `input` to milliseconds since the Unix epoch. Accepts `today`, `yesterday`, a duration before now, a
/// timestamp with an offset, or a date and optional time in the local time zone.
fn parse_time(input: &str) -> Result<i64, &'static str> {
    let now = ZonedDateTime::now();
    let time = match input.trim().to_lowercase().trim_end_matches(" ago") {
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
        span => (span.parse::<Span>().and_then(|span| now.checked_sub(span)))
            .or_else(|_| Ok(input.parse::<Timestamp>()?.to_zoned_datetime(now.time_zone().clone())))
            .or_else(|_: jiff::Error| input.parse::<DateTime>()?.to_zoned_datetime(now.time_zone().clone())),
    };
    time.map(|time| time.timestamp().as_millisecond()).map_err(|_| "write it like 2h, 3d, yesterday or 2027-01-31")
}
