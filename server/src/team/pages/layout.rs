//! The navigation layouts and rendering functions that the team server's pages share.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;

use crate::console::layout::{AccountMenu, PageLayout, render_with_status};
use crate::team::accounts::caller::{Caller, WorkspaceMembership};
use crate::team::error::HttpError;

/// Creates the layout of the pages outside any workspace, with the tab labeled `active_tab` selected.
pub fn create_account_layout(caller: &Caller, active_tab: &'static str) -> PageLayout {
    PageLayout { account: Some(create_account_menu(caller)), active_tab, ..PageLayout::default() }
        .with_tab("Workspaces", "/")
        .with_tab("Tokens", "/tokens")
        .with_tab("Password", "/password")
}

/// Creates the layout of the pages of the workspace of `membership`: the console's tabs and the Members tab.
pub fn create_workspace_layout(caller: &Caller, membership: &WorkspaceMembership) -> PageLayout {
    let base_url = format!("/w/{}", membership.workspace_id);
    let mut layout = PageLayout::from_workspace(&membership.workspace_name, &base_url);
    layout.account = Some(create_account_menu(caller));
    layout.with_tab("Members", format!("{base_url}/members"))
}

fn create_account_menu(caller: &Caller) -> AccountMenu {
    AccountMenu { user_name: caller.user_name.clone(), sign_out_url: "/sign-out".into() }
}

/// Renders `page` with the status of `error`, which the page displays, or with 200 if there is none.
pub fn render_form_page(error: Option<&HttpError>, page: &impl Template) -> Response {
    render_with_status(error.map_or(StatusCode::OK, |error| error.status), page)
}

/// Formats `unix_time_seconds` as a UTC date: `YYYY-MM-DD`.
pub fn format_date(unix_time_seconds: &i64) -> String {
    jiff::Timestamp::from_second(*unix_time_seconds).unwrap_or_default().strftime("%Y-%m-%d").to_string()
}
