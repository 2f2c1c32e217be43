//! Finds the items that need review, such as stale items and near duplicates, and the data to review them with.

use std::sync::Arc;

use pathrule_search::duplicates;
use pathrule_shared::Item;
use pathrule_shared::item::ContentHash;
use serde::{Deserialize, Serialize};

use super::definition::{Paged, Query, RefreshScope};
use super::list::ItemSummary;
use crate::snapshot::Snapshot;
use crate::snapshot::context_size::ContextSize;
use crate::staleness::{self, Excerpt, StaleReason};

/// Lists one page of the stale items, ordered by id, each with its reasons.
#[derive(Serialize, Deserialize)]
pub struct StaleItemsQuery {
    /// The number of stale items before the page.
    pub skip: usize,
    /// The maximum number of items on the page.
    pub limit: usize,
}

impl Query for StaleItemsQuery {
    const NAME: &str = "StaleItemsQuery";
    type Output = Paged<(ItemSummary, Vec<StaleReason>)>;

    fn execute_query(self, snapshot: &Snapshot) -> Self::Output {
        let mut stale_items = snapshot.find_stale_items(snapshot.iter_items());
        stale_items.sort_unstable_by_key(|(item, _)| &item.id);
        let total = stale_items.len();
        let page = stale_items.into_iter().skip(self.skip).take(self.limit);
        Paged { entries: page.map(|(item, reasons)| (ItemSummary::from(&**item), reasons)).collect(), total }
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::NONE
    }

    fn list_baseline_items<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        snapshot.iter_items().collect()
    }
}

/// Tests whether an item is stale. This is much cheaper than [`VerifyQuery`], which builds source excerpts.
#[derive(Serialize, Deserialize)]
pub struct IsStaleQuery {
    /// The id of the item. An unknown id is not stale.
    pub id: String,
}

impl Query for IsStaleQuery {
    const NAME: &str = "IsStaleQuery";
    type Output = bool;

    fn execute_query(self, snapshot: &Snapshot) -> bool {
        !snapshot.find_stale_items(snapshot.get_item(&self.id)).is_empty()
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::NONE
    }

    fn list_baseline_items<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        Vec::from_iter(snapshot.get_item(&self.id))
    }
}

/// Counts the characters needed to deliver every rule, memory and skill description.
#[derive(Serialize, Deserialize)]
pub struct ContextSizeQuery;

impl Query for ContextSizeQuery {
    const NAME: &str = "ContextSizeQuery";
    type Output = ContextSize;

    fn execute_query(self, snapshot: &Snapshot) -> ContextSize {
        snapshot.get_context_size().clone()
    }
}

/// Returns an item with the relevant parts of its sources, or `None` if there is no such item.
#[derive(Serialize, Deserialize)]
pub struct VerifyQuery {
    /// The id of the item.
    pub id: String,
}

/// The data needed to check an item against its source files.
#[derive(Serialize, Deserialize)]
pub struct Verification {
    /// The item to check.
    pub item: Item,
    /// The reasons that the item is stale. It is empty if the item is current.
    #[serde(rename = "doubts")]
    pub stale_reasons: Vec<StaleReason>,
    /// The relevant lines of the item's sources.
    pub excerpts: Vec<Excerpt>,
    /// The baseline entries that confirming the item would store. `None` if the workspace has no checkout.
    pub baseline: Option<Vec<String>>,
}

impl Query for VerifyQuery {
    const NAME: &str = "VerifyQuery";
    type Output = Option<Verification>;

    fn execute_query(self, snapshot: &Snapshot) -> Option<Verification> {
        let item = snapshot.get_item(&self.id)?;
        let mut verification =
            Verification { item: (**item).clone(), stale_reasons: Vec::new(), excerpts: Vec::new(), baseline: None };
        if let Some(tracker) = snapshot.get_staleness_tracker() {
            verification.stale_reasons = tracker.find_stale_reasons(item);
            verification.excerpts = staleness::build_excerpts(snapshot.get_root(), item, &verification.stale_reasons);
            verification.baseline = Some(tracker.build_confirmed_baseline(item));
        }
        Some(verification)
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::NONE
    }

    fn get_followup_scope(output: &Self::Output) -> RefreshScope {
        RefreshScope::from_lookup_result(output.as_ref().map(|verification| &verification.item))
    }

    fn list_baseline_items<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        Vec::from_iter(snapshot.get_item(&self.id))
    }
}

impl Verification {
    /// Returns a hash that changes when the item or one of its tracked files changes.
    pub fn compute_fingerprint(&self) -> ContentHash {
        ContentHash::from_bytes(format!("{}{:?}", self.item.version, self.baseline).as_bytes())
    }
}

/// Finds the pairs of items with nearly the same text.
#[derive(Serialize, Deserialize)]
pub struct NearDuplicatesQuery;

impl Query for NearDuplicatesQuery {
    const NAME: &str = "NearDuplicatesQuery";
    type Output = Vec<[ItemSummary; 2]>;

    fn execute_query(self, snapshot: &Snapshot) -> Self::Output {
        let is_adopted = |item: &Item| {
            item.external_source
                .as_ref()
                .is_some_and(|source| snapshot.external_index.is_adopted(source.scoped_text_hash))
        };
        let mut items: Vec<_> = snapshot.iter_items().filter(|item| !is_adopted(item)).collect();
        items.sort_unstable_by_key(|item| &item.id);
        // Two external items are not reported, because teams deliberately maintain a copy for each tool.
        let pairs = duplicates::find_near_duplicates(&items)
            .into_iter()
            .filter(|[a, b]| a.external_source.is_none() || b.external_source.is_none());
        pairs.map(|pair| pair.map(|item| ItemSummary::from(&**item))).collect()
    }
}
