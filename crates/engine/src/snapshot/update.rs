//! Modifies a snapshot. Inserting or removing an item updates only that item's index entries.

use std::sync::Arc;

use pathrule_format::config::Config;
use pathrule_policy::rules::Rules;
use pathrule_shared::Item;
use pathrule_shared::external::ActivationMode;
use pathrule_workspace::diagnostic::Diagnostic;

use super::Snapshot;
use super::index_entry::{IndexEntry, ItemSlot};

/// Replaces everything that one file contributes to a snapshot.
#[derive(Default)]
pub struct SnapshotUpdate {
    /// The file's path, as it appears in items and diagnostics.
    pub file: String,
    /// The item that was previously loaded from the file.
    pub old_item: Option<Arc<Item>>,
    /// The item that the file now contains. `None` if the file was deleted, is invalid or is not an item.
    pub new_item: Option<Arc<Item>>,
    /// The new configuration, if the file is `config.toml`.
    pub config: Option<Config>,
    /// The file's diagnostics, which replace its earlier ones.
    pub diagnostics: Vec<Diagnostic>,
}

impl Snapshot {
    /// Applies `updates` in order.
    pub fn apply_updates(&mut self, updates: Vec<SnapshotUpdate>) {
        self.prepare_bulk_update(updates.len());
        for SnapshotUpdate { file, old_item, new_item, config, diagnostics } in updates {
            if old_item != new_item {
                if let Some(item) = old_item {
                    self.external_index.remove_item(&item);
                    self.remove_item(&item);
                }
                if let Some(item) = new_item {
                    self.external_index.insert_item(&item);
                    if item.external_source.as_ref().is_none_or(|source| source.activation_mode != ActivationMode::Off)
                    {
                        self.insert_item(item);
                    }
                }
            }
            if let Some(config) = config {
                self.config = config;
            }
            self.set_diagnostics(&file, diagnostics);
        }
    }

    /// Adds `item`. If its id is in use, the item with the lower precedence is shadowed.
    ///
    /// Rules take precedence, strictest first, so that adding a file cannot disable a rule.
    pub fn insert_item(&mut self, mut item: Arc<Item>) {
        if let Some(active_item) = self.get_item(&item.id).cloned() {
            let get_precedence = |item: &Item| (item.kind, item.enforcement, item.file.clone());
            if get_precedence(&item) < get_precedence(&active_item) {
                self.unindex_item(&active_item);
                self.index_item(std::mem::replace(&mut item, active_item));
            }
            self.shadowed_items.entry(item.id.clone()).or_default().push(item);
        } else {
            self.index_item(item);
        }
    }

    /// Removes the item with the id and file of `item`, and activates an item that it shadowed.
    pub fn remove_item(&mut self, item: &Item) {
        let mut shadowed_items = self.shadowed_items.remove(&item.id).unwrap_or_default();
        shadowed_items.retain(|shadowed_item| shadowed_item.file != item.file);
        if let Some(active_item) = self.get_item(&item.id).filter(|active_item| active_item.file == item.file).cloned()
        {
            self.unindex_item(&active_item);
        }
        for shadowed_item in shadowed_items {
            self.insert_item(shadowed_item);
        }
    }

    fn index_item(&mut self, item: Arc<Item>) {
        if Rules::is_policy_rule(&item) {
            self.rules.take();
        }
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.items.push(None);
            (self.items.len() - 1) as ItemSlot
        });
        self.by_id.insert(item.id.clone(), slot);
        self.items[slot as usize] = Some(item.clone());
        for path in &item.scope.paths {
            let entry = IndexEntry::new(self.checkout.get_root(), &item, slot, path);
            let entries = self.by_path.entry(path.clone()).or_default();
            let has_smaller_id =
                |other: &IndexEntry| self.items[other.slot as usize].as_ref().is_some_and(|other| other.id < item.id);
            entries.insert(entries.partition_point(has_smaller_id), entry);
        }
        if let Some(name_index) = self.name_index.get_mut() {
            name_index.adjust_counts(&item, 1);
        }
        if let Some(search_index) = self.search_index.get_mut() {
            search_index.insert_item(slot, &item);
        }
        if let Some(vectors) = &mut self.vectors {
            vectors.set_item(slot, Some(&item));
        }
        if let Some(tracker) = &self.staleness_tracker {
            tracker.record_new_item();
        }
        self.context_size.take();
        self.inherited_entry_cache.take();
    }

    fn unindex_item(&mut self, item: &Item) {
        if Rules::is_policy_rule(item) {
            self.rules.take();
        }
        let Some(slot) = self.by_id.remove(&item.id) else { return };
        self.items[slot as usize] = None;
        self.free_slots.push(slot);
        for path in &item.scope.paths {
            if let Some(entries) = self.by_path.get_mut(path) {
                entries.retain(|entry| entry.slot != slot);
                if entries.is_empty() {
                    self.by_path.remove(path);
                }
            }
        }
        if let Some(name_index) = self.name_index.get_mut() {
            name_index.adjust_counts(item, -1);
        }
        if let Some(search_index) = self.search_index.get_mut() {
            search_index.remove_item(slot, item);
        }
        if let Some(vectors) = &mut self.vectors {
            vectors.set_item(slot, None);
        }
        self.context_size.take();
        self.inherited_entry_cache.take();
    }

    /// Drops the search index if rebuilding it is cheaper than applying `update_count` updates to it.
    fn prepare_bulk_update(&mut self, update_count: usize) {
        if update_count > 100 + self.count_items() / 10 {
            self.search_index.take();
        }
    }

    fn set_diagnostics(&mut self, file: &str, diagnostics: Vec<Diagnostic>) {
        if diagnostics.is_empty() {
            self.diagnostics.remove(file);
        } else if self.diagnostics.get(file) != Some(&diagnostics) {
            self.diagnostics.insert(file.into(), diagnostics);
            self.last_invalid_file = file.into();
        }
    }
}
