//! The request context that every page handler receives: the workspace's service, the user's permissions, and URLs.

use std::sync::Arc;

use axum::response::{IntoResponse, Redirect, Response};
use pathrule_engine::snapshot::Checkout;
use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{Author, Change, ErrorCode, Result, ServiceError, WriteResult};
use pathrule_service::usage::UsageSource;
use pathrule_shared::layer::Layer;

use super::layout::PageLayout;

/// One workspace, with the identity and permissions of one user.
#[derive(Clone)]
pub struct Console {
    /// The service that reads and writes the workspace's items.
    pub service: Arc<dyn WorkspaceService>,
    /// The location of the workspace's source files.
    pub checkout: Checkout,
    /// The layout from [`PageLayout::from_workspace`], which contains the base URL.
    pub layout: PageLayout,
    /// The author recorded for each change.
    pub author: Author,
    /// The layers in which the user may create an item, starting with the default. Empty for a read-only user.
    pub writable_layers: &'static [Layer],
    /// The delivery statistics of this machine's hooks. `None` on a team server, which has no hooks.
    pub usage_source: Option<Arc<dyn UsageSource>>,
}

impl Console {
    /// Returns whether the user may change items.
    pub(super) fn can_write(&self) -> bool {
        !self.writable_layers.is_empty()
    }

    /// Returns whether the console runs in a checkout, where the items' source files are readable.
    pub(super) fn is_local(&self) -> bool {
        self.checkout.is_local()
    }

    /// Returns a `PermissionDenied` error if the user is read-only.
    pub(super) fn require_write_access(&self) -> Result<()> {
        if !self.can_write() {
            return Err(ServiceError::new(
                ErrorCode::PermissionDenied,
                "you may read this workspace, but not change it",
            ));
        }
        Ok(())
    }

    /// Applies `change` with the user as its author.
    pub(super) fn apply_change(&self, change: Change) -> Result<WriteResult> {
        self.service.apply_change(change, &self.author)
    }

    /// Returns a copy of the layout in which the tab labeled `active_tab` is selected.
    pub(super) fn create_layout(&self, active_tab: &'static str) -> PageLayout {
        self.layout.clone().with_active_tab(active_tab)
    }

    /// Builds the URL of `route` in this workspace. Omits the `parameters` whose value is empty.
    pub(super) fn build_url(&self, route: &str, parameters: &[(&str, &str)]) -> String {
        let mut serializer = url::form_urlencoded::Serializer::new(String::new());
        let query = serializer.extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty())).finish();
        let path = self.layout.build_url(route);
        if query.is_empty() { path } else { format!("{path}?{}", query.replace("%2F", "/")) }
    }

    /// Builds the URL of the page for the item `id`.
    pub(super) fn build_item_url(&self, id: &str) -> String {
        self.build_url("/item", &[("id", id)])
    }

    /// Builds the URL of the tree page with the node at `path` selected.
    pub(super) fn build_node_url(&self, path: &str) -> String {
        self.build_url("", &[("path", path)])
    }

    /// Returns a 303 redirect to the URL that [`Self::build_url`] builds.
    pub(super) fn redirect_to(&self, route: &str, parameters: &[(&str, &str)]) -> Response {
        Redirect::to(&self.build_url(route, parameters)).into_response()
    }
}
