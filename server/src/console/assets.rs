//! The stylesheet, script and icon. They are embedded in the executable, so a page loads no external resource.

use std::sync::OnceLock;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::get;
use pathrule_shared::item::ContentHash;

/// The stylesheet of every page.
pub static STYLESHEET: Asset = Asset::new(
    "/assets/console.css",
    "text/css; charset=utf-8",
    concat!(include_str!("../../assets/base.css"), include_str!("../../assets/pages.css")),
);
/// The script of every page.
pub static SCRIPT: Asset =
    Asset::new("/assets/console.js", "text/javascript; charset=utf-8", include_str!("../../assets/console.js"));
/// The logo and favicon.
pub static ICON: Asset = Asset::new("/assets/icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg"));

/// An embedded static file.
pub struct Asset {
    path: &'static str,
    media_type: &'static str,
    content: &'static str,
    url: OnceLock<String>,
}

impl Asset {
    const fn new(path: &'static str, media_type: &'static str, content: &'static str) -> Self {
        Self { path, media_type, content, url: OnceLock::new() }
    }

    /// Returns the asset's URL. It includes a content hash, so browsers can cache the response indefinitely.
    pub fn get_url(&self) -> &str {
        self.url.get_or_init(|| format!("{}?v={}", self.path, ContentHash::from_bytes(self.content.as_bytes())))
    }
}

/// Builds the routes of all assets. Merge them at the server's root, outside the authentication middleware.
pub fn build_router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for asset in [&STYLESHEET, &SCRIPT, &ICON] {
        let headers = [(CONTENT_TYPE, asset.media_type), (CACHE_CONTROL, "max-age=31536000, immutable")];
        router = router.route(asset.path, get((headers, asset.content)));
    }
    router
}
