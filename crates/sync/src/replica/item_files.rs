//! The item files of a replica, and the fingerprint that detects external changes to them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use pathrule_service::types::StoredItem;
use pathrule_shared::Kind;
use pathrule_shared::layer::Layer;
use pathrule_workspace::layout::{self, FileRole};
use pathrule_workspace::text_file::read_text;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::file_io::{ignore_not_found, write_read_only_file};

/// Returns the path of the team item `id` in `item_directory`, or `None` if `id` has no team prefix or could resolve
/// outside that directory.
pub(crate) fn get_team_item_path(item_directory: &Path, kind: Kind, id: &str) -> Option<PathBuf> {
    layout::get_item_absolute_path(item_directory, kind, id.strip_prefix(Layer::Team.get_id_prefix())?)
}

/// The `items/` directory of a replica.
pub(super) struct ItemFiles<'a> {
    replica_directory: &'a Path,
    pub item_directory: PathBuf,
}

impl<'a> ItemFiles<'a> {
    pub fn new(replica_directory: &'a Path) -> Self {
        Self { replica_directory, item_directory: replica_directory.join("items") }
    }

    /// Reads the item `id`. Returns `None` if its file is missing or unreadable.
    pub fn read_item(&self, id: &str) -> Option<StoredItem> {
        Kind::ALL.iter().find_map(|&kind| {
            let file = get_team_item_path(&self.item_directory, kind, id)?;
            let (text, _) = read_text(&file).ok()?;
            Some(StoredItem::from_text(kind, id, &file.to_string_lossy(), text))
        })
    }

    /// Lists the id and the path of each item.
    pub fn list_items(&self) -> impl Iterator<Item = (String, PathBuf)> {
        WalkDir::new(&self.item_directory).into_iter().flatten().filter_map(|entry| {
            let relative_path = entry.path().strip_prefix(&self.item_directory).ok()?.to_str()?.replace('\\', "/");
            let FileRole::Item(kind, name) = layout::classify_file(&relative_path) else { return None };
            let file = layout::get_item_absolute_path(&self.item_directory, kind, name)?;
            Some(([Layer::Team.get_id_prefix(), name].concat(), file))
        })
    }

    /// Writes `content`, a kind and a text, as the item `id`, or deletes the item if `content` is `None`. A file of
    /// another kind with the same id is deleted, because the id may have been reused.
    ///
    /// Returns the value to XOR into the replica's fingerprint.
    pub fn update_item(&self, id: &str, content: Option<(Kind, &str)>) -> Result<u64> {
        let mut fingerprint_delta = 0;
        for &kind in Kind::ALL {
            let file = get_team_item_path(&self.item_directory, kind, id)
                .with_context(|| format!("the server sent the invalid item id {id:?}"))?;
            let old_fingerprint = compute_file_fingerprint(id, &file);
            let result = match content {
                Some((new_kind, text)) if new_kind == kind => {
                    write_read_only_file(self.replica_directory, &file, text.as_bytes())
                }
                _ if old_fingerprint.is_some() => ignore_not_found(fs::remove_file(&file)),
                _ => continue,
            };
            result.with_context(|| format!("cannot write {}", file.display()))?;
            let new_fingerprint = compute_file_fingerprint(id, &file);
            fingerprint_delta ^= old_fingerprint.unwrap_or_default() ^ new_fingerprint.unwrap_or_default();
        }
        Ok(fingerprint_delta)
    }

    /// Returns the XOR of the fingerprints of all item files.
    pub fn compute_fingerprint(&self) -> u64 {
        let mut fingerprint = 0;
        for (id, file) in self.list_items() {
            fingerprint ^= compute_file_fingerprint(&id, &file).unwrap_or_default();
        }
        fingerprint
    }
}

/// Hashes `id` with the size and modification time of `file`. Returns `None` if `file` does not exist.
fn compute_file_fingerprint(id: &str, file: &Path) -> Option<u64> {
    let metadata = file.symlink_metadata().ok()?;
    let modified_ns = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    Some(xxh3_64(format!("{id} {} {modified_ns}", metadata.len()).as_bytes()))
}
