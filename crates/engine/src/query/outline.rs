//! The console's view of one node: the item tree expanded along its ancestors, and the items that apply to it.

use std::sync::Arc;

use pathrule_shared::{Item, WorkspacePath};
use serde::{Deserialize, Serialize};

use super::definition::{Paged, Query};
use super::list::ItemSummary;
use super::lookup::ItemPreview;
use super::tree::{ItemTreeNode, TreeQuery};
use crate::snapshot::Snapshot;

/// A tree with at most this many nodes is fully expanded.
const MAX_FULLY_EXPANDED_NODES: usize = 40;
/// The page size for the children of an expanded node.
const MAX_VISIBLE_CHILDREN: usize = 50;

/// Builds the outline of the item tree at `node`.
#[derive(Serialize, Deserialize)]
pub struct OutlineQuery {
    /// The selected node.
    pub node: WorkspacePath,
    /// The number of attached items before the page.
    #[serde(rename = "skip_own")]
    pub attached_offset: usize,
    /// The number of inherited items before the page.
    #[serde(rename = "skip_inherited")]
    pub inherited_offset: usize,
    /// The maximum number of items on each of the two pages.
    pub limit: usize,
}

/// The output of [`OutlineQuery`].
#[derive(Serialize, Deserialize)]
pub struct OutlineResult {
    /// The rows of the tree in preorder, expanded from the root to the selected node.
    #[serde(rename = "branches")]
    pub rows: Vec<OutlineRow>,
    /// The items attached to the selected node.
    #[serde(rename = "own")]
    pub attached_items: Paged<ItemPreview>,
    /// The items attached to its ancestors.
    #[serde(rename = "inherited")]
    pub inherited_items: Paged<ItemPreview>,
    /// The number of diagnostics in the workspace.
    #[serde(rename = "problems")]
    pub diagnostic_count: usize,
}

/// One row of an outline.
#[derive(Serialize, Deserialize)]
pub enum OutlineRow {
    /// A visible node.
    Node(ItemTreeNode),
    /// A placeholder for consecutive siblings on other pages.
    Hidden {
        /// The number of hidden siblings.
        count: usize,
        /// The hidden sibling adjacent to the visible page. Its outline shows the page that contains it.
        nearest: WorkspacePath,
    },
}

impl Query for OutlineQuery {
    const NAME: &str = "OutlineQuery";
    type Output = OutlineResult;

    fn execute_query(self, snapshot: &Snapshot) -> OutlineResult {
        let [attached_items, inherited_items] = self.list_pages(snapshot).map(|page| build_previews(page, snapshot));
        OutlineResult {
            rows: self.build_rows(snapshot),
            attached_items,
            inherited_items,
            diagnostic_count: snapshot.iter_diagnostics().count(),
        }
    }

    fn list_baseline_items<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        self.list_pages(snapshot).into_iter().flat_map(|page| page.entries).collect()
    }
}

impl OutlineQuery {
    fn build_rows(&self, snapshot: &Snapshot) -> Vec<OutlineRow> {
        // The paths with items are a subset of the nodes, and counting them is cheaper than building the tree.
        if snapshot.iter_nodes(&WorkspacePath::new_root()).nth(MAX_FULLY_EXPANDED_NODES).is_none() {
            let nodes = TreeQuery::default().execute_query(snapshot);
            if nodes.len() <= MAX_FULLY_EXPANDED_NODES {
                return nodes.into_iter().map(OutlineRow::Node).collect();
            }
        }
        let mut rows = Vec::new();
        // The rows that follow each expanded child, in reverse order.
        let mut trailing_rows = Vec::new();
        let mut root = WorkspacePath::new_root();
        loop {
            let mut children = TreeQuery { root, depth: Some(1) }.execute_query(snapshot);
            rows.push(OutlineRow::Node(children.remove(0)));
            let expanded_index = children.iter().position(|child| child.path.contains_path(&self.node));
            let start = expanded_index.map_or(0, |index| index - index % MAX_VISIBLE_CHILDREN);
            let end = children.len().min(start + MAX_VISIBLE_CHILDREN);
            if let Some(nearest) = children[..start].last() {
                rows.push(OutlineRow::Hidden { count: start, nearest: nearest.path.clone() });
            }
            if let Some(nearest) = children.get(end) {
                trailing_rows.push(OutlineRow::Hidden { count: children.len() - end, nearest: nearest.path.clone() });
            }
            rows.extend(children[start..expanded_index.unwrap_or(end)].iter().cloned().map(OutlineRow::Node));
            let Some(expanded_index) = expanded_index else { break };
            trailing_rows.extend(children[expanded_index + 1..end].iter().rev().cloned().map(OutlineRow::Node));
            root = children[expanded_index].path.clone();
        }
        rows.extend(trailing_rows.into_iter().rev());
        rows
    }

    /// Returns the requested pages of the attached items and of the inherited items.
    fn list_pages<'a>(&self, snapshot: &'a Snapshot) -> [Paged<&'a Arc<Item>>; 2] {
        let ancestors = std::iter::successors(self.node.get_parent(), WorkspacePath::get_parent);
        [
            self.list_attached_items(snapshot, [self.node.clone()], self.attached_offset),
            self.list_attached_items(snapshot, ancestors, self.inherited_offset),
        ]
    }

    /// Returns one page of the items attached to `nodes`, ordered by enforcement, kind, priority and then node.
    fn list_attached_items<'a>(
        &self,
        snapshot: &'a Snapshot,
        nodes: impl IntoIterator<Item = WorkspacePath>,
        offset: usize,
    ) -> Paged<&'a Arc<Item>> {
        let mut items: Vec<&Arc<Item>> = Vec::new();
        for node in nodes {
            // An item with several paths is listed only at the one nearest to the selected node.
            let is_nearer =
                |path: &WorkspacePath| path.contains_path(&self.node) && path.get_depth() > node.get_depth();
            items
                .extend(snapshot.iter_node_items(node.as_str()).filter(|item| !item.scope.paths.iter().any(is_nearer)));
        }
        items.sort_by_key(|item| (item.enforcement, item.kind, item.priority));
        Paged { entries: items.iter().skip(offset).take(self.limit).copied().collect(), total: items.len() }
    }
}

fn build_previews(page: Paged<&Arc<Item>>, snapshot: &Snapshot) -> Paged<ItemPreview> {
    let entries = page
        .entries
        .iter()
        .zip(ItemSummary::summarize_with_staleness(&page.entries, snapshot))
        .map(|(&item, summary)| ItemPreview { item: summary, ..ItemPreview::from(&**item) })
        .collect();
    Paged { entries, total: page.total }
}
