//! The ranked search page.

use askama::Template;
use axum::response::Response;
use pathrule_engine::query::{ItemPreview, SearchItemsQuery};
use pathrule_service::types::Result;
use pathrule_shared::{Kind, WorkspacePath};
use serde::Deserialize;

use super::context::Console;
use super::layout::{PageLayout, render_page};
use super::paging::{ITEMS_PER_PAGE, Pager};

/// The maximum number of results across all pages. Beyond this rank, refining the query is faster than paging.
const MAX_RESULTS: usize = 10 * ITEMS_PER_PAGE;

/// The query parameters of `GET /search`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SearchParameters {
    #[serde(rename = "q")]
    query: String,
    /// A [`Kind`]. Any other value selects all kinds.
    kind: String,
    /// Selects the items on this path, its ancestors and its descendants.
    path: String,
    /// The offset of the first displayed result.
    skip: usize,
}

#[derive(Template)]
#[template(path = "console/search.html")]
struct SearchPage<'a> {
    console: &'a Console,
    layout: &'a PageLayout,
    parameters: &'a SearchParameters,
    results: Vec<ItemPreview>,
    pager: Pager,
}

/// Renders one page of search results.
pub fn show_search_results(console: &Console, parameters: SearchParameters) -> Result<Response> {
    let SearchParameters { query, kind, path, skip } = &parameters;
    let offset = MAX_RESULTS.min(*skip);
    let results = console.service.execute_query(SearchItemsQuery {
        search_text: query.clone(),
        kind: kind.parse().ok(),
        path: WorkspacePath::parse_path(path)?,
        limit: MAX_RESULTS.min(offset + ITEMS_PER_PAGE + 1),
    })?;
    let build_page_url =
        |skip: &str| console.build_url("/search", &[("q", query), ("kind", kind), ("path", path), ("skip", skip)]);
    let pager = Pager::from_offset(offset, results.len() > offset + ITEMS_PER_PAGE, build_page_url);
    let results = results.into_iter().skip(offset).take(ITEMS_PER_PAGE).collect();
    Ok(render_page(&SearchPage { console, layout: &console.layout, parameters: &parameters, results, pager }))
}
