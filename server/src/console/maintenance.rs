//! The lists of diagnostics and of stale items, and the action that confirms a stale item.

use askama::Template;
use axum::response::Response;
use pathrule_engine::query::{DiagnosticsQuery, ItemSummary, Paged, StaleItemsQuery};
use pathrule_engine::staleness::{self, StaleReason};
use pathrule_service::types::{ErrorCode, Result, ServiceError};
use pathrule_service::verify;
use pathrule_shared::item::ContentHash;
use pathrule_workspace::diagnostic::Diagnostic;
use pathrule_workspace::layout::{FileRole, classify_file};
use serde::Deserialize;

use super::context::Console;
use super::layout::{PageLayout, render_page};
use super::paging::{ITEMS_PER_PAGE, Pager};

/// The query parameters of `GET /problems` and `/stale`.
#[derive(Deserialize)]
pub struct OffsetParameters {
    /// The offset of the first displayed entry.
    #[serde(default)]
    skip: usize,
}

#[derive(Template)]
#[template(path = "console/diagnostics.html")]
struct DiagnosticsPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    diagnostics: Paged<Diagnostic>,
    pager: Pager,
}

impl DiagnosticsPage<'_> {
    /// Returns the editor URL for the file of `diagnostic`, if it is an item file that the user may edit.
    ///
    /// An invalid file may be absent from every item list, so this can be the only link to it.
    fn find_editor_url(&self, diagnostic: &Diagnostic) -> Option<String> {
        let FileRole::Item(_, id) = classify_file(diagnostic.file.strip_prefix(".pathrule/")?) else { return None };
        if !self.console.can_write() || self.console.service.read_item(id).ok()?.item.file != diagnostic.file {
            return None;
        }
        Some(self.console.build_url("/edit", &[("id", id)]))
    }
}

/// Renders one page of the workspace's diagnostics.
pub fn show_diagnostics(console: &Console, OffsetParameters { skip }: OffsetParameters) -> Result<Response> {
    let diagnostics = console.service.execute_query(DiagnosticsQuery { skip, limit: ITEMS_PER_PAGE })?;
    let pager = Pager::from_total(skip, diagnostics.total, |skip| console.build_url("/problems", &[("skip", skip)]));
    Ok(render_page(&DiagnosticsPage { console, layout: console.create_layout("Review"), diagnostics, pager }))
}

#[derive(Template)]
#[template(path = "console/stale.html")]
struct StaleItemsPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    stale_items: Paged<(ItemSummary, Vec<StaleReason>)>,
    pager: Pager,
}

/// Renders one page of the stale items. Returns `NotFound` on a team server, which has no checkout.
pub fn show_stale_items(console: &Console, OffsetParameters { skip }: OffsetParameters) -> Result<Response> {
    if !console.is_local() {
        let message = "listing stale items requires a checkout; run `pathrule ui` in one";
        return Err(ServiceError::new(ErrorCode::NotFound, message));
    }
    let stale_items = console.service.execute_query(StaleItemsQuery { skip, limit: ITEMS_PER_PAGE })?;
    let pager = Pager::from_total(skip, stale_items.total, |skip| console.build_url("/stale", &[("skip", skip)]));
    Ok(render_page(&StaleItemsPage { console, layout: console.create_layout("Review"), stale_items, pager }))
}

/// The form of `POST /confirm`.
#[derive(Deserialize)]
pub struct ConfirmForm {
    id: String,
    /// The fingerprint of the verification that was displayed to the user.
    fingerprint: ContentHash,
}

/// Updates the baseline of the item `id`. Returns `Conflict` if `fingerprint` no longer matches the item and its files.
pub fn confirm_item(console: &Console, ConfirmForm { id, fingerprint }: ConfirmForm) -> Result<Response> {
    let verification = verify::verify_item(&*console.service, &id)?;
    if verification.compute_fingerprint() != fingerprint {
        return Err(ServiceError::new(ErrorCode::Conflict, "the item or one of its files has changed again"));
    }
    console.apply_change(verify::build_confirmation(&verification)?)?;
    Ok(console.redirect_to("/item", &[("id", &id), ("done", "confirmed")]))
}
