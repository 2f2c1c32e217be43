//! Finds items by id, by title or by full-text search.

use pathrule_format::render::strip_title_heading;
use pathrule_format::text::fold_case;
use pathrule_shared::{Item, Kind, WorkspacePath};
use pathrule_workspace::diagnostic::find_closest_match;
use serde::{Deserialize, Serialize};

use super::definition::{Query, RefreshScope};
use super::list::ItemSummary;
use crate::rank;
use crate::snapshot::Snapshot;

const MAX_PREVIEW_CHARS: usize = 160;
/// A shorter input is not completed to an id.
const MIN_ID_PREFIX_BYTES: usize = 3;

/// Looks up one item by its exact id.
#[derive(Serialize, Deserialize)]
pub struct LookupQuery {
    /// The id of the item.
    pub id: String,
}

impl Query for LookupQuery {
    const NAME: &str = "LookupQuery";
    /// The item or, if there is none, the closest existing id.
    type Output = Result<Item, Option<String>>;

    fn execute_query(self, snapshot: &Snapshot) -> Self::Output {
        snapshot.get_item(&self.id).map(|item| Item::clone(item)).ok_or_else(|| find_closest_id(snapshot, &self.id))
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::NONE
    }

    fn get_followup_scope(output: &Self::Output) -> RefreshScope {
        RefreshScope::from_lookup_result(output.as_ref().ok())
    }
}

/// Returns the id that `input` was probably intended to be: by title or last id component, then as a typo, and then
/// as a prefix.
fn find_closest_id(snapshot: &Snapshot, input: &str) -> Option<String> {
    let input = fold_case(input.trim().trim_end_matches(".md"));
    let matches_name = |item: &Item| {
        fold_case(&item.title) == input
            || fold_case(&item.id).rsplit([':', '/']).next() == input.rsplit([':', '/']).next()
    };
    let mut closest_id = snapshot.iter_items().filter(|item| matches_name(item)).map(|item| item.id.as_str()).min();
    if closest_id.is_none() {
        closest_id = find_closest_match(&input, snapshot.iter_ids());
    }
    if closest_id.is_none() && input.len() >= MIN_ID_PREFIX_BYTES {
        closest_id = snapshot.iter_ids().filter(|id| id.starts_with(&input)).min();
    }
    closest_id.map(String::from)
}

/// Counts the items in the snapshot.
#[derive(Serialize, Deserialize)]
pub struct ItemCountQuery;

impl Query for ItemCountQuery {
    const NAME: &str = "ItemCountQuery";
    type Output = usize;

    fn execute_query(self, snapshot: &Snapshot) -> usize {
        snapshot.count_items()
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::NONE
    }
}

/// Tests whether an item has `id`, ignoring case.
#[derive(Serialize, Deserialize)]
pub struct IdExistsQuery {
    /// The id to test.
    pub id: String,
}

impl Query for IdExistsQuery {
    const NAME: &str = "IdExistsQuery";
    type Output = bool;

    fn execute_query(self, snapshot: &Snapshot) -> bool {
        snapshot.get_name_index().has_id(&self.id)
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::NONE
    }
}

/// Finds the ids of the native items with a given kind, node and title.
#[derive(Serialize, Deserialize)]
pub struct FindByTitleQuery {
    /// The kind of the items.
    pub kind: Kind,
    /// The path that the items are attached to.
    pub node: WorkspacePath,
    /// The title, which is compared ignoring case.
    pub title: String,
}

impl Query for FindByTitleQuery {
    const NAME: &str = "FindByTitleQuery";
    type Output = Vec<String>;

    fn execute_query(self, snapshot: &Snapshot) -> Vec<String> {
        if !snapshot.get_name_index().has_title(self.kind, &self.node, &self.title) {
            return Vec::new();
        }
        let title = fold_case(&self.title);
        let items = snapshot
            .iter_node_items(self.node.as_str())
            .filter(|item| item.kind == self.kind && item.external_source.is_none());
        items.filter(|item| fold_case(&item.title) == title).map(|item| item.id.clone()).collect()
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::NONE
    }
}

/// Searches for the items that match any word of `search_text`, best match first.
#[derive(Default, Serialize, Deserialize)]
pub struct SearchItemsQuery {
    /// The search text.
    #[serde(rename = "words")]
    pub search_text: String,
    /// Restricts the results to this kind.
    pub kind: Option<Kind>,
    /// Restricts the results to items attached to this path, an ancestor or a descendant.
    pub path: WorkspacePath,
    /// The maximum number of results.
    pub limit: usize,
}

/// The metadata of an item and the start of its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemPreview {
    /// The item's metadata.
    #[serde(flatten)]
    pub item: ItemSummary,
    /// The start of the description, or else of the body, on one line. It ends with `…` if it is truncated.
    pub preview: String,
}

impl From<&Item> for ItemPreview {
    fn from(item: &Item) -> Self {
        let words = item.description.as_deref().unwrap_or_else(|| strip_title_heading(item)).split_whitespace();
        let mut chars = words.flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
        let mut preview: String = chars.by_ref().take(MAX_PREVIEW_CHARS).collect();
        if chars.next().is_some() {
            preview.push('…');
        }
        Self { item: item.into(), preview }
    }
}

impl Query for SearchItemsQuery {
    const NAME: &str = "SearchItemsQuery";
    type Output = Vec<ItemPreview>;

    fn execute_query(self, snapshot: &Snapshot) -> Vec<ItemPreview> {
        let overlaps_path = |path: &WorkspacePath| self.path.contains_path(path) || path.contains_path(&self.path);
        let ranked_items = rank::search_items(snapshot, &self.search_text, self.limit, |item| {
            self.kind.is_none_or(|kind| item.kind == kind)
                && (self.path.is_root() || item.scope.paths.iter().any(overlaps_path))
        });
        ranked_items.iter().map(|ranked| ItemPreview::from(&**ranked.item)).collect()
    }
}
