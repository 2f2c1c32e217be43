//! The storage interface that the write path requires.

use std::path::Path;

use pathrule_shared::layer::Layer;
use pathrule_shared::{Kind, WorkspacePath};

use crate::types::{Result, Revision, RevisionStatus, StoredItem};

/// One exclusive write transaction on a workspace's items and revisions. Every id includes its layer prefix.
pub trait ItemStore {
    /// Returns the item `id`, or `None` if it does not exist.
    fn get_item(&mut self, id: &str) -> Result<Option<StoredItem>>;

    /// Returns the closest match for the unknown `id`, as [`pathrule_engine::query::LookupQuery`] does.
    fn find_closest_id(&mut self, id: &str) -> Result<Option<String>>;

    /// Returns whether an item has `id`, ignoring case, as [`pathrule_engine::query::IdExistsQuery`] does.
    fn is_id_in_use(&mut self, layer: Layer, id: &str) -> Result<bool>;

    /// Returns the ids of the items of `kind` with `title` on `node`, as
    /// [`pathrule_engine::query::FindByTitleQuery`] does.
    fn find_ids_by_title(&mut self, kind: Kind, node: &WorkspacePath, title: &str) -> Result<Vec<String>>;

    /// Returns revision `number` of the item `id`, or its latest applied revision if `number` is `None`.
    fn find_revision(&mut self, id: &str, number: Option<i64>) -> Result<Option<Revision>>;

    /// Records `revision` and, if [`RevisionStatus::is_applied`], atomically with it writes `revision.after` or deletes
    /// the item. `layer` is set only for a new item.
    ///
    /// Returns the revision number and the item's display path.
    fn commit_revision(&mut self, revision: &Revision, layer: Option<Layer>) -> Result<(i64, String)>;

    /// Returns the root directory of the item's source files, or `None` if the store has no access to them. `layer` is
    /// set only for a new item.
    fn get_source_root(&self, _id: &str, _layer: Option<Layer>) -> Option<&Path> {
        None
    }

    /// Sets the status of revision `number`.
    fn set_revision_status(&mut self, number: i64, status: RevisionStatus) -> Result<()>;
}
