//! Builds the item that a patch produces, and validates its content without accessing a store.

use pathrule_format::parse::ITEM_DISABLED_SUFFIX;
use pathrule_format::secrets;
use pathrule_policy::examples::find_example_failures;
use pathrule_shared::{Item, Kind, WorkspacePath};

use super::patch::apply_patch;
use crate::types::{Patch, Result, ServiceError, StoredItem};

const MAX_TITLE_CHARS: usize = 300;

/// Builds the item that `patch` creates, with an empty id. Fails with `InvalidArgs` if its content is invalid.
pub(crate) fn build_new_item(kind: Kind, patch: &Patch) -> Result<StoredItem> {
    let new = StoredItem::from_text(kind, "", "", apply_patch(kind, "", patch)?);
    validate_item(None, &new)?;
    Ok(new)
}

/// Builds the result of applying `patch` to `current`. Fails with `InvalidArgs` if `patch` adds invalid content.
pub fn build_edited_item(current: &StoredItem, patch: &Patch) -> Result<StoredItem> {
    let Item { kind, id, file, .. } = &current.item;
    let text = apply_patch(*kind, current.text.as_deref().unwrap_or_default(), patch)?;
    let new = StoredItem::from_text(*kind, id, file, text);
    validate_item(Some(current), &new)?;
    Ok(new)
}

/// Rejects a secret, a diagnostic, a failing example or an invalid title in `new`. One that `old` already has does not
/// block the edit, except that an edit of the checks or the scope must leave no failing example.
fn validate_item(old: Option<&StoredItem>, new: &StoredItem) -> Result<()> {
    let old_text = old.and_then(|old| old.text.as_deref()).unwrap_or_default();
    // Secrets are checked first, because the other error messages may quote the text.
    if let Some(secret_type) = secrets::find_added_secret(old_text, new.text.as_deref().unwrap_or_default()) {
        return Err(ServiceError::invalid_arguments(format!(
            "the text contains {secret_type}, and items get committed and shown to models; \
             say where the secret is stored instead"
        )));
    }
    let old_diagnostics = old.map_or(&[][..], |old| &old.diagnostics);
    for diagnostic in &new.diagnostics {
        if !old_diagnostics.iter().any(|existing| existing.message == diagnostic.message) {
            let message = diagnostic.message.trim_end_matches(ITEM_DISABLED_SUFFIX);
            return Err(ServiceError::invalid_arguments(format!("{message}; {}", diagnostic.hint)));
        }
    }
    if old.is_none_or(|old| old.item.checks != new.item.checks || old.item.scope != new.item.scope)
        && let Some(failure) = find_example_failures(&new.item).first()
    {
        let diagnostic = &failure.diagnostic;
        return Err(ServiceError::invalid_arguments(format!("{}; {}", diagnostic.message, diagnostic.hint)));
    }
    if old.is_none_or(|old| old.item.title != new.item.title) {
        validate_title(&new.item.title)?;
    }
    Ok(())
}

fn validate_title(title: &str) -> Result<()> {
    if title.chars().count() > MAX_TITLE_CHARS {
        return Err(ServiceError::invalid_arguments(format!(
            "the title is past the limit of {MAX_TITLE_CHARS} characters"
        )));
    }
    let first_word = title.split(' ').next().unwrap_or_default();
    if first_word.contains("..") && WorkspacePath::parse_path(first_word).is_err() {
        return Err(ServiceError::invalid_arguments(format!(
            "the title `{title}` reads as a path that leaves the workspace; start it with a word"
        )));
    }
    Ok(())
}
