//! The compact record that the path index stores for each item and scope path.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::path::Path;

use pathrule_shared::item::{Enforcement, Priority};
use pathrule_shared::{Item, Kind, WorkspacePath};
use xxhash_rust::xxh3::Xxh3Default;

use crate::delivery_log::DeliveryKey;

/// An item's index in the snapshot's item vector. It is reused after the item is removed.
pub type ItemSlot = u32;

/// The properties of an item that selection needs. It is compact, so that filtering thousands of entries is cheap.
#[derive(Clone, Copy, Debug)]
pub struct IndexEntry {
    pub(super) slot: ItemSlot,
    /// The item's sort key in a reply.
    pub order: DeliveryOrder,
    /// The key of this version of the item in the delivery log.
    pub delivery_key: DeliveryKey,
    /// Whether the item's scope is the whole workspace.
    pub is_whole_workspace: bool,
    /// Whether the item imports files, which can be undelivered even after the item itself was delivered.
    pub has_imports: bool,
    /// Whether the item is external, or was adopted from an external item.
    pub is_external: bool,
    pub(super) is_path_triggered: bool,
    /// The hash of the scope's paths and globs. It is zero if and only if the scope has no globs.
    pub(super) glob_scope_hash: u64,
}

/// The sort key of delivery: strictest enforcement first, then highest priority, then deepest path, then kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeliveryOrder {
    /// The item's enforcement level.
    pub enforcement: Enforcement,
    priority: Priority,
    depth: Reverse<u16>,
    /// The item's kind.
    pub kind: Kind,
}

impl IndexEntry {
    /// Creates the entry at `scope_path` for `item`, which occupies `slot` in the snapshot of the workspace at `root`.
    pub(super) fn new(root: &Path, item: &Item, slot: ItemSlot, scope_path: &WorkspacePath) -> Self {
        let depth = Reverse(scope_path.get_depth() as u16);
        let glob_scope_hash = if item.scope.globs.is_empty() {
            0
        } else {
            let mut hasher = Xxh3Default::new();
            item.scope.hash(&mut hasher);
            hasher.finish() | 1
        };
        Self {
            slot,
            order: DeliveryOrder { enforcement: item.enforcement, priority: item.priority, depth, kind: item.kind },
            delivery_key: DeliveryKey::new(root, &item.id, item.version),
            is_whole_workspace: item.scope.is_whole_workspace(),
            has_imports: item.external_source.as_ref().is_some_and(|source| !source.imports.is_empty()),
            is_external: item.external_source.is_some() || item.adopted.is_some(),
            is_path_triggered: item.is_activated_by_path(),
            glob_scope_hash,
        }
    }

    /// Returns whether the item's scope has globs.
    pub fn has_globs(&self) -> bool {
        self.glob_scope_hash != 0
    }
}
