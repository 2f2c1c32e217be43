//! The navigation around a page (`templates/layout.html`), and the rendering of a template as a response.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

/// The label of each console tab, and its route relative to the workspace's base URL.
const WORKSPACE_TABS: [(&str, &str); 6] = [
    ("Map", ""),
    ("Try", "/try"),
    ("Review", "/review"),
    ("Activity", "/activity"),
    ("History", "/history"),
    ("Trash", "/trash"),
];

/// The contents of a page's navigation bar.
#[derive(Clone, Default)]
pub struct PageLayout {
    /// The displayed workspace. `None` on the team server's account pages.
    pub(crate) workspace: Option<WorkspaceMount>,
    /// The tabs, in display order.
    pub(crate) tabs: Vec<Tab>,
    /// The label of the selected tab, or an empty string.
    pub(crate) active_tab: &'static str,
    /// The signed-in user. `None` in the local console.
    pub(crate) account: Option<AccountMenu>,
}

/// A workspace, and the URL at which its pages are mounted.
#[derive(Clone)]
pub(crate) struct WorkspaceMount {
    /// The workspace's display name.
    pub name: String,
    /// The URL path without a trailing slash, such as `/w/docs`. Empty in the local console.
    pub base_url: String,
}

/// A link in the navigation bar.
#[derive(Clone)]
pub(crate) struct Tab {
    /// The link text, which also identifies the tab.
    pub label: &'static str,
    /// The link target.
    pub url: String,
}

/// The signed-in user's controls in the navigation bar.
#[derive(Clone)]
pub(crate) struct AccountMenu {
    /// The user's display name.
    pub user_name: String,
    /// The URL to which the sign-out form posts.
    pub sign_out_url: String,
}

impl PageLayout {
    /// Creates a layout with the console's tabs for the workspace `name`.
    ///
    /// `base_url` is the path at which the pages are mounted, without a trailing slash. It is empty for the root.
    pub fn from_workspace(name: &str, base_url: &str) -> Self {
        let workspace = WorkspaceMount { name: name.into(), base_url: base_url.into() };
        let mut layout = Self { workspace: Some(workspace), ..Self::default() };
        layout.tabs = WORKSPACE_TABS.map(|(label, route)| Tab { label, url: layout.build_url(route) }).into();
        layout
    }

    /// Builds the URL of a workspace `route`, such as `/try`. The empty route is the workspace's index page.
    pub(crate) fn build_url(&self, route: &str) -> String {
        let url = [self.workspace.as_ref().map_or("", |workspace| &workspace.base_url), route].concat();
        if url.is_empty() { "/".into() } else { url }
    }

    /// Appends a tab that links to `url`.
    pub(crate) fn with_tab(mut self, label: &'static str, url: impl Into<String>) -> Self {
        self.tabs.push(Tab { label, url: url.into() });
        self
    }

    /// Selects the tab labeled `active_tab`.
    pub(crate) fn with_active_tab(self, active_tab: &'static str) -> Self {
        Self { active_tab, ..self }
    }
}

/// Renders `page` with status 200.
pub(crate) fn render_page(page: &impl Template) -> Response {
    render_with_status(StatusCode::OK, page)
}

/// Renders `page` with `status`. Returns a plain-text 500 response if the template fails.
pub(crate) fn render_with_status(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// Renders a page without navigation that contains only the reason phrase of `status` and `message`.
pub(crate) fn render_error_page(status: StatusCode, message: &str) -> Response {
    #[derive(Template)]
    #[template(path = "error.html")]
    struct ErrorPage<'a> {
        title: &'a str,
        message: &'a str,
    }
    render_with_status(status, &ErrorPage { title: status.canonical_reason().unwrap_or_default(), message })
}
