//! Applies a [`Change`] to an [`ItemStore`]: assigns ids, checks versions, and records revisions and their review status.

use pathrule_format::text::fold_case;
use pathrule_policy::validation::validate_glob_base;
use pathrule_policy::weakening::describe_weakening;
use pathrule_shared::item::ContentHash;
use pathrule_shared::layer::{self, Layer};
use pathrule_shared::time::get_unix_time_ms;
use pathrule_shared::{Item, Kind};

use super::baseline::{needs_new_baseline, refresh_baseline};
use super::ids::generate_candidate_ids;
use super::store::ItemStore;
use super::validation::{build_edited_item, build_new_item};
use crate::types::{
    Author, BodyEdit, Change, ErrorCode, Patch, Result, Revision, RevisionAction, RevisionStatus, ServiceError,
    StoredItem, TRASH_RETENTION_DAYS, WriteResult,
};

/// Validates `change` and applies it to `store` on behalf of `author`.
///
/// After an [`ErrorCode::NeedsReview`] error, `store` contains a new proposal, so the caller must still commit its
/// transaction.
pub fn apply_change(store: &mut dyn ItemStore, change: Change, author: &Author) -> Result<WriteResult> {
    let mut writer = ItemWriter { store, author };
    match change {
        Change::Create { kind, layer, name, patch, allow_duplicate } => {
            writer.create_item(kind, layer, name.as_deref(), &patch, allow_duplicate)
        }
        Change::Update { id, expected, patch } => writer.update_item(&id, expected, &patch),
        Change::Delete { id, expected } => writer.delete_item(&id, expected),
        Change::Restore { id } => writer.restore_item(&id),
        Change::Revert { id, revision, expected } => writer.revert_revision(&id, revision, expected),
        Change::Approve { id, revision } => writer.approve_revision(&id, revision),
    }
}

struct ItemWriter<'a> {
    store: &'a mut dyn ItemStore,
    author: &'a Author,
}

impl ItemWriter<'_> {
    fn create_item(
        &mut self,
        kind: Kind,
        layer: Layer,
        name: Option<&str>,
        patch: &Patch,
        allow_duplicate: bool,
    ) -> Result<WriteResult> {
        let mut new = build_new_item(kind, patch)?;
        let (title, node) = (&new.item.title, new.item.scope.get_node_path());
        let name = name.unwrap_or(title);
        if name.is_empty() {
            return Err(ServiceError::invalid_arguments(format!("a {kind} needs a title")));
        }
        let build_duplicate_error = |id: String| {
            let message = format!("{node} already has a {kind} called \"{title}\": `{id}`");
            ServiceError { existing_id: Some(id), ..ServiceError::new(ErrorCode::Duplicate, message) }
        };
        for id in self.store.find_ids_by_title(kind, node, title)? {
            if !allow_duplicate && layer::get_layer_prefix(&id) == layer.get_id_prefix() {
                return Err(build_duplicate_error(id));
            }
        }

        let mut candidate_ids = generate_candidate_ids(kind, layer, name);
        new.item.id = loop {
            let id = candidate_ids.next().expect("the sequence of candidate ids is infinite");
            if !self.store.is_id_in_use(layer, &id)? {
                // The id of an item in the trash stays reserved, so that the item can be restored.
                if !self.is_in_trash(&id)? {
                    break id;
                }
            } else if let Some(StoredItem { item, .. }) = self.store.get_item(&id)?
                && !allow_duplicate
                && (item.kind, item.scope.get_node_path(), fold_case(&item.title)) == (kind, node, fold_case(title))
            {
                return Err(build_duplicate_error(id));
            }
        };
        if let Some(root) = self.store.get_source_root(&new.item.id, Some(layer)) {
            new = refresh_baseline(&new, root)?;
        }
        self.commit_change(RevisionAction::Create, None, Some(&new), Some(layer))
    }

    fn update_item(&mut self, id: &str, expected: Option<ContentHash>, patch: &Patch) -> Result<WriteResult> {
        let current = self.get_editable_item(id, expected)?;
        if expected.is_none() && (patch.text.is_some() || matches!(patch.body, Some(BodyEdit::Replace { .. }))) {
            return Err(ServiceError::invalid_arguments("replacing an item's text needs the version that you read"));
        }
        let mut new = build_edited_item(&current, patch)?;
        if needs_new_baseline(&current, &new)
            && let Some(root) = self.store.get_source_root(&new.item.id, None)
        {
            new = refresh_baseline(&new, root)?;
        }
        self.commit_change(RevisionAction::Update, Some(&current), Some(&new), None)
    }

    fn delete_item(&mut self, id: &str, expected: Option<ContentHash>) -> Result<WriteResult> {
        let current = self.get_editable_item(id, expected)?;
        self.commit_change(RevisionAction::Delete, Some(&current), None, None)
    }

    fn restore_item(&mut self, id: &str) -> Result<WriteResult> {
        if self.store.get_item(id)?.is_some() {
            return Err(ServiceError::invalid_arguments(format!("`{id}` is not deleted")));
        }
        let message = match self.store.find_revision(id, None)? {
            Some(latest) if latest.is_restorable() => {
                return self.apply_revision_text(RevisionAction::Restore, None, &latest, latest.before.as_deref());
            }
            Some(latest) if latest.after.is_none() => {
                format!("`{id}` was deleted over {TRASH_RETENTION_DAYS} days ago")
            }
            Some(_) => format!(
                "`{id}` was not deleted through Pathrule, so it is not in the trash; git may have it, or another branch"
            ),
            None => format!("the trash has no item with the id `{id}`"),
        };
        Err(ServiceError::new(ErrorCode::NotFound, message))
    }

    fn revert_revision(&mut self, id: &str, number: Option<i64>, expected: Option<ContentHash>) -> Result<WriteResult> {
        let revision = self.require_revision(id, number)?;
        let current = self.store.get_item(id)?;
        if revision.status == RevisionStatus::Proposed {
            self.set_review_status(&revision, RevisionStatus::Rejected)?;
            return Ok(build_unchanged_result(id, current.as_ref()));
        }
        if !revision.status.is_applied() {
            let message = format!("proposal {} is already {}", revision.number, revision.status);
            return Err(ServiceError::invalid_arguments(message));
        }
        let current_text = current.as_ref().and_then(|current| current.text.as_ref());
        let result = if current_text == revision.before.as_ref() {
            build_unchanged_result(id, current.as_ref())
        } else if let Some(current) = current {
            let is_at_expected_version = match expected {
                Some(version) => current.item.version == version,
                None => current.text == revision.after,
            };
            if !is_at_expected_version {
                return Err(ServiceError::version_conflict(current));
            }
            self.apply_revision_text(RevisionAction::Revert, Some(&current), &revision, revision.before.as_deref())?
        } else {
            self.restore_then_revert(&revision)?
        };
        if revision.status == RevisionStatus::Unreviewed && self.author.assistant.is_none() {
            self.set_review_status(&revision, RevisionStatus::Reviewed)?;
        }
        Ok(result)
    }

    /// Reverts `revision` of a deleted item. The item is restored first, because only the trash has a skill's assets.
    fn restore_then_revert(&mut self, revision: &Revision) -> Result<WriteResult> {
        let restored = self.restore_item(&revision.id)?;
        let current = self.store.get_item(&revision.id)?;
        let reverted =
            self.apply_revision_text(RevisionAction::Revert, current.as_ref(), revision, revision.before.as_deref())?;
        Ok(WriteResult { revision: reverted.revision.or(restored.revision), ..reverted })
    }

    fn approve_revision(&mut self, id: &str, number: i64) -> Result<WriteResult> {
        self.require_user_author()?;
        let revision = self.require_revision(id, Some(number))?;
        let current = self.store.get_item(id)?;
        let current_text = current.as_ref().and_then(|current| current.text.as_deref());
        let (before, after) = (revision.before.as_deref(), revision.after.as_deref());
        match revision.status {
            RevisionStatus::Proposed if current_text == before || current_text == after => {
                let result = self.apply_revision_text(revision.action, current.as_ref(), &revision, after)?;
                self.set_review_status(&revision, RevisionStatus::Accepted)?;
                Ok(result)
            }
            RevisionStatus::Proposed => Err(match current {
                Some(current) => ServiceError::version_conflict(current),
                None => ServiceError::new(
                    ErrorCode::NotFound,
                    format!("cannot apply proposal {number}: `{id}` no longer exists"),
                ),
            }),
            RevisionStatus::Unreviewed => {
                self.set_review_status(&revision, RevisionStatus::Reviewed)?;
                Ok(build_unchanged_result(id, current.as_ref()))
            }
            _ => Err(ServiceError::invalid_arguments(format!("change {number} does not await review"))),
        }
    }

    fn require_user_author(&self) -> Result<()> {
        if self.author.assistant.is_some() {
            return Err(ServiceError::new(ErrorCode::PermissionDenied, "only a user can review a change"));
        }
        Ok(())
    }

    fn set_review_status(&mut self, revision: &Revision, status: RevisionStatus) -> Result<()> {
        self.require_user_author()?;
        self.store.set_revision_status(revision.number, status)
    }

    fn is_in_trash(&mut self, id: &str) -> Result<bool> {
        Ok(self.store.find_revision(id, None)?.is_some_and(|latest| latest.is_restorable()))
    }

    /// Returns revision `number` of the item `id`, or its latest applied revision. Fails with `NotFound`.
    fn require_revision(&mut self, id: &str, number: Option<i64>) -> Result<Revision> {
        if let Some(revision) = self.store.find_revision(id, number)? {
            return Ok(revision);
        }
        if let Some(number) = number {
            return Err(ServiceError::new(ErrorCode::NotFound, format!("`{id}` has no change {number}")));
        }
        if self.store.get_item(id)?.is_none() {
            return Err(ServiceError::item_not_found(id, self.store.find_closest_id(id)?.as_deref()));
        }
        Err(ServiceError::new(ErrorCode::NotFound, format!("`{id}` has no recorded change")))
    }

    /// Returns the item `id`. Fails if it does not exist, is external, or is not at the `expected` version.
    fn get_editable_item(&mut self, id: &str, expected: Option<ContentHash>) -> Result<StoredItem> {
        let Some(current) = self.store.get_item(id)? else {
            if self.is_in_trash(id)? {
                return Err(ServiceError::new(ErrorCode::NotFound, format!("`{id}` is deleted, and can be restored")));
            }
            return Err(ServiceError::item_not_found(id, self.store.find_closest_id(id)?.as_deref()));
        };
        if current.text.is_none() {
            let message = format!("`{id}` is not one of Pathrule's files; edit {}", current.item.file);
            return Err(ServiceError::invalid_arguments(message));
        }
        if expected.is_some_and(|expected| expected != current.item.version) {
            return Err(ServiceError::version_conflict(current));
        }
        Ok(current)
    }

    /// Sets the item's content to `text`, which is `revision.before` or `revision.after`. `None` deletes the item.
    ///
    /// `text` is not validated, because it was either validated or on disk when `revision` was recorded.
    fn apply_revision_text(
        &mut self,
        action: RevisionAction,
        current: Option<&StoredItem>,
        revision: &Revision,
        text: Option<&str>,
    ) -> Result<WriteResult> {
        if current.is_some_and(|current| current.item.kind != revision.kind) {
            return Err(ServiceError::invalid_arguments(format!("`{}` is no longer a {}", revision.id, revision.kind)));
        }
        let new = text.map(|text| StoredItem::from_text(revision.kind, &revision.id, "", text.into()));
        if current.is_none() && new.is_none() {
            return Ok(build_unchanged_result(&revision.id, None));
        }
        self.commit_change(action, current, new.as_ref(), None)
    }

    /// Commits the revision from `old` to `new`, at least one of which must be set. `layer` is set only for a new item.
    ///
    /// An assistant's change that weakens a rule is stored as a proposal, and fails with `NeedsReview`.
    fn commit_change(
        &mut self,
        action: RevisionAction,
        old: Option<&StoredItem>,
        new: Option<&StoredItem>,
        layer: Option<Layer>,
    ) -> Result<WriteResult> {
        let item = &new.or(old).expect("at least one of `old` and `new` is set").item;
        let before = old.and_then(|old| old.text.clone());
        let after = new.and_then(|new| new.text.clone());
        if before == after {
            return Ok(build_unchanged_result(&item.id, old));
        }
        if matches!(action, RevisionAction::Create | RevisionAction::Update)
            && old.is_none_or(|old| old.item.scope != item.scope || old.item.checks.is_empty())
            && let Some(root) = self.store.get_source_root(&item.id, layer)
            && let Some(diagnostic) = validate_glob_base(root, item, "")
        {
            return Err(ServiceError::invalid_arguments(format!("{}; {}", diagnostic.message, diagnostic.hint)));
        }
        let is_assistant = self.author.assistant.is_some();
        let weakening = match old {
            Some(old) if is_assistant => describe_weakening(&old.item, new.map(|new| &new.item)),
            _ => None,
        };
        let status = if weakening.is_some() {
            RevisionStatus::Proposed
        } else if is_assistant {
            RevisionStatus::Unreviewed
        } else {
            RevisionStatus::Reviewed
        };
        let revision = Revision {
            number: 0,
            at: get_unix_time_ms(),
            id: item.id.clone(),
            kind: item.kind,
            title: item.title.clone(),
            action,
            status,
            author: self.author.clone(),
            before,
            after,
        };
        let (number, file) = self.store.commit_revision(&revision, layer)?;
        if let Some(weakening) = weakening {
            let message = format!("this {weakening}, so it was not applied; it is stored as proposal {number}");
            return Err(ServiceError::new(ErrorCode::NeedsReview, message));
        }
        Ok(WriteResult {
            id: revision.id,
            file,
            version: new.map(|new| new.item.version),
            revision: Some(number),
            warning: new.and_then(|new| self.get_scope_warning(&new.item, layer)),
        })
    }

    /// Returns a warning if a glob repeats the item's path, and the resulting directory does not exist.
    ///
    /// This is not an error, because a directory such as `web/web` may be created later.
    fn get_scope_warning(&self, item: &Item, layer: Option<Layer>) -> Option<String> {
        let (path, glob) = item.scope.find_glob_with_path_prefix()?;
        if let Some(root) = self.store.get_source_root(&item.id, layer)
            && path.to_absolute_path(root).join(path.as_relative_str()).exists()
        {
            return None;
        }
        Some(format!(
            "globs are relative to the path, so `{glob}` looks for {path}{path}; take the path out of the glob"
        ))
    }
}

/// Builds the result of a change that left the text of the item `id` unmodified.
fn build_unchanged_result(id: &str, current: Option<&StoredItem>) -> WriteResult {
    WriteResult {
        id: id.into(),
        file: current.map(|current| current.item.file.clone()).unwrap_or_default(),
        version: current.map(|current| current.item.version),
        revision: None,
        warning: None,
    }
}
