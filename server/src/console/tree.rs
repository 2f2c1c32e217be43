//! A workspace's index page (the Map tab): the path tree, and the items of the selected node.

use askama::Template;
use axum::response::Response;
use pathrule_engine::query::{ItemPreview, ItemTreeNode, OutlineQuery, OutlineResult, OutlineRow, Paged};
use pathrule_service::types::Result;
use pathrule_shared::{Kind, WorkspacePath};
use serde::Deserialize;

use super::context::Console;
use super::formatting;
use super::layout::{PageLayout, render_page};
use super::paging::{ITEMS_PER_PAGE, Pager};

/// The query parameters of `GET /`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TreeParameters {
    /// The path of the selected node.
    path: String,
    /// The offset in the list of items attached to the node.
    #[serde(rename = "own")]
    attached_offset: usize,
    /// The offset in the list of items inherited from the node's ancestors.
    #[serde(rename = "inherited")]
    inherited_offset: usize,
}

#[derive(Template)]
#[template(path = "console/tree.html")]
struct TreePage<'a> {
    console: &'a Console,
    layout: PageLayout,
    node: WorkspacePath,
    rows: Vec<OutlineRow>,
    attached_items: Paged<ItemPreview>,
    attached_pager: Pager,
    inherited_items: Paged<ItemPreview>,
    inherited_pager: Pager,
    diagnostic_count: usize,
}

/// Renders the tree, with one page each of the selected node's attached and inherited items.
pub fn show_tree(console: &Console, parameters: TreeParameters) -> Result<Response> {
    let TreeParameters { path, attached_offset, inherited_offset } = parameters;
    let node = WorkspacePath::parse_path(&path)?;
    let query = OutlineQuery { node: node.clone(), attached_offset, inherited_offset, limit: ITEMS_PER_PAGE };
    let OutlineResult { rows, attached_items, inherited_items, diagnostic_count } =
        console.service.execute_query(query)?;
    // `list_name` is both the query parameter and the element id of a list.
    let build_page_url = |list_name, offset: &str| {
        format!("{}#{list_name}", console.build_url("", &[("path", node.as_str()), (list_name, offset)]))
    };
    let attached_pager =
        Pager::from_total(attached_offset, attached_items.total, |offset| build_page_url("own", offset));
    let inherited_pager =
        Pager::from_total(inherited_offset, inherited_items.total, |offset| build_page_url("inherited", offset));
    let layout = console.create_layout("Map");
    let page = TreePage {
        console,
        layout,
        node,
        rows,
        attached_items,
        attached_pager,
        inherited_items,
        inherited_pager,
        diagnostic_count,
    };
    Ok(render_page(&page))
}

impl TreePage<'_> {
    /// Returns each component of the selected node's path with the path that ends at it, outermost first.
    fn build_breadcrumbs(&self) -> Vec<(&str, &str)> {
        let mut breadcrumbs: Vec<_> = self.node.iter_components().rev().zip(self.node.iter_ancestors()).collect();
        breadcrumbs.reverse();
        breadcrumbs
    }
}

/// Yields the nonzero item counts of `node` by kind.
fn iter_item_counts(node: &ItemTreeNode) -> impl Iterator<Item = (Kind, usize)> {
    let counts = [(Kind::Rule, node.rules), (Kind::Memory, node.memories), (Kind::Skill, node.skills)];
    counts.into_iter().filter(|&(_, count)| count > 0)
}
