//! A workspace's items in memory, indexed by id, by path and by term.
//!
//! This file defines the snapshot and its read methods. [`update`] modifies it, one item at a time.

mod checkout;
pub mod context_size;
mod external_index;
mod index_entry;
mod name_index;
pub mod update;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use moka::sync::Cache;
use pathrule_format::config::Config;
use pathrule_policy::context::PolicyContext;
use pathrule_policy::rules::Rules;
use pathrule_search::embedding::EmbeddingIndex;
use pathrule_search::index::InvertedIndex;
use pathrule_shared::{Item, WorkspacePath};
use pathrule_workspace::diagnostic::Diagnostic;

pub use self::checkout::Checkout;
use self::context_size::ContextSize;
pub use self::external_index::ExternalRuleIndex;
pub(crate) use self::index_entry::IndexEntry;
use self::index_entry::ItemSlot;
use self::name_index::NameIndex;
use crate::staleness::{StaleReason, StalenessTracker};

/// The maximum total number of entries in `Snapshot::inherited_entry_cache`.
const MAX_CACHED_ENTRIES: u64 = 400_000;

/// The items, configuration and diagnostics of one workspace.
pub struct Snapshot {
    checkout: Checkout,
    config: Config,
    /// The index of the external items.
    pub external_index: ExternalRuleIndex,
    /// The items, indexed by slot. The slots in `free_slots` are `None`.
    items: Vec<Option<Arc<Item>>>,
    free_slots: Vec<ItemSlot>,
    by_id: HashMap<String, ItemSlot>,
    /// The entries of the items attached to each path, ordered by id.
    by_path: BTreeMap<WorkspacePath, Vec<IndexEntry>>,
    /// The inactive items whose id belongs to another file, by id.
    shadowed_items: BTreeMap<String, Vec<Arc<Item>>>,
    /// The diagnostics of each file. No list is empty.
    diagnostics: BTreeMap<String, Vec<Diagnostic>>,
    /// The file whose diagnostics changed most recently.
    last_invalid_file: String,
    /// Built on the first prompt or search, because tool hooks do not need it.
    search_index: OnceLock<InvertedIndex>,
    /// Set while the supervisor has an embedding model.
    vectors: Option<EmbeddingIndex>,
    /// Set if the workspace's source files are available, which they are not on a team server.
    staleness_tracker: Option<Arc<StalenessTracker>>,
    /// Built on the first tool call.
    rules: OnceLock<Arc<Rules>>,
    /// Computed on the first request for statistics.
    context_size: OnceLock<ContextSize>,
    /// Built on first use by a write or a tool context query.
    name_index: OnceLock<NameIndex>,
    /// For a path that has items, its own entries and those of its ancestors, in delivery order.
    inherited_entry_cache: OnceLock<Cache<WorkspacePath, Arc<[IndexEntry]>>>,
}

impl Snapshot {
    /// Creates an empty snapshot of the workspace at `root`, without staleness tracking.
    pub fn new(root: PathBuf) -> Self {
        Self::from_checkout(Checkout::Local(root))
    }

    fn from_checkout(checkout: Checkout) -> Self {
        Self {
            checkout,
            config: Config::default(),
            external_index: ExternalRuleIndex::default(),
            items: Vec::new(),
            free_slots: Vec::new(),
            by_id: HashMap::default(),
            by_path: BTreeMap::new(),
            shadowed_items: BTreeMap::new(),
            diagnostics: BTreeMap::new(),
            last_invalid_file: String::new(),
            search_index: OnceLock::new(),
            vectors: None,
            staleness_tracker: None,
            rules: OnceLock::new(),
            context_size: OnceLock::new(),
            name_index: OnceLock::new(),
            inherited_entry_cache: OnceLock::new(),
        }
    }

    /// Creates an empty snapshot that tracks staleness against the local files in `root`.
    pub fn with_checkout(root: &Path) -> Self {
        Self { staleness_tracker: Some(Arc::new(StalenessTracker::new(root))), ..Self::new(root.into()) }
    }

    /// Returns the staleness tracker, if the snapshot was created by [`Self::with_checkout`].
    pub fn get_staleness_tracker(&self) -> Option<&Arc<StalenessTracker>> {
        self.staleness_tracker.as_ref()
    }

    /// Creates an empty snapshot of a workspace whose files are on other machines. Its root cannot exist on any disk.
    pub fn without_checkout() -> Self {
        Self::from_checkout(Checkout::Remote)
    }

    /// Returns whether the workspace's files are on this machine.
    pub fn has_checkout(&self) -> bool {
        self.checkout.is_local()
    }

    /// Returns the stale items among `items`, in order, each with its reasons. Runs no git command: a query lists
    /// `items` in `list_baseline_items`, so that their baselines are already resolved.
    pub(crate) fn find_stale_items<'a>(
        &self,
        items: impl IntoIterator<Item = &'a Arc<Item>>,
    ) -> Vec<(&'a Arc<Item>, Vec<StaleReason>)> {
        let Some(tracker) = &self.staleness_tracker else { return Vec::new() };
        items
            .into_iter()
            .map(|item| (item, tracker.find_stale_reasons(item)))
            .filter(|(_, reasons)| !reasons.is_empty())
            .collect()
    }

    /// Returns the absolute path of the workspace root.
    pub fn get_root(&self) -> &Path {
        self.checkout.get_root()
    }

    /// Returns the workspace's configuration.
    pub fn get_config(&self) -> &Config {
        &self.config
    }

    /// Returns the number of active items, both native and external.
    pub fn count_items(&self) -> usize {
        self.by_id.len()
    }

    /// Returns the active item with exactly this `id`.
    pub fn get_item(&self, id: &str) -> Option<&Arc<Item>> {
        self.by_id.get(id).map(|&slot| self.get_item_by_slot(slot))
    }

    /// Returns the item in `slot`. Panics unless `slot` was obtained from this snapshot since its last update.
    pub(crate) fn get_item_by_slot(&self, slot: ItemSlot) -> &Arc<Item> {
        self.items[slot as usize].as_ref().expect("a slot in an index must contain an item")
    }

    /// Returns all active items, in unspecified order.
    pub fn iter_items(&self) -> impl Iterator<Item = &Arc<Item>> {
        self.items.iter().flatten()
    }

    /// Returns each path in the subtree at `directory` that has items, with the items attached to it.
    pub fn iter_nodes(
        &self,
        directory: &WorkspacePath,
    ) -> impl Iterator<Item = (&WorkspacePath, impl Iterator<Item = &Arc<Item>>)> {
        let nodes = self.iter_subtree_entries(directory);
        nodes.map(|(path, entries)| (path, entries.iter().map(|entry| self.get_item_by_slot(entry.slot))))
    }

    /// Returns the same paths as [`Self::iter_nodes`] with their index entries, which avoids dereferencing the items.
    pub fn iter_subtree_entries(
        &self,
        directory: &WorkspacePath,
    ) -> impl Iterator<Item = (&WorkspacePath, &[IndexEntry])> {
        let nodes = self
            .by_path
            .range(directory.clone()..)
            .take_while(|(path, _)| path.as_str().starts_with(directory.as_str()));
        nodes.filter(|(path, _)| directory.contains_path(path)).map(|(path, entries)| (path, entries.as_slice()))
    }

    /// Returns the items attached to `node` itself, ordered by id.
    pub(crate) fn iter_node_items<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a Arc<Item>> + use<'a> {
        self.by_path.get(node).into_iter().flatten().map(|entry| self.get_item_by_slot(entry.slot))
    }

    /// Returns the ids of all active items, in unspecified order.
    pub(crate) fn iter_ids(&self) -> impl Iterator<Item = &str> {
        self.by_id.keys().map(String::as_str)
    }

    /// Returns the path-activated items that pass `filter` and whose scope matches `path`, in delivery order.
    ///
    /// `filter` is evaluated first, so that the globs of a rejected item are not matched.
    pub(crate) fn find_items_for_path(
        &self,
        path: &WorkspacePath,
        filter: impl Fn(&IndexEntry) -> bool,
    ) -> Vec<(IndexEntry, &Arc<Item>)> {
        let mut items = self.find_items_for_exact_path(path, &filter);
        for equivalent_path in path.list_equivalent_paths() {
            for (entry, item) in self.find_items_for_exact_path(&equivalent_path, &filter) {
                if !items.iter().any(|(existing, _)| existing.slot == entry.slot) {
                    items.push((entry, item));
                }
            }
            items.sort_by_key(|(entry, _)| entry.order);
        }
        items
    }

    /// Implements [`Self::find_items_for_path`] for the scope paths in the Unicode normalization form of `path`.
    fn find_items_for_exact_path(
        &self,
        path: &WorkspacePath,
        filter: &impl Fn(&IndexEntry) -> bool,
    ) -> Vec<(IndexEntry, &Arc<Item>)> {
        let Some((nearest_node, _)) = path.iter_ancestors().find_map(|ancestor| self.by_path.get_key_value(ancestor))
        else {
            return Vec::new();
        };
        let cache = self.inherited_entry_cache.get_or_init(|| {
            let count_entries = |_: &WorkspacePath, entries: &Arc<[IndexEntry]>| entries.len() as u32;
            Cache::builder().weigher(count_entries).max_capacity(MAX_CACHED_ENTRIES).build()
        });
        let inherited_entries = cache.get_with_by_ref(nearest_node, || self.collect_inherited_entries(nearest_node));
        let mut matches_by_scope = HashMap::default();
        let mut matches_globs = |entry: &IndexEntry| {
            *matches_by_scope
                .entry(entry.glob_scope_hash)
                .or_insert_with(|| self.get_item_by_slot(entry.slot).scope.matches_path(path))
        };
        let entries =
            inherited_entries.iter().filter(|entry| filter(entry) && (!entry.has_globs() || matches_globs(entry)));
        entries.map(|entry| (*entry, self.get_item_by_slot(entry.slot))).collect()
    }

    fn collect_inherited_entries(&self, node: &WorkspacePath) -> Arc<[IndexEntry]> {
        let mut seen_slots = foldhash::HashSet::default();
        let entries = node.iter_ancestors().filter_map(|path| self.by_path.get(path)).flatten();
        let mut entries: Vec<IndexEntry> =
            entries.filter(|entry| entry.is_path_triggered && seen_slots.insert(entry.slot)).copied().collect();
        // The sort is stable, so entries with equal keys remain in id order.
        entries.sort_by_key(|entry| entry.order);
        entries.into()
    }

    /// Returns the entry of `item` at its first scope path, or `None` if no active item has its id.
    pub(crate) fn get_index_entry(&self, item: &Item) -> Option<IndexEntry> {
        Some(IndexEntry::new(self.checkout.get_root(), item, *self.by_id.get(&item.id)?, item.scope.get_node_path()))
    }

    /// Returns the compiled rules that have checks, and builds them on first use.
    pub fn get_rules(&self) -> &Arc<Rules> {
        self.rules.get_or_init(|| Arc::new(Rules::from_items(self.iter_items())))
    }

    /// Returns the view of this snapshot that rule evaluation receives.
    pub fn get_policy_context(&self) -> PolicyContext<'_> {
        let find_item = Box::new(|id: &str| self.get_item(id).map(|item| &**item));
        PolicyContext { root: self.checkout.get_root(), config: &self.config, rules: self.get_rules(), find_item }
    }

    /// Returns the rendered size of all items, and computes it on first use.
    pub(crate) fn get_context_size(&self) -> &ContextSize {
        self.context_size.get_or_init(|| ContextSize::from_items(self.iter_items()))
    }

    /// Returns the BM25F index, and builds it on first use.
    pub fn get_search_index(&self) -> &InvertedIndex {
        self.search_index.get_or_init(|| {
            let occupied_slots = (0..).zip(&self.items).filter_map(|(slot, item)| Some((slot, item.as_deref()?)));
            InvertedIndex::from_items(&occupied_slots.collect::<Vec<_>>())
        })
    }

    pub(crate) fn get_name_index(&self) -> &NameIndex {
        self.name_index.get_or_init(|| NameIndex::from_items(self.iter_items().map(|item| &**item)))
    }

    /// Returns the embedding index, if one is set.
    pub fn get_vectors(&self) -> Option<&EmbeddingIndex> {
        self.vectors.as_ref()
    }

    /// Replaces the embedding index, and queues every item for embedding in the background.
    pub fn set_vectors(&mut self, vectors: Option<EmbeddingIndex>) {
        self.vectors = vectors;
        if let Some(vectors) = &mut self.vectors {
            for (slot, item) in (0..).zip(&self.items) {
                vectors.set_item(slot, item.as_ref());
            }
        }
    }

    /// Returns a diagnostic of the file that most recently became invalid or, if that file is now valid, of any file.
    pub fn get_latest_diagnostic(&self) -> Option<Diagnostic> {
        match self.diagnostics.get(&self.last_invalid_file) {
            Some(diagnostics) => Some(diagnostics[0].clone()),
            None => self.iter_diagnostics().next(),
        }
    }

    /// Returns the diagnostics of all files, ordered by file, followed by one for each id conflict.
    pub fn iter_diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        let id_conflicts = self.shadowed_items.values().flatten().filter_map(|item| {
            let active_file = &self.get_item(&item.id)?.file;
            let message = format!("the id `{}` is taken by {active_file}, so this item is not in use", item.id);
            Some(Diagnostic::new(message, "rename one of the two files").with_file(&item.file))
        });
        self.diagnostics.values().flatten().cloned().chain(id_conflicts)
    }
}
