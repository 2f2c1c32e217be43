//! Queries on the item tree. A node is a path that has items attached, or an ancestor of such a path.

use std::collections::BTreeMap;

use pathrule_format::text::fold_case;
use pathrule_shared::{Kind, WorkspacePath};
use pathrule_workspace::diagnostic::find_closest_match;
use serde::{Deserialize, Serialize};

use super::definition::{Query, RefreshScope};
use super::lookup::ItemPreview;
use crate::snapshot::Snapshot;

/// Lists the nodes of the subtree at `root` in preorder. The result is empty if the subtree has no items.
#[derive(Default, Serialize, Deserialize)]
pub struct TreeQuery {
    /// The root of the subtree.
    pub root: WorkspacePath,
    /// The maximum depth relative to `root`. `None` is unlimited.
    pub depth: Option<usize>,
}

/// One node of the item tree, with its item counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ItemTreeNode {
    /// The path of the node.
    pub path: WorkspacePath,
    /// The number of rules attached to this node.
    pub rules: usize,
    /// The number of memories attached to this node.
    pub memories: usize,
    /// The number of skills attached to this node.
    pub skills: usize,
    /// The number of items attached to the descendants of this node.
    #[serde(rename = "beneath")]
    pub descendant_item_count: usize,
}

impl Query for TreeQuery {
    const NAME: &str = "TreeQuery";
    type Output = Vec<ItemTreeNode>;

    fn execute_query(self, snapshot: &Snapshot) -> Vec<ItemTreeNode> {
        let mut nodes: BTreeMap<&str, ItemTreeNode> = BTreeMap::new();
        for (path, entries) in snapshot.iter_subtree_entries(&self.root) {
            let relative_depth = path.get_depth() - self.root.get_depth();
            let excess_depth = self.depth.map_or(0, |depth| relative_depth.saturating_sub(depth));
            for ancestor in path.iter_ancestors().take(relative_depth + 1).skip(excess_depth) {
                let node = nodes.entry(ancestor).or_insert_with(|| ItemTreeNode {
                    path: WorkspacePath::parse_path(ancestor).unwrap_or_default(),
                    ..ItemTreeNode::default()
                });
                if ancestor == path.as_str() {
                    let count_items = |kind| entries.iter().filter(|entry| entry.order.kind == kind).count();
                    (node.rules, node.memories, node.skills) =
                        (count_items(Kind::Rule), count_items(Kind::Memory), count_items(Kind::Skill));
                } else {
                    node.descendant_item_count += entries.len();
                }
            }
        }
        let mut nodes: Vec<ItemTreeNode> = nodes.into_values().collect();
        // Compare by component: as strings, `/a-b` would sort between `/a` and `/a/b`.
        nodes.sort_by(|a, b| a.path.iter_components().cmp(b.path.iter_components()));
        nodes
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::Subtree(self.root.clone())
    }
}

/// Lists one page of the items attached to `node`, ordered by path and id.
#[derive(Default, Serialize, Deserialize)]
pub struct ListAtPathQuery {
    /// The node whose items are listed.
    pub node: WorkspacePath,
    /// Whether the items attached to the descendants of `node` are included.
    #[serde(rename = "beneath")]
    pub include_descendants: bool,
    /// Restricts the results to this kind.
    pub kind: Option<Kind>,
    /// The number of items before the page.
    #[serde(rename = "skip")]
    pub offset: usize,
    /// The maximum number of items on the page.
    pub limit: usize,
}

impl Query for ListAtPathQuery {
    const NAME: &str = "ListAtPathQuery";
    type Output = Vec<ItemPreview>;

    fn execute_query(self, snapshot: &Snapshot) -> Vec<ItemPreview> {
        let nodes =
            snapshot.iter_nodes(&self.node).take_while(|(path, _)| self.include_descendants || **path == self.node);
        let mut seen_ids = foldhash::HashSet::default();
        let items = nodes.flat_map(|(_, items)| items).filter(|item| {
            self.kind.is_none_or(|kind| item.kind == kind) && (item.scope.paths.len() == 1 || seen_ids.insert(&item.id))
        });
        items.skip(self.offset).take(self.limit).map(|item| ItemPreview::from(&**item)).collect()
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        if self.include_descendants {
            RefreshScope::Subtree(self.node.clone())
        } else {
            RefreshScope::Ancestors(vec![self.node.clone()])
        }
    }
}

/// Finds the nodes that `target` can refer to, shallowest first.
#[derive(Serialize, Deserialize)]
pub struct LocateNodeQuery {
    /// A path, a directory name or an item id. A path or name can be partial or contain a typo.
    pub target: String,
}

impl Query for LocateNodeQuery {
    const NAME: &str = "LocateNodeQuery";
    type Output = Vec<WorkspacePath>;

    fn execute_query(self, snapshot: &Snapshot) -> Vec<WorkspacePath> {
        let Ok(input_path) = WorkspacePath::parse_path(&self.target) else { return Vec::new() };
        if input_path.is_root() || snapshot.iter_subtree_entries(&input_path).next().is_some() {
            return vec![input_path];
        }
        // A node is compared by its last components, as many as the input has, in reverse order.
        let build_suffix = |path: &WorkspacePath| {
            fold_case(&Vec::from_iter(path.iter_components().rev().take(input_path.get_depth())).join("/"))
        };
        let input_suffix = build_suffix(&input_path);
        let nodes = TreeQuery::default().execute_query(snapshot);
        let candidates: Vec<_> = nodes.into_iter().map(|node| (build_suffix(&node.path), node.path)).collect();
        if !candidates.iter().any(|(suffix, _)| *suffix == input_suffix)
            && let Some(item) = snapshot.get_item(self.target.trim())
        {
            return vec![item.scope.get_node_path().clone()];
        }
        let closest_suffix = find_closest_match(&input_suffix, candidates.iter().map(|(suffix, _)| suffix.as_str()));
        let is_match = |suffix: &str| match closest_suffix {
            Some(closest_suffix) => suffix == closest_suffix,
            None => suffix.contains(&input_suffix),
        };
        let mut paths: Vec<_> =
            candidates.iter().filter(|(suffix, _)| is_match(suffix)).map(|(_, path)| path.clone()).collect();
        paths.sort_by_key(WorkspacePath::get_depth);
        paths
    }
}
