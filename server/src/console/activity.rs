//! The activity page: the usage chart, and the timeline of agents' work and denied tool calls.

use askama::Template;
use axum::response::Response;
use pathrule_service::types::{Activity, ActivityFilter, ActivityKind, Result};
use pathrule_shared::WorkspacePath;
use serde::Deserialize;

use super::chart::UsageChart;
use super::context::Console;
use super::formatting;
use super::layout::{PageLayout, render_page};
use super::paging::{LOG_FETCH_LIMIT, Pager};

/// The maximum number of file paths displayed for one entry.
const MAX_DISPLAYED_FILES: usize = 6;

/// The query parameters of `GET /activity`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ActivityParameters {
    /// An [`ActivityKind`]. Any other value selects all kinds.
    kind: String,
    /// Selects the entries for this path and its descendants.
    path: String,
    /// The pagination cursor: selects the entries with a lower number.
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "console/activity.html")]
struct ActivityPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    parameters: ActivityParameters,
    entries: Vec<Activity>,
    pager: Pager,
    chart: Option<UsageChart>,
}

/// Renders one page of the timeline. In the local console, the first page includes the usage chart.
pub fn show_activity(console: &Console, parameters: ActivityParameters) -> Result<Response> {
    let filter = ActivityFilter {
        path: WorkspacePath::parse_path(&parameters.path)?,
        kind: parameters.kind.parse().ok(),
        before: parameters.before,
        limit: LOG_FETCH_LIMIT,
        ..ActivityFilter::default()
    };
    let mut entries = console.service.list_activity(&filter)?;
    let build_page_url = |before: &str| {
        console.build_url("/activity", &[("kind", &parameters.kind), ("path", &parameters.path), ("before", before)])
    };
    let pager = Pager::paginate_log(&mut entries, parameters.before, |entry| entry.number, build_page_url);
    let chart = match &console.usage_source {
        Some(usage_source) if parameters.before.is_none() => {
            UsageChart::from_usage(&**usage_source, &*console.service)?
        }
        _ => None,
    };
    let layout = console.create_layout("Activity");
    Ok(render_page(&ActivityPage { console, layout, parameters, entries, pager, chart }))
}
