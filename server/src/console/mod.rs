//! The web console: server-rendered pages for `pathrule ui` and for each workspace of `pathrule serve`.
//!
//! A page handler is a blocking function that calls the `WorkspaceService` of a [`Console`] and renders a template.
//! An integration test parses the route table in this file, to check that every route has a permission test.

mod activity;
pub(crate) mod assets;
mod changes;
mod chart;
mod context;
mod diff;
mod editor;
mod form;
mod formatting;
mod handler;
mod item;
pub mod layout;
pub mod local;
mod maintenance;
mod markdown;
mod paging;
mod preview;
mod rule_fields;
mod sample;
mod search;
pub(crate) mod security;
mod tree;

use axum::Router;
use axum::extract::DefaultBodyLimit;

pub use self::context::Console;
use self::handler::{route_get, route_post};

/// The request body limit. It admits an item of the maximum size, percent-encoded, together with a sample.
const MAX_FORM_BYTES: usize = 8 << 20;

/// Builds the routes of one workspace's pages.
///
/// Nest them at the workspace's base URL, behind [`security::apply_browser_security`] and a middleware that
/// authenticates the user and inserts a [`Console`] into the request's extensions.
pub(crate) fn build_router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", route_get(tree::show_tree))
        .route("/search", route_get(search::show_search_results))
        .route("/try", route_get(preview::show_preview))
        .route("/item", route_get(item::show_item))
        .route("/move", route_post(item::move_item))
        .route("/delete", route_post(item::delete_item))
        .route("/new", route_get(editor::show_create_form))
        .route("/edit", route_get(editor::show_edit_form).merge(route_post(editor::submit_form)))
        .route("/sample", route_post(sample::show_sample_result))
        .route("/history", route_get(changes::show_history))
        .route("/review", route_get(changes::show_review_queue))
        .route("/problems", route_get(maintenance::show_diagnostics))
        .route("/stale", route_get(maintenance::show_stale_items))
        .route("/confirm", route_post(maintenance::confirm_item))
        .route("/trash", route_get(changes::show_trash))
        .route("/keep", route_post(changes::approve_revision))
        .route("/revert", route_post(changes::revert_revision))
        .route("/restore", route_post(changes::restore_item))
        .route("/activity", route_get(activity::show_activity))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
}
