//! Indexes external items by directory and by content, and tracks which texts have been adopted.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use pathrule_shared::external::{ActivationMode, ExternalSource};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, WorkspacePath};

use crate::external::parse::get_short_name;

/// The index of a snapshot's external items. Unlike the snapshot, it includes items that are [`ActivationMode::Off`].
#[derive(Default)]
pub struct ExternalRuleIndex {
    /// The items of each directory, ordered by id.
    by_directory: BTreeMap<WorkspacePath, Vec<Arc<Item>>>,
    /// The items under each hash that `compute_index_hashes` returns for them.
    by_hash: HashMap<ContentHash, Vec<Arc<Item>>>,
    /// The number of native items that were adopted from each scoped text hash.
    adoption_counts: HashMap<ContentHash, usize>,
}

/// Returns the text hash, the scoped text hash and the hash of the file path, for `item` and each of its imports.
fn compute_index_hashes(item: &Item) -> impl Iterator<Item = ContentHash> {
    let imports = item.external_source.iter().flat_map(|source| &source.imports).map(|import| &**import);
    let parts = imports.chain([item]).filter_map(|part| Some((part, part.external_source.as_deref()?)));
    parts.flat_map(|(part, source)| {
        [source.text_hash, source.scoped_text_hash, ContentHash::from_bytes(part.file.as_bytes())]
    })
}

impl ExternalRuleIndex {
    /// Indexes `item` if it is external, and counts it if it was adopted.
    pub(super) fn insert_item(&mut self, item: &Arc<Item>) {
        if let Some(hash) = item.adopted {
            *self.adoption_counts.entry(hash).or_default() += 1;
        }
        let Some(source) = &item.external_source else { return };
        let items = self.by_directory.entry(source.directory.clone()).or_default();
        items.insert(items.partition_point(|other| other.id < item.id), item.clone());
        for hash in compute_index_hashes(item) {
            self.by_hash.entry(hash).or_default().push(item.clone());
        }
    }

    /// Reverses [`Self::insert_item`].
    pub(super) fn remove_item(&mut self, item: &Item) {
        if let Some(count) = item.adopted.and_then(|hash| self.adoption_counts.get_mut(&hash)) {
            *count = count.saturating_sub(1);
        }
        let Some(source) = &item.external_source else { return };
        let is_other_item = |other: &Arc<Item>| other.id != item.id;
        self.by_directory.entry(source.directory.clone()).or_default().retain(is_other_item);
        for hash in compute_index_hashes(item) {
            let items = self.by_hash.entry(hash).or_default();
            items.retain(is_other_item);
            if items.is_empty() {
                self.by_hash.remove(&hash);
            }
        }
    }

    /// Returns the items that were found in the rule locations of `directory` itself.
    pub(crate) fn find_by_directory(
        &self,
        directory: &str,
    ) -> impl Iterator<Item = (&Arc<Item>, &ExternalSource)> + use<'_> {
        pair_with_sources(self.by_directory.get(directory))
    }

    /// Returns the items that have, or import a file that has, `hash` as text hash, scoped text hash or file path hash.
    pub(crate) fn find_by_hash(&self, hash: ContentHash) -> impl Iterator<Item = (&Arc<Item>, &ExternalSource)> {
        pair_with_sources(self.by_hash.get(&hash))
    }

    /// Returns whether a native item was adopted from the text with `scoped_text_hash`.
    pub fn is_adopted(&self, scoped_text_hash: ContentHash) -> bool {
        self.adoption_counts.get(&scoped_text_hash).is_some_and(|&count| count > 0)
    }

    /// Returns the skills and rules that `::name` matches by id or short name. Of several with the same text, it
    /// returns the first.
    pub(crate) fn find_by_invocation_name(&self, name: &str) -> Vec<&Arc<Item>> {
        let mut seen_hashes = foldhash::HashSet::default();
        let mut matches = Vec::new();
        for (item, source) in self.by_directory.values().flat_map(|items| pair_with_sources(Some(items))) {
            if matches!(source.activation_mode, ActivationMode::Described | ActivationMode::Manual)
                && (item.id == name || get_short_name(&item.id).eq_ignore_ascii_case(name))
                && seen_hashes.insert(source.text_hash)
            {
                matches.push(item);
            }
        }
        matches
    }
}

fn pair_with_sources(items: Option<&Vec<Arc<Item>>>) -> impl Iterator<Item = (&Arc<Item>, &ExternalSource)> {
    items.into_iter().flatten().filter_map(|item| Some((item, item.external_source.as_deref()?)))
}
