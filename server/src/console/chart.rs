//! The usage chart: characters delivered per day, compared with loading every item into each of the same sessions.

use askama::Template;
use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use pathrule_engine::query::ContextSizeQuery;
use pathrule_service::api::WorkspaceService;
use pathrule_service::types::Result;
use pathrule_service::usage::{RETENTION_DAYS, UsageSource};

use super::formatting;

/// The minimum bar height, in percent of the chart's height, so that a small value is distinguishable from zero.
const MIN_BAR_HEIGHT_PERCENT: f64 = 1.5;
/// The minimum number of days on the x-axis. It is below the retention period, so a new workspace has wide bars.
const MIN_DAY_COUNT: i32 = 14;

/// A bar chart with one column per day, and the totals.
#[derive(Template)]
#[template(path = "console/chart.html")]
pub struct UsageChart {
    /// The columns, oldest first. Never empty.
    days: Vec<DayColumn>,
    session_count: usize,
    delivered_characters: usize,
    /// The character count if every session had loaded every item.
    full_context_characters: usize,
    /// The maximum of the y-axis. At least 1.
    max_daily_characters: usize,
}

struct DayColumn {
    date: Date,
    delivered_characters: usize,
    full_context_characters: usize,
}

impl askama::filters::HtmlSafe for UsageChart {}

impl UsageChart {
    /// Builds the chart for the workspace of `service`. Returns `None` if `usage_source` cannot be read.
    pub fn from_usage(usage_source: &dyn UsageSource, service: &dyn WorkspaceService) -> Result<Option<Self>> {
        let Some(usage) = usage_source.read_usage() else { return Ok(None) };
        let characters_per_session = usage.count_full_context_characters(&service.execute_query(ContextSizeQuery)?);
        let today = ZonedDateTime::now().date();
        let first_date = usage.daily_usage.keys().copied().fold(today - (MIN_DAY_COUNT - 1).days(), Date::min);
        let mut days = Vec::new();
        let mut max_daily_characters = 1;
        for date in first_date.series(1.day()).take_while(|&date| date <= today) {
            let daily_usage = usage.daily_usage.get(&date).copied().unwrap_or_default();
            let delivered_characters = daily_usage.character_count;
            let full_context_characters = daily_usage.agent_count * characters_per_session;
            max_daily_characters = delivered_characters.max(full_context_characters).max(max_daily_characters);
            days.push(DayColumn { date, delivered_characters, full_context_characters });
        }
        Ok(Some(Self {
            days,
            session_count: usage.agent_count,
            delivered_characters: usage.character_count,
            full_context_characters: usage.agent_count * characters_per_session,
            max_daily_characters,
        }))
    }

    /// Returns the height of the bar for `character_count`, in percent of the chart's height.
    fn compute_bar_height(&self, character_count: &usize) -> f64 {
        (100.0 * *character_count as f64 / self.max_daily_characters as f64).max(MIN_BAR_HEIGHT_PERCENT)
    }

    /// Formats `delivered_characters` as a percentage of `full_context_characters`.
    fn format_delivered_percentage(&self) -> String {
        match 100.0 * self.delivered_characters as f64 / self.full_context_characters as f64 {
            percent if percent < 0.1 => "under 0.1%".into(),
            percent if percent < 10.0 => format!("{percent:.1}%"),
            percent => format!("{percent:.0}%"),
        }
    }
}
