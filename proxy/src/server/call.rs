//! The context of one tool call, the resolution of its path arguments, and the encoding of its result.

use std::path::PathBuf;
use std::sync::Arc;

use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{Author, ErrorCode, Result, ServiceError};
use pathrule_shared::WorkspacePath;
use pathrule_workspace::discovery;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use super::args::ToolArguments;

const MAX_PATH_BYTES: usize = 1024;
/// Error messages are truncated to this length, because they may quote an argument of any size.
const MAX_ERROR_MESSAGE_BYTES: usize = 2000;
/// The top-level file system directories that commonly contain checkouts.
const CHECKOUT_PARENT_DIRECTORIES: &[&str] = &["home", "Users", "root", "workspace", "workspaces", "tmp", "mnt"];

/// The workspace that a tool call operates on.
pub struct ToolWorkspace {
    /// The service that reads and writes the workspace's items.
    pub service: Arc<dyn WorkspaceService>,
    /// The name that `ping` and `get_context` report.
    pub name: String,
    /// The root directory. `None` if the files are not on this machine.
    pub root: Option<PathBuf>,
    /// The node that a tool uses if the call has no path. `goto` changes it.
    pub default_node: WorkspacePath,
}

/// The arguments and context of one tool call.
pub struct McpToolCall {
    /// The arguments from the client.
    pub args: ToolArguments,
    /// The author that is recorded for writes.
    pub author: Author,
    /// The workspace, or the error from looking for it. Only `ping` works without a workspace.
    pub workspace: Result<ToolWorkspace>,
    /// The directory at which workspace discovery started. `None` on the team server.
    pub cwd: Option<PathBuf>,
}

impl McpToolCall {
    /// Returns the workspace, or the error from looking for it.
    pub fn get_workspace(&self) -> Result<&ToolWorkspace> {
        self.workspace.as_ref().map_err(ServiceError::clone)
    }

    /// Returns the service of the workspace, or the error from looking for the workspace.
    pub fn get_service(&self) -> Result<&dyn WorkspaceService> {
        Ok(&*self.get_workspace()?.service)
    }

    /// Resolves the argument `name` with [`Self::resolve_path`]. Returns `None` if it is omitted.
    pub fn get_path_argument(&self, name: &str) -> Result<Option<WorkspacePath>> {
        self.args.get_string(name)?.map(|input| self.resolve_path(input)).transpose()
    }

    /// Resolves the argument `name`, or returns the workspace's default node if it is omitted.
    pub fn get_path_or_default(&self, name: &str) -> Result<WorkspacePath> {
        match self.get_path_argument(name)? {
            Some(path) => Ok(path),
            None => Ok(self.get_workspace()?.default_node.clone()),
        }
    }

    /// Resolves `input`, which is relative to the workspace root or an absolute path inside it. Fails if `input`
    /// exceeds 1,024 bytes, contains a control character, or is outside the workspace.
    pub fn resolve_path(&self, input: &str) -> Result<WorkspacePath> {
        if input.len() > MAX_PATH_BYTES {
            return Err(ServiceError::invalid_arguments(format!("a path is limited to {MAX_PATH_BYTES} bytes")));
        }
        if input.trim().contains(char::is_control) {
            return Err(ServiceError::invalid_arguments(
                "a path cannot contain a line ending or another control character",
            ));
        }
        let Some(root) = &self.get_workspace()?.root else { return self.resolve_path_without_checkout(input) };
        // In a workspace at /app, `/app` means its subdirectory `app` if that exists.
        if input.starts_with('/')
            && let Ok(path) = WorkspacePath::parse_path(input)
            && self.exists_on_disk(&path)
        {
            return Ok(path);
        }
        Ok(discovery::resolve_input_path(root, root, input)?)
    }

    /// Resolves `input` on the team server. The location of the caller's checkout is unknown there, so an `input` that
    /// looks like an absolute file system path is rejected.
    fn resolve_path_without_checkout(&self, input: &str) -> Result<WorkspacePath> {
        let path = WorkspacePath::parse_path(input)?;
        if !input.trim_start().starts_with('/') || path.get_depth() < 2 {
            return Ok(path);
        }
        let Some(snapshot) = self.get_service()?.get_remote_snapshot() else { return Ok(path) };
        let is_node = |name: &str| {
            WorkspacePath::parse_path(name)
                .is_ok_and(|top_level_path| snapshot.iter_subtree_entries(&top_level_path).next().is_some())
        };
        let components: Vec<&str> = path.iter_components().collect();
        let suggestion = match components.iter().copied().position(is_node) {
            Some(0) => return Ok(path.clone()),
            Some(node_index) => format!(", such as `{}`", components[node_index..].join("/")),
            None if components.len() > 2 && CHECKOUT_PARENT_DIRECTORIES.contains(&components[0]) => String::new(),
            None => return Ok(path.clone()),
        };
        Err(ServiceError::invalid_arguments(format!(
            "`{path}` looks like a path on your disk; give it from the repository's root{suggestion}. \
             If it is from there already, leave out the first slash"
        )))
    }

    /// Returns whether the workspace has a local checkout that contains `path`.
    pub(super) fn exists_on_disk(&self, path: &WorkspacePath) -> bool {
        let root = self.workspace.as_ref().ok().and_then(|workspace| workspace.root.as_ref());
        root.is_some_and(|root| path.to_absolute_path(root).exists())
    }
}

/// Encodes `result` as one text block of compact JSON. `structuredContent` is omitted, because some clients drop the
/// text when it is present.
pub fn build_tool_result(result: Result<Value>) -> CallToolResult {
    let to_content =
        |json: Value| vec![ContentBlock::text(serde_json::to_string(&json).expect("a `Value` always serializes"))];
    match result {
        Ok(members) => CallToolResult::success(to_content(merge_non_null_members(json!({ "ok": true }), members))),
        Err(error) => {
            let full_cause = error.to_string();
            let cause = &full_cause[..full_cause.floor_char_boundary(MAX_ERROR_MESSAGE_BYTES)];
            let message = [cause, get_error_hint(error.code)].concat();
            let version = error.current.map(|current| current.item.version);
            let details = json!({ "current_version_id": version, "existing_id": error.existing_id });
            let error = merge_non_null_members(json!({ "code": error.code, "message": message }), details);
            CallToolResult::error(to_content(json!({ "ok": false, "error": error })))
        }
    }
}

fn get_error_hint(code: ErrorCode) -> &'static str {
    match code {
        ErrorCode::Conflict => ". Read it again, and redo your change on the new text.",
        ErrorCode::Duplicate => ". Update that one instead, or choose another title.",
        ErrorCode::NeedsReview => ". Tell the user to run `pathrule review`. Do not make the change another way.",
        ErrorCode::Offline => ". Tell the user, and try again later.",
        ErrorCode::PermissionDenied | ErrorCode::Failed => ". Tell the user.",
        ErrorCode::NotFound | ErrorCode::InvalidArgs => "",
    }
}

/// Returns `object` extended with the non-null members of `additional`.
pub(super) fn merge_non_null_members(mut object: Value, additional: Value) -> Value {
    if let (Some(members), Value::Object(additional)) = (object.as_object_mut(), additional) {
        members.extend(additional.into_iter().filter(|(_, value)| !value.is_null()));
    }
    object
}
