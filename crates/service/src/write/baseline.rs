//! Updates an item's staleness baseline on write. Writing an item asserts that it is correct for the current contents
//! of its source files.

use std::path::Path;

use pathrule_engine::staleness::compute_current_baseline;
use pathrule_format::baseline::BASELINE_KEY;

use super::patch::apply_patch;
use crate::types::{Change, Patch, Result, StoredItem};

/// Returns whether the body or the sources differ between `old` and `new`.
pub(super) fn needs_new_baseline(old: &StoredItem, new: &StoredItem) -> bool {
    new.item.body != old.item.body || new.item.sources != old.item.sources
}

/// Returns `stored_item` with a baseline computed from the files under `root`.
pub(super) fn refresh_baseline(stored_item: &StoredItem, root: &Path) -> Result<StoredItem> {
    let StoredItem { item, text, .. } = stored_item;
    let patch = Patch::default().with_key(BASELINE_KEY, compute_current_baseline(root, item));
    let text = apply_patch(item.kind, text.as_deref().unwrap_or_default(), &patch)?;
    Ok(StoredItem::from_text(item.kind, &item.id, &item.file, text))
}

/// Adds a baseline computed from the files under `root` to `change`, for a store that has no access to those files.
///
/// `current` is the last known state of the item. Only a creation, or an update of the body or the sources, is modified.
pub fn add_baseline(change: &mut Change, current: Option<&StoredItem>, root: &Path) {
    let (kind, text, patch) = match (change, current) {
        (Change::Create { kind, patch, .. }, _) => (*kind, "", patch),
        (Change::Update { patch, .. }, Some(StoredItem { item, text: Some(text), .. })) => {
            (item.kind, text.as_str(), patch)
        }
        _ => return,
    };
    // The store reports an invalid patch when it applies the change.
    let Ok(text) = apply_patch(kind, text, patch) else { return };
    let new = StoredItem::from_text(kind, "", "", text);
    if current.is_none_or(|current| needs_new_baseline(current, &new)) {
        patch.keys.insert(BASELINE_KEY.into(), compute_current_baseline(root, &new.item).into());
    }
}
