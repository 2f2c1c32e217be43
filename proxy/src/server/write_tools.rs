//! The handlers of the tools that write. Each converts its arguments to a request for the `WorkspaceService`.

use pathrule_engine::query::Verification;
use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{
    Activity, ActivityKind, BodyEdit, Change, Patch, Result, RevisionFilter, RevisionView, ServiceError, StoredItem,
    WriteResult,
};
use pathrule_service::{verify, write};
use pathrule_shared::item::{ContentHash, Enforcement, Priority};
use pathrule_shared::layer::Layer;
use pathrule_shared::{Item, Kind, word_enum};
use pathrule_workspace::discovery;
use serde_json::{Value, json};

use super::call::McpToolCall;
use super::read_tools::get_item_id;
use super::rule_arguments::parse_rule_arguments;

const MAX_ACTIVITY_BYTES: usize = 64 << 10;

word_enum! {
    /// The `scope_type` argument of `write_rule`.
    ScopeType { Directory = "folder", FileType = "file_type", Project = "project" }
}

/// The allowed values of `scope_type`.
pub const SCOPE_TYPES: &[&str] = ScopeType::WORDS;

/// Converts the arguments of `call` to the front-matter and body edits for an item of `kind`.
fn build_patch(call: &McpToolCall, kind: Kind) -> Result<Patch> {
    let args = &call.args;
    let mut patch = Patch::default();
    let mut set_key = |key: &str, value: Option<Value>| patch.keys.extend(value.map(|value| (key.into(), value)));
    set_key("title", args.get_string("title")?.or(args.get_string("name")?).map(Into::into));
    set_key("description", args.get_string("description")?.map(Into::into));
    if let Some(path) = call.get_path_argument("move_to_path")?.or(call.get_path_argument("node_path")?) {
        set_key("path", Some(json!([path])));
    }
    // A single string may be a comma-separated list, which the item parser splits.
    set_key(
        "globs",
        args.get_string_list("globs")?.map(|globs| if let [glob] = &globs[..] { json!(glob) } else { json!(globs) }),
    );
    if let Some(entries) = args.get_string_list("sources")? {
        // Without a checkout, an entry cannot be checked against the disk, so the entries of an array are not split.
        let is_verbatim_list =
            call.get_workspace()?.root.is_none() && args.get_value("sources").is_some_and(Value::is_array);
        let is_single_path =
            |entry: &str| is_verbatim_list || call.resolve_path(entry).is_ok_and(|path| call.exists_on_disk(&path));
        let sources = entries.iter().flat_map(|entry| discovery::split_path_list(entry, is_single_path(entry)));
        let paths = sources.filter(|source| !source.is_empty()).map(|source| call.resolve_path(source));
        set_key("sources", Some(json!(paths.collect::<Result<Vec<_>>>()?)));
    }
    if kind == Kind::Rule {
        set_key("priority", args.get_enum::<Priority>("priority")?.map(|value| json!(value)));
        set_key("enforcement", args.get_enum::<Enforcement>("enforcement")?.map(|value| json!(value)));
        for (key, value) in parse_rule_arguments(args)? {
            set_key(key, Some(value));
        }
        match args.get_enum("scope_type")? {
            Some(ScopeType::Project) => set_key("path", Some("/".into())),
            Some(ScopeType::FileType) if args.get_string_list("globs")?.unwrap_or_default().is_empty() => {
                return Err(ServiceError::invalid_arguments("a `file_type` rule needs `globs`, such as [\"*.ts\"]"));
            }
            _ => {}
        }
    }
    patch.body = match (args.get_string("content")?, args.get_object("content_edit")?) {
        (Some(_), Some(_)) => {
            return Err(ServiceError::invalid_arguments("give `content` or `content_edit`, not both"));
        }
        (Some(text), None) => Some(BodyEdit::Replace { text: text.into() }),
        (None, Some(edit)) => {
            let edit = serde_json::from_value(edit.0.into());
            Some(edit.map_err(|error| ServiceError::invalid_arguments(format!("`content_edit`: {error}")))?)
        }
        (None, None) => None,
    };
    Ok(patch)
}

/// Returns the `expected_version_id` argument. A malformed value becomes the default hash, so it causes a version
/// conflict.
fn get_expected_version(call: &McpToolCall) -> Result<Option<ContentHash>> {
    Ok(call.args.get_string("expected_version_id")?.map(|version| version.trim().parse().unwrap_or_default()))
}

fn write_result_to_json(result: WriteResult) -> Value {
    json!({ "id": result.id, "version_id": result.version, "file": result.file, "warning": result.warning })
}

/// Handles `write_memory`, `write_rule` and `write_skill`.
pub fn create_item(call: &mut McpToolCall, kind: Kind) -> Result<Value> {
    let patch = build_patch(call, kind)?;
    call.args.require_string("node_path")?;
    if !patch.keys.contains_key("title") {
        call.args.require_string(if kind == Kind::Memory { "title" } else { "name" })?;
    }
    call.args.require_string("content")?;
    let (layer, allow_duplicate) = (call.args.get_enum("layer")?, call.args.get_boolean("allow_duplicate")?);
    let change = Change::Create {
        kind,
        layer: layer.unwrap_or_default(),
        name: None,
        patch,
        allow_duplicate: allow_duplicate.unwrap_or_default(),
    };
    call.get_service()?.apply_change(change, &call.author).map(write_result_to_json)
}

/// Fails unless `actual_kind` is `expected_kind`, so that a client's permission for one tool does not extend to items
/// of another kind. The error suggests the tool for `verb` and `actual_kind`.
fn require_kind(id: &str, actual_kind: Kind, expected_kind: Kind, verb: &str) -> Result<()> {
    if actual_kind == expected_kind {
        return Ok(());
    }
    Err(ServiceError::invalid_arguments(format!("`{id}` is a {actual_kind}; use pathrule_{verb}_{actual_kind}")))
}

/// Returns the item `id` as it was before its deletion, if it is in the trash.
fn find_trashed_item(service: &dyn WorkspaceService, id: &str) -> Result<Option<StoredItem>> {
    let filter = RevisionFilter { view: RevisionView::Trash, id: Some(id.into()), ..RevisionFilter::default() };
    Ok(service
        .list_revisions(&filter)?
        .pop()
        .and_then(|revision| Some(StoredItem::from_text(revision.kind, id, "", revision.before?))))
}

/// Removes the arguments that only echo `item`, because a client may send a whole read result back. An unchanged
/// `node_path` is then not a move, and an unchanged `title` does not override a new `name`.
fn remove_unchanged_arguments(call: &mut McpToolCall, item: &Item) -> Result<()> {
    if call.get_path_argument("node_path")?.as_ref() == Some(item.scope.get_node_path()) {
        call.args.0.remove("node_path");
    }
    if call.args.get_string("name")?.is_some() && call.args.get_string("title")? == Some(item.title.as_str()) {
        call.args.0.remove("title");
    }
    Ok(())
}

/// Handles `update_memory`, `update_rule` and `update_skill`: edits, moves or restores an item.
pub fn update_item(call: &mut McpToolCall, kind: Kind) -> Result<Value> {
    if let Some(fields) = call.args.get_object("patch")? {
        call.args.0.extend(fields.0.into_iter().filter(|(_, value)| !value.is_null()));
    }
    let (service, id) = (call.get_workspace()?.service.clone(), get_item_id(call, kind)?.to_owned());
    let should_restore = call.args.get_boolean("restore")? == Some(true);
    let current = if should_restore { find_trashed_item(&*service, &id)? } else { Some(service.read_item(&id)?) };
    let restore_item = |call: &McpToolCall| service.apply_change(Change::Restore { id: id.clone() }, &call.author);
    // The item is not in the trash. The service's error says why.
    let Some(current) = current else { return restore_item(call).map(write_result_to_json) };
    require_kind(&id, current.item.kind, kind, "update")?;
    if let Some(layer) = call.args.get_enum::<Layer>("layer")?.filter(|layer| !layer.contains_item(&current.item)) {
        return Err(ServiceError::invalid_arguments(format!(
            "`{id}` is not on the {layer} layer, and an update cannot move it there; write a new {kind} on that layer"
        )));
    }
    remove_unchanged_arguments(call, &current.item)?;
    let (patch, expected_version) = (build_patch(call, kind)?, get_expected_version(call)?);
    if expected_version.is_none() && matches!(patch.body, Some(BodyEdit::Replace { .. })) {
        return Err(ServiceError::invalid_arguments(
            "`content` needs `expected_version_id`: read the item first, or use `content_edit`",
        ));
    }
    let has_edits = !patch.keys.is_empty() || patch.body.is_some();
    if should_restore {
        // Validate the edit before restoring, so that a rejected edit leaves the item in the trash.
        if expected_version.is_some_and(|expected_version| expected_version != current.item.version) {
            return Err(ServiceError::version_conflict(current));
        }
        write::build_edited_item(&current, &patch)?;
        let restored = restore_item(call)?;
        if !has_edits {
            return Ok(write_result_to_json(restored));
        }
    } else if !has_edits {
        return Err(ServiceError::invalid_arguments(
            "nothing to change: give new fields, `content_edit`, `move_to_path` or `restore`",
        ));
    }
    let write_result =
        service.apply_change(Change::Update { id: id.clone(), expected: expected_version, patch }, &call.author);
    match write_result {
        Ok(write_result) => Ok(write_result_to_json(write_result)),
        Err(error) if should_restore => {
            Err(ServiceError { message: format!("`{id}` is restored, but not edited: {}", error.message), ..error })
        }
        Err(error) => Err(error),
    }
}

/// Handles `delete_memory`, `delete_rule` and `delete_skill`.
pub fn delete_item(call: &mut McpToolCall, kind: Kind) -> Result<Value> {
    let (service, id) = (call.get_service()?, get_item_id(call, kind)?);
    require_kind(id, service.read_item(id)?.item.kind, kind, "delete")?;
    let change = Change::Delete { id: id.into(), expected: get_expected_version(call)? };
    let write_result = service.apply_change(change, &call.author)?;
    Ok(json!({ "id": write_result.id, "deleted": true }))
}

/// Handles `verify`: returns an item with excerpts of its sources, or renews its baseline if `confirm` is true.
pub fn verify_item(call: &mut McpToolCall) -> Result<Value> {
    let verification = verify::verify_item(call.get_service()?, call.args.require_string("id")?.trim())?;
    if call.args.get_boolean("confirm")? == Some(true) {
        let write_result =
            call.get_service()?.apply_change(verify::build_confirmation(&verification)?, &call.author)?;
        return Ok(json!({ "id": write_result.id, "version_id": write_result.version, "stale": false }));
    }
    let Verification { item, stale_reasons, excerpts, .. } = verification;
    Ok(json!({
        "id": item.id,
        "kind": item.kind,
        "title": item.title,
        "content": item.body,
        "version_id": item.version,
        "stale": !stale_reasons.is_empty(),
        "doubts": Value::from_iter(stale_reasons.iter().map(ToString::to_string)),
        "excerpts": excerpts,
    }))
}

/// Handles `log_activity`. Paths that cannot be resolved are returned in `skipped_files`.
pub fn log_activity(call: &mut McpToolCall) -> Result<Value> {
    let args = &call.args;
    if serde_json::to_string(&args.0)?.len() > MAX_ACTIVITY_BYTES {
        return Err(ServiceError::invalid_arguments(
            "an entry is limited to 64 KiB; summarize, and name directories instead of files",
        ));
    }
    let (summary, path) = (args.require_string("task_summary")?.trim(), call.get_path_or_default("node_path")?);
    let mut activity = Activity::new(ActivityKind::Work, call.author.clone(), path, summary.into());
    let files_touched = args.get_object("files_touched")?.unwrap_or_default();
    let by_area = files_touched.get_object("by_area")?.unwrap_or_default();
    let mut skipped_files = Vec::new();
    for area in by_area.0.keys() {
        for file in by_area.get_string_list(area)?.unwrap_or_default() {
            match call.resolve_path(&file) {
                Ok(path) => activity.files.push(path),
                Err(_) => skipped_files.push(file),
            }
        }
    }
    for key in ["domain", "action", "scope", "subjects"] {
        if let Some(value) = args.get_value(key) {
            activity.details.insert(key.into(), value.clone());
        }
    }
    activity.reject_secrets()?;
    let activity_id = call.get_service()?.log_activity(&activity)?;
    Ok(json!({ "id": activity_id.to_string(), "skipped_files": (!skipped_files.is_empty()).then_some(skipped_files) }))
}
