//! Incrementally maintained counts of ids, titles and top-level directories, so that queries need not visit every item.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use pathrule_format::text::fold_case;
use pathrule_shared::{Item, Kind, WorkspacePath};

/// The number of items with each id, with each title and in each top-level directory.
#[derive(Default)]
pub struct NameIndex {
    hasher: RandomState,
    /// The item counts, by the hash of a [`NameKey`].
    name_counts: HashMap<u64, usize>,
    top_directory_counts: BTreeMap<String, usize>,
}

/// A case-folded id, or a case-folded title with its kind and node.
#[derive(Hash)]
enum NameKey<'a> {
    Id(String),
    Title(Kind, &'a WorkspacePath, String),
}

impl NameIndex {
    /// Builds the index of `items`.
    pub fn from_items<'a>(items: impl Iterator<Item = &'a Item>) -> Self {
        let mut index = Self::default();
        for item in items {
            index.adjust_counts(item, 1);
        }
        index
    }

    /// Adds `delta` to each count that includes `item`.
    pub fn adjust_counts(&mut self, item: &Item, delta: isize) {
        let titles = item.scope.paths.iter().map(|path| NameKey::Title(item.kind, path, fold_case(&item.title)));
        for name in titles.chain([NameKey::Id(fold_case(&item.id))]) {
            let hash = self.hasher.hash_one(name);
            let count = self.name_counts.entry(hash).or_default();
            *count = count.saturating_add_signed(delta);
            if *count == 0 {
                self.name_counts.remove(&hash);
            }
        }
        for name in item.scope.paths.iter().filter_map(|path| path.iter_components().next()) {
            let count = self.top_directory_counts.entry(name.into()).or_default();
            *count = count.saturating_add_signed(delta);
            if *count == 0 {
                self.top_directory_counts.remove(name);
            }
        }
    }

    /// Returns whether an item has `id`, ignoring case.
    pub fn has_id(&self, id: &str) -> bool {
        self.name_counts.contains_key(&self.hasher.hash_one(NameKey::Id(fold_case(id))))
    }

    /// Returns whether an item of `kind` attached to `node` has `title`, ignoring case.
    pub fn has_title(&self, kind: Kind, node: &WorkspacePath, title: &str) -> bool {
        self.name_counts.contains_key(&self.hasher.hash_one(NameKey::Title(kind, node, fold_case(title))))
    }

    /// Returns the name of each child of the root, in order, with the number of items in its subtree.
    pub fn iter_top_directories(&self) -> impl Iterator<Item = (&str, usize)> {
        self.top_directory_counts.iter().map(|(name, count)| (name.as_str(), *count))
    }
}
