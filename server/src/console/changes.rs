//! The revision lists (history, review queue and trash), and the actions that approve, revert and restore a revision.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use pathrule_service::types::{
    Change, Result, Revision, RevisionAction, RevisionFilter, RevisionStatus, RevisionView, ServiceError,
    TRASH_RETENTION_DAYS, format_unified_diff,
};
use pathrule_shared::item::ContentHash;
use serde::Deserialize;

use super::context::Console;
use super::diff::DiffView;
use super::formatting;
use super::layout::{PageLayout, render_page, render_with_status};
use super::paging::{LOG_FETCH_LIMIT, Pager};

/// The query parameters of `GET /history`, `/review` and `/trash`.
#[derive(Deserialize)]
pub struct RevisionListParameters {
    /// Selects the revisions of this item.
    id: Option<String>,
    /// The pagination cursor: selects the revisions with a lower number.
    before: Option<i64>,
    /// Selects only the revision with this number, and displays its diff without truncation.
    only: Option<i64>,
}

#[derive(Template)]
#[template(path = "console/changes.html")]
struct RevisionListPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    view: RevisionView,
    parameters: RevisionListParameters,
    revisions: Vec<Revision>,
    pager: Pager,
}

/// Renders the applied revisions, newest first.
pub fn show_history(console: &Console, parameters: RevisionListParameters) -> Result<Response> {
    show_revisions(console, RevisionView::History, "History", parameters)
}

/// Renders the unreviewed and proposed revisions.
pub fn show_review_queue(console: &Console, parameters: RevisionListParameters) -> Result<Response> {
    show_revisions(console, RevisionView::Review, "Review", parameters)
}

/// Renders the deletions that can be restored.
pub fn show_trash(console: &Console, parameters: RevisionListParameters) -> Result<Response> {
    show_revisions(console, RevisionView::Trash, "Trash", parameters)
}

fn show_revisions(
    console: &Console,
    view: RevisionView,
    active_tab: &'static str,
    parameters: RevisionListParameters,
) -> Result<Response> {
    let mut revisions = match parameters.only {
        Some(number) => Vec::from_iter(find_revision(console, view, parameters.id.clone(), number)?),
        None => {
            let filter =
                RevisionFilter { view, id: parameters.id.clone(), before: parameters.before, limit: LOG_FETCH_LIMIT };
            let listing = console.service.list_revisions_with_warning(&filter)?;
            if let Some(warning) = listing.warning {
                eprintln!("pathrule: {}", warning.replace(char::is_control, " "));
            }
            listing.revisions
        }
    };
    let id = parameters.id.as_deref().unwrap_or_default();
    let build_page_url = |before: &str| console.build_url(&format!("/{view}"), &[("id", id), ("before", before)]);
    let pager = Pager::paginate_log(&mut revisions, parameters.before, |revision| revision.number, build_page_url);
    let layout = console.create_layout(active_tab);
    Ok(render_page(&RevisionListPage { console, layout, view, parameters, revisions, pager }))
}

/// Finds the revision `number` in `view`. In a linked checkout, a team item's revision is found only if `id` is set.
fn find_revision(console: &Console, view: RevisionView, id: Option<String>, number: i64) -> Result<Option<Revision>> {
    let filter = RevisionFilter { view, id, before: Some(number.saturating_add(1)), limit: Some(1) };
    Ok(console.service.list_revisions(&filter)?.pop().filter(|revision| revision.number == number))
}

/// Returns whether the item `id` has any revision.
pub fn has_history(console: &Console, id: &str) -> Result<bool> {
    let filter = RevisionFilter { id: Some(id.into()), limit: Some(1), ..RevisionFilter::default() };
    Ok(!console.service.list_revisions(&filter)?.is_empty())
}

impl RevisionListPage<'_> {
    fn build_diff(&self, revision: &Revision) -> DiffView {
        if self.parameters.only.is_some() {
            return DiffView::new(revision.format_diff());
        }
        let parameters = [("id", revision.id.as_str()), ("only", &revision.number.to_string())];
        let full_diff_url = self.console.build_url(&format!("/{}", self.view), &parameters);
        DiffView::new_truncated(revision.format_diff(), full_diff_url)
    }
}

fn get_action_label(revision: &Revision) -> &'static str {
    match (revision.status, revision.action) {
        (RevisionStatus::Proposed, RevisionAction::Delete) => "Deletion proposed",
        (RevisionStatus::Proposed, _) => "Proposed",
        (_, RevisionAction::Create) => "Created",
        (_, RevisionAction::Update) => "Edited",
        (_, RevisionAction::Delete) => "Deleted",
        (_, RevisionAction::Restore) => "Restored",
        (_, RevisionAction::Revert) => "Reverted",
    }
}

/// The form of `POST /keep`, `/revert` and `/restore`.
#[derive(Deserialize)]
pub struct RevisionForm {
    /// The item's id.
    id: String,
    /// The revision number.
    revision: i64,
    /// The list to redirect to.
    view: RevisionView,
    /// The item's current version. Set after the user has confirmed that later changes are reverted too.
    expected: Option<ContentHash>,
}

/// Approves an unreviewed or proposed revision, and redirects to the list.
pub fn approve_revision(console: &Console, RevisionForm { id, revision, view, .. }: RevisionForm) -> Result<Response> {
    console.apply_change(Change::Approve { id, revision })?;
    Ok(console.redirect_to(&format!("/{view}"), &[]))
}

/// Restores a deleted item, and redirects to it.
pub fn restore_item(console: &Console, RevisionForm { id, .. }: RevisionForm) -> Result<Response> {
    let result = console.apply_change(Change::Restore { id })?;
    Ok(console.redirect_to("/item", &[("id", &result.id), ("done", "restored")]))
}

#[derive(Template)]
#[template(path = "console/revert.html")]
struct ConfirmRevertPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    form: RevisionForm,
    title: &'a str,
    version: ContentHash,
    diff: DiffView,
}

/// Reverts a revision, and redirects to the list. If the item has changed since, renders a confirmation page (409).
pub fn revert_revision(console: &Console, form: RevisionForm) -> Result<Response> {
    let RevisionForm { ref id, revision: number, view, expected } = form;
    match console.apply_change(Change::Revert { id: id.clone(), revision: Some(number), expected }) {
        Ok(_) if view == RevisionView::History => Ok(console.redirect_to("/history", &[("id", id)])),
        Ok(_) => Ok(console.redirect_to(&format!("/{view}"), &[])),
        Err(ServiceError { current: Some(current), .. }) => {
            let revision = find_revision(console, RevisionView::History, Some(id.clone()), number)?;
            let reverted_text = revision.and_then(|revision| revision.before).unwrap_or_default();
            let page = ConfirmRevertPage {
                console,
                layout: console.create_layout("History"),
                form,
                title: &current.item.title,
                version: current.item.version,
                diff: DiffView::new(format_unified_diff(&current.text.unwrap_or_default(), &reverted_text)),
            };
            Ok(render_with_status(StatusCode::CONFLICT, &page))
        }
        Err(error) => Err(error),
    }
}
