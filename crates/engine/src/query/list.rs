//! Lists item metadata and the diagnostics of the loaded files.

use std::sync::Arc;

use pathrule_shared::external::{ActivationMode, ExternalFormat};
use pathrule_shared::item::Enforcement;
use pathrule_shared::scope::Glob;
use pathrule_shared::{Item, Kind, WorkspacePath};
use pathrule_workspace::diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

use super::definition::{Paged, Query};
use crate::snapshot::Snapshot;

/// The output of [`ListItemsQuery`] and [`ItemsForPathQuery`].
#[derive(Serialize, Deserialize)]
pub struct ItemListing {
    /// The listed items.
    pub items: Vec<ItemSummary>,
    /// The diagnostics of all loaded files.
    #[serde(rename = "problems")]
    pub diagnostics: Vec<Diagnostic>,
}

/// The metadata of an item, without its body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemSummary {
    /// The item's id.
    pub id: String,
    /// Whether it is a rule, a memory or a skill.
    pub kind: Kind,
    /// The item's title.
    pub title: String,
    /// The first path of its scope.
    pub path: WorkspacePath,
    /// The remaining paths of its scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_paths: Vec<WorkspacePath>,
    /// The globs that narrow its scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub globs: Vec<Glob>,
    /// The response to a violation of its checks.
    pub enforcement: Enforcement,
    /// The item's file: relative to the workspace root, or absolute for a private item.
    pub file: String,
    /// Whether the item is stale. Only the list and outline queries compute it; elsewhere it is `false`.
    #[serde(default)]
    pub stale: bool,
    /// The file format of an external item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<ExternalFormat>,
    /// The activation mode of an external item.
    #[serde(rename = "attach", default, skip_serializing_if = "Option::is_none")]
    pub activation_mode: Option<ActivationMode>,
}

impl From<&Item> for ItemSummary {
    fn from(item: &Item) -> Self {
        Self {
            id: item.id.clone(),
            kind: item.kind,
            title: item.title.clone(),
            path: item.scope.get_node_path().clone(),
            other_paths: item.scope.paths[1..].into(),
            globs: item.scope.globs.clone(),
            enforcement: item.enforcement,
            file: item.file.clone(),
            stale: false,
            format: item.external_source.as_ref().map(|source| source.format),
            activation_mode: item.external_source.as_ref().map(|source| source.activation_mode),
        }
    }
}

impl ItemSummary {
    /// Summarizes `items` in order and computes `stale` from the baselines that are resolved.
    pub(super) fn summarize_with_staleness(items: &[&Arc<Item>], snapshot: &Snapshot) -> Vec<Self> {
        let stale_items = snapshot.find_stale_items(items.iter().copied());
        let stale_ids: foldhash::HashSet<_> = stale_items.iter().map(|(item, _)| &item.id).collect();
        items.iter().map(|&item| Self { stale: stale_ids.contains(&item.id), ..Self::from(&**item) }).collect()
    }
}

/// Lists all items, ordered by path, kind and id.
#[derive(Serialize, Deserialize)]
pub struct ListItemsQuery;

impl Query for ListItemsQuery {
    const NAME: &str = "ListItemsQuery";
    type Output = ItemListing;

    fn execute_query(self, snapshot: &Snapshot) -> ItemListing {
        let mut items = ItemSummary::summarize_with_staleness(&self.list_baseline_items(snapshot), snapshot);
        items.sort_unstable_by(|a, b| (&a.path, a.kind, &a.id).cmp(&(&b.path, b.kind, &b.id)));
        ItemListing { items, diagnostics: snapshot.iter_diagnostics().collect() }
    }

    fn list_baseline_items<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        snapshot.iter_items().collect()
    }
}

/// Lists the items whose scope matches `path`, nearest first.
#[derive(Serialize, Deserialize)]
pub struct ItemsForPathQuery {
    /// The file or directory to match.
    #[serde(rename = "place")]
    pub path: WorkspacePath,
}

impl Query for ItemsForPathQuery {
    const NAME: &str = "ItemsForPathQuery";
    type Output = ItemListing;

    fn execute_query(self, snapshot: &Snapshot) -> ItemListing {
        let mut items = ItemSummary::summarize_with_staleness(&self.list_baseline_items(snapshot), snapshot);
        items.sort_by(|a, b| b.path.cmp(&a.path));
        ItemListing { items, diagnostics: snapshot.iter_diagnostics().collect() }
    }

    fn list_baseline_items<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        snapshot.find_items_for_path(&self.path, |_| true).into_iter().map(|(_, item)| item).collect()
    }
}

/// Lists one page of the diagnostics of the loaded files.
#[derive(Serialize, Deserialize)]
pub struct DiagnosticsQuery {
    /// The number of diagnostics before the page.
    pub skip: usize,
    /// The maximum number of diagnostics on the page.
    pub limit: usize,
}

impl Query for DiagnosticsQuery {
    const NAME: &str = "DiagnosticsQuery";
    type Output = Paged<Diagnostic>;

    fn execute_query(self, snapshot: &Snapshot) -> Paged<Diagnostic> {
        let entries = snapshot.iter_diagnostics().skip(self.skip).take(self.limit).collect();
        Paged { entries, total: snapshot.iter_diagnostics().count() }
    }
}
