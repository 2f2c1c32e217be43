//! The handlers of the tools that do not modify the workspace.

use pathrule_engine::query::{
    ItemPreview, ItemSummary, ListAtPathQuery, LocateNodeQuery, SearchItemsQuery, ToolContextQuery, TreeQuery,
};
use pathrule_format::front_matter::{FrontMatterDocument, normalize_key};
use pathrule_format::rule_keys::RULE_KEYS;
use pathrule_service::types::{ErrorCode, Result, ServiceError, StoredItem};
use pathrule_service::write::convert_rule_values;
use pathrule_shared::event::Client;
use pathrule_shared::{Item, Kind, WorkspacePath};
use serde_json::{Map, Value, json};

use super::call::{McpToolCall, merge_non_null_members};

const MAX_PAGE_SIZE: usize = 500;

/// The page of a list that a call requests. A cursor is the offset of the page's first entry.
struct PageRequest {
    offset: usize,
    limit: usize,
}

impl PageRequest {
    fn from_call(call: &McpToolCall, default_limit: usize) -> Result<Self> {
        let offset = call
            .args
            .get_integer("cursor")
            .map_err(|_| ServiceError::invalid_arguments("`cursor` must be a `next_cursor` that you were given"))?;
        let limit =
            call.args.get_integer("limit")?.filter(|&limit| limit > 0).unwrap_or(default_limit).min(MAX_PAGE_SIZE);
        Ok(Self { offset: offset.unwrap_or(0), limit })
    }

    /// Truncates `entries`, which start at `offset`, to `limit`. Returns the next cursor if any entry was removed.
    fn truncate_entries<T>(&self, entries: &mut Vec<T>) -> Option<String> {
        let next_cursor = (entries.len() > self.limit).then(|| (self.offset + self.limit).to_string());
        entries.truncate(self.limit);
        next_cursor
    }

    fn to_list_query(&self, node: &WorkspacePath) -> ListAtPathQuery {
        ListAtPathQuery { node: node.clone(), offset: self.offset, limit: self.limit + 1, ..ListAtPathQuery::default() }
    }
}

/// Serializes `list`, or returns null if it is empty, so that the member is omitted.
fn to_json_or_null<T: serde::Serialize>(list: &[T]) -> Value {
    if list.is_empty() { Value::Null } else { json!(list) }
}

/// Builds an object from the non-null `members`. Unlike `json!`, it neither clones them nor allocates for the others.
fn build_non_null_object<const N: usize>(members: [(&str, Value); N]) -> Value {
    let mut object = Map::with_capacity(members.iter().filter(|(_, value)| !value.is_null()).count());
    object.extend(members.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)));
    Value::Object(object)
}

fn item_to_json(item: &Item) -> Value {
    let scope = &item.scope;
    let is_rule = item.kind == Kind::Rule;
    let mut object = build_non_null_object([
        ("id", json!(item.id)),
        ("title", json!(item.title)),
        ("content", json!(item.body)),
        ("node_path", json!(scope.get_node_path())),
        ("version_id", json!(item.version)),
        ("node_paths", json!((scope.paths.len() > 1).then_some(&scope.paths))),
        ("globs", to_json_or_null(&scope.globs)),
        ("description", json!(item.description)),
        ("sources", to_json_or_null(&item.sources)),
        ("priority", json!(is_rule.then_some(item.priority))),
        ("enforcement", json!(is_rule.then_some(item.enforcement))),
    ]);
    for key in RULE_KEYS {
        let value = convert_rule_values(key, &key.list_values(&item.checks));
        if !value.is_null() {
            object[key.name] = value;
        }
    }
    object
}

/// Handles `get_context`: returns the items for `node_path` and `user_intent`.
pub fn get_context(call: &mut McpToolCall) -> Result<Value> {
    build_context_result(call, &call.get_path_or_default("node_path")?)
}

fn build_context_result(call: &McpToolCall, path: &WorkspacePath) -> Result<Value> {
    let intent = call.args.get_string("user_intent")?.map(Into::into);
    let working_directory = match (&call.get_workspace()?.root, &call.cwd) {
        (Some(root), Some(cwd)) => WorkspacePath::from_absolute_path(root, cwd),
        _ => None,
    };
    let client = match &call.author.assistant {
        Some(client_name) if working_directory.is_some() => detect_hook_client(client_name),
        _ => None,
    };
    let context = call.get_service()?.execute_query(ToolContextQuery {
        path: path.clone(),
        intent,
        client,
        working_directory: working_directory.unwrap_or_default(),
    })?;
    let iter_items = |kind| context.items.iter().filter(move |item| item.kind == kind);
    let skill_to_json = |item: &Item| {
        build_non_null_object([
            ("id", json!(item.id)),
            ("title", json!(item.title)),
            ("description", json!(item.description)),
        ])
    };
    let summary_to_json = |item: ItemSummary| {
        build_non_null_object([
            ("tool", ["pathrule_read_", item.kind.as_str()].concat().into()),
            ("id", item.id.into()),
            ("title", item.title.into()),
            ("globs", to_json_or_null(&item.globs)),
        ])
    };
    let workspace = build_non_null_object([
        ("name", json!(call.get_workspace()?.name)),
        ("items", context.item_count.into()),
        ("items_by_folder", Value::from_iter(context.top_directories)),
    ]);
    Ok(build_non_null_object([
        ("workspace", workspace),
        ("node_path", json!(path)),
        ("rules", iter_items(Kind::Rule).map(item_to_json).collect()),
        ("memories", iter_items(Kind::Memory).map(item_to_json).collect()),
        ("skills", iter_items(Kind::Skill).map(skill_to_json).collect()),
        ("stale", json!((!context.warnings.is_empty()).then_some(&context.warnings))),
        ("read_next", context.listed_items.into_iter().map(summary_to_json).collect()),
        ("not_listed", json!((context.unlisted_count > 0).then_some(context.unlisted_count))),
    ]))
}

/// Maps an MCP client `name`, such as `codex-mcp-client`, to its hook client. Claude Desktop maps to `None`, because it
/// loads no rule files.
fn detect_hook_client(name: &str) -> Option<Client> {
    let matches_name =
        |client: &Client| name.contains(if *client == Client::Claude { "claude-code" } else { client.as_str() });
    Client::ALL.iter().copied().find(matches_name)
}

/// Handles `read_memory`, `read_rule` and `read_skill`. Ids are unique across kinds, so `kind` only selects the name of
/// the id argument.
pub fn read_item(call: &mut McpToolCall, kind: Kind) -> Result<Value> {
    let StoredItem { item, text, diagnostics } = call.get_service()?.read_item(get_item_id(call, kind)?)?;
    let diagnostics: Vec<_> = diagnostics.iter().map(ToString::to_string).collect();
    let extra_members = json!({ "kind": item.kind, "file": item.file, "problems": to_json_or_null(&diagnostics) });
    let mut result = merge_non_null_members(item_to_json(&item), extra_members);
    let mut reserved_keys = Vec::from(["ok", "error", "name", "path"].map(String::from));
    if let Some(members) = result.as_object() {
        reserved_keys.extend(members.keys().map(|key| normalize_key(key)));
    }
    for field in FrontMatterDocument::from_text(text.as_deref().unwrap_or_default()).fields {
        if !reserved_keys.contains(&field.normalized_key)
            && let Ok(values) = field.parse_list()
        {
            result[field.raw_key] = if let [value] = &values[..] { json!(value) } else { json!(values) };
        }
    }
    Ok(result)
}

/// Returns the required argument `memory_id`, `rule_id` or `skill_id`, according to `kind`.
pub(super) fn get_item_id(call: &McpToolCall, kind: Kind) -> Result<&str> {
    Ok(call.args.require_string(&format!("{kind}_id"))?.trim())
}

/// Fails with `NotFound` unless `node` exists. A path on disk is a node even if it has no items.
fn require_node(call: &McpToolCall, node: &WorkspacePath, has_items: bool) -> Result<()> {
    if has_items || node.is_root() || call.exists_on_disk(node) {
        return Ok(());
    }
    match call.get_service()?.execute_query(LocateNodeQuery { target: node.to_string() })?.first() {
        Some(path) if path == node => Ok(()),
        closest_match => Err(build_unknown_node_error(node.as_str(), closest_match)),
    }
}

fn build_unknown_node_error(input: &str, closest_match: Option<&WorkspacePath>) -> ServiceError {
    let hint = closest_match
        .map_or("pathrule_get_tree lists them".into(), |closest_match| format!("did you mean {closest_match}?"));
    ServiceError::new(ErrorCode::NotFound, format!("there is no node `{input}`; {hint}"))
}

/// Handles `get_tree`: returns a page of the nodes at and under `root_path`.
pub fn get_tree(call: &mut McpToolCall) -> Result<Value> {
    let (root, page) = (call.get_path_argument("root_path")?.unwrap_or_default(), PageRequest::from_call(call, 100)?);
    let tree =
        call.get_service()?.execute_query(TreeQuery { root: root.clone(), depth: call.args.get_integer("depth")? })?;
    require_node(call, &root, !tree.is_empty())?;
    let mut nodes: Vec<_> = tree.iter().skip(page.offset).collect();
    let next_cursor = page.truncate_entries(&mut nodes);
    Ok(json!({ "nodes": nodes, "next_cursor": next_cursor }))
}

/// Handles `get_node`: returns a page of the children and items of `node_id`.
pub fn get_node(call: &mut McpToolCall) -> Result<Value> {
    let (node, page) = (call.resolve_path(call.args.require_string("node_id")?)?, PageRequest::from_call(call, 100)?);
    let tree = call.get_service()?.execute_query(TreeQuery { root: node.clone(), depth: Some(1) })?;
    require_node(call, &node, !tree.is_empty())?;
    let mut children: Vec<_> = tree.iter().skip(1 + page.offset).collect();
    let mut items = call.get_service()?.execute_query(page.to_list_query(&node))?;
    let next_cursor = page.truncate_entries(&mut children).or(page.truncate_entries(&mut items));
    let list_items = |kind| {
        let items = items.iter().map(|preview| &preview.item).filter(|item| item.kind == kind);
        Value::from_iter(items.map(|item| json!({ "id": item.id, "title": item.title })))
    };
    Ok(json!({
        "node_id": node,
        "children": children,
        "memories": list_items(Kind::Memory),
        "rules": list_items(Kind::Rule),
        "skills": list_items(Kind::Skill),
        "next_cursor": next_cursor,
    }))
}

fn previews_to_json(previews: &[ItemPreview]) -> Value {
    let mut list = Vec::with_capacity(previews.len());
    for ItemPreview { item, preview } in previews {
        list.push(
            json!({ "id": item.id, "kind": item.kind, "title": item.title, "path": item.path, "preview": preview }),
        );
    }
    list.into()
}

/// Handles `list_memories`: returns a page of the memories at and under `node_id`.
pub fn list_memories(call: &mut McpToolCall) -> Result<Value> {
    let (node, page) = (call.get_path_or_default("node_id")?, PageRequest::from_call(call, 50)?);
    let mut matches = call.get_service()?.execute_query(ListAtPathQuery {
        include_descendants: true,
        kind: Some(Kind::Memory),
        ..page.to_list_query(&node)
    })?;
    require_node(call, &node, !matches.is_empty())?;
    let next_cursor = page.truncate_entries(&mut matches);
    Ok(json!({ "node_id": node, "memories": previews_to_json(&matches), "next_cursor": next_cursor }))
}

/// Handles `search`: returns a page of the items that match `query`, best first.
pub fn search_items(call: &mut McpToolCall) -> Result<Value> {
    let page = PageRequest::from_call(call, 10)?;
    let mut matches = call.get_service()?.execute_query(SearchItemsQuery {
        search_text: call.args.require_string("query")?.into(),
        kind: call.args.get_enum("kind")?,
        path: call.get_path_argument("node_path")?.unwrap_or_default(),
        limit: page.offset + page.limit + 1,
    })?;
    matches.drain(..page.offset.min(matches.len()));
    let next_cursor = page.truncate_entries(&mut matches);
    Ok(json!({ "matches": previews_to_json(&matches), "next_cursor": next_cursor }))
}

/// Handles `goto`: makes the best match for `target` the default node, and returns its context.
pub fn set_default_node(call: &mut McpToolCall) -> Result<Value> {
    let target = call.args.require_string("target")?;
    let path = call.resolve_path(target)?;
    let matches = if call.exists_on_disk(&path) {
        vec![path]
    } else {
        call.get_service()?.execute_query(LocateNodeQuery { target: target.into() })?
    };
    let (node, other_matches) = matches.split_first().ok_or_else(|| build_unknown_node_error(target, None))?;
    let context = build_context_result(call, node)?;
    if let Ok(workspace) = &mut call.workspace {
        workspace.default_node = node.clone();
    }
    Ok(merge_non_null_members(
        context,
        json!({ "other_matches": to_json_or_null(&other_matches[..other_matches.len().min(10)]) }),
    ))
}

/// Handles `ping`: reports the version, and the workspace or the reason that there is none.
pub fn handle_ping(call: &mut McpToolCall) -> Result<Value> {
    let workspace = call.workspace.as_ref();
    let workspace_label = workspace.ok().map(|workspace| match &workspace.root {
        Some(root) => root.to_string_lossy(),
        None => workspace.name.as_str().into(),
    });
    Ok(json!({
        "pong": true,
        "echo": call.args.get_value("message"),
        "cwd": call.cwd.as_ref().map(|cwd| cwd.to_string_lossy()),
        "version": env!("CARGO_PKG_VERSION"),
        "workspace": workspace_label,
        "problem": workspace.err().map(ToString::to_string),
    }))
}
