//! Converted items that have not been written yet.

use pathrule_shared::item::{ContentHash, Priority};
use pathrule_shared::layer::Layer;
use pathrule_shared::scope::Glob;
use pathrule_shared::{Kind, Scope, WorkspacePath};
use serde::Serialize;

use crate::api::WorkspaceService;
use crate::types::{Author, Change, Patch, Result, WriteResult};
use crate::write;

/// An item that an adoption or an import will create.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PendingItem {
    /// The item kind.
    pub kind: Kind,
    /// The title, from which the id is derived.
    pub title: String,
    /// The paths and globs to which the item applies.
    #[serde(flatten)]
    pub scope: Scope,
    /// The Markdown body.
    #[serde(skip)]
    pub body: String,
    /// Identifies the source, so that it is not converted twice. It is stored in the `adopted` key.
    #[serde(skip)]
    pub(super) source_hash: ContentHash,
    /// The path of the external rule file. It is stored in the `adopted_from` key.
    #[serde(skip)]
    pub(super) source_file: Option<String>,
    #[serde(skip)]
    pub(super) description: Option<String>,
    #[serde(skip)]
    pub(super) priority: Priority,
    #[serde(skip)]
    pub(super) forbid_text: Vec<String>,
    #[serde(skip)]
    pub(super) read_only: bool,
}

impl PendingItem {
    fn to_patch(&self) -> Patch {
        let paths: Vec<_> = self.scope.paths.iter().map(WorkspacePath::as_str).collect();
        let globs: Vec<_> = self.scope.globs.iter().map(Glob::as_str).collect();
        let mut patch = Patch::default().with_key("title", self.title.as_str()).with_body(&self.body);
        if let Some(description) = &self.description {
            patch = patch.with_key("description", description.as_str());
        }
        if let Some(source_file) = &self.source_file {
            patch = patch.with_key("adopted_from", source_file.as_str());
        }
        patch
            .with_key("path", paths)
            .with_key("globs", globs)
            .with_key("priority", (self.priority != Priority::default()).then_some(self.priority.as_str()))
            .with_key("forbid_text", self.forbid_text.clone())
            .with_key("read_only", self.read_only.then_some(true))
            .with_key("adopted", self.source_hash.to_string())
    }

    /// Runs the content validation of the write path, without writing.
    pub(super) fn validate_content(&self) -> Result<()> {
        write::build_new_item(self.kind, &self.to_patch())?;
        Ok(())
    }
}

/// Creates `pending_items` in the repository layer.
///
/// If one fails, those already created are deleted, because any one of them marks its whole source as converted.
pub fn write_pending_items(
    service: &dyn WorkspaceService,
    author: &Author,
    pending_items: &[PendingItem],
) -> Result<Vec<WriteResult>> {
    let mut results = Vec::new();
    for pending_item in pending_items {
        let (kind, patch) = (pending_item.kind, pending_item.to_patch());
        let change = Change::Create { kind, layer: Layer::Repo, name: None, patch, allow_duplicate: true };
        match service.apply_change(change, author) {
            Ok(result) => results.push(result),
            Err(error) => {
                for WriteResult { id, .. } in results {
                    _ = service.apply_change(Change::Delete { id, expected: None }, author);
                }
                return Err(error);
            }
        }
    }
    Ok(results)
}
