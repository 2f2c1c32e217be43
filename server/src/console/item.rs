//! The page of one item, and the actions that move and delete it.

use askama::Template;
use axum::response::Response;
use pathrule_engine::query::{IsStaleQuery, Verification, VerifyQuery};
use pathrule_engine::staleness;
use pathrule_service::types::{Change, ErrorCode, Patch, Result, StoredItem};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, Kind};
use serde::Deserialize;

use super::context::Console;
use super::layout::{PageLayout, render_page};
use super::{changes, form, markdown, rule_fields};

/// The query parameters of `GET /item`.
#[derive(Deserialize)]
pub struct ItemParameters {
    id: String,
    /// The action that redirected to this page, which is confirmed in a notice.
    #[serde(rename = "done")]
    completed_action: Option<CompletedAction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum CompletedAction {
    Saved,
    Moved,
    Restored,
    Confirmed,
}

#[derive(Template)]
#[template(path = "console/item.html")]
struct ItemPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    stored_item: &'a StoredItem,
    item: &'a Item,
    completed_action: Option<CompletedAction>,
    /// The stale reasons and source excerpts. Set only if the item is stale.
    verification: Option<Verification>,
}

/// Renders the item `id`. Redirects to its history if it was deleted.
pub fn show_item(console: &Console, ItemParameters { id, completed_action }: ItemParameters) -> Result<Response> {
    let stored_item = match console.service.read_item(&id) {
        // The timeline and the history link to deleted items too.
        Err(error) if error.code == ErrorCode::NotFound && changes::has_history(console, &id)? => {
            return Ok(console.redirect_to("/history", &[("id", &id)]));
        }
        result => result?,
    };
    let item = &stored_item.item;
    let is_stale = console.is_local() && console.service.execute_query(IsStaleQuery { id: item.id.clone() })?;
    let verification =
        if is_stale { console.service.execute_query(VerifyQuery { id: item.id.clone() })? } else { None };
    let layout = console.create_layout("Map");
    Ok(render_page(&ItemPage { console, layout, stored_item: &stored_item, item, completed_action, verification }))
}

/// The form of `POST /move`.
#[derive(Deserialize)]
pub struct MoveForm {
    id: String,
    version: ContentHash,
    /// The new paths, in the format of [`form::format_paths`].
    path: String,
}

/// Sets the paths of the item `id`, and redirects to it. Fails if `version` is not its current version.
pub fn move_item(console: &Console, MoveForm { id, version, path }: MoveForm) -> Result<Response> {
    let patch = Patch::default().with_key("path", form::parse_paths(&path));
    let result = console.apply_change(Change::Update { id, expected: Some(version), patch })?;
    Ok(console.redirect_to("/item", &[("id", &result.id), ("done", "moved")]))
}

/// The form of `POST /delete`.
#[derive(Deserialize)]
pub struct DeleteForm {
    id: String,
    version: ContentHash,
}

/// Deletes the item `id`, and redirects to the trash. Fails if `version` is not its current version.
pub fn delete_item(console: &Console, DeleteForm { id, version }: DeleteForm) -> Result<Response> {
    console.apply_change(Change::Delete { id, expected: Some(version) })?;
    Ok(console.redirect_to("/trash", &[]))
}
