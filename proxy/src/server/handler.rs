//! The MCP handler for one local client: finds the workspace of each call, and runs the tool.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pathrule_service::api::WorkspaceService;
use pathrule_service::types::{Author, ErrorCode, Result, ServiceError};
use pathrule_shared::{WorkspacePath, files, word_enum};
use pathrule_workspace::discovery;
use reqwest::Url;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ListToolsResult, PaginatedRequestParams,
    ProtocolVersion, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::{Mutex, watch};

use super::args::ToolArguments;
use super::call::{McpToolCall, ToolWorkspace, build_tool_result};
use super::catalog::TOOLS;
use super::protocol::{build_invalid_request_error, build_server_info, build_unknown_tool_error};
use super::tool::{CatalogKind, ToolAccess, ToolDefinition};

/// A client that declares the roots capability may still never respond to `roots/list`.
const LIST_ROOTS_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_CLIENT_NAME_CHARS: usize = 60;
const MAX_SUGGESTED_WORKSPACES: usize = 10;

word_enum! {
    /// When `tools/list` includes the tools that write items.
    #[derive(Default)]
    ToolListingMode {
        /// From the start.
        #[default]
        All = "all",
        /// Only after the client has called `enable_writes`.
        Lazy = "lazy",
    }
}

const ENABLE_WRITES: ToolDefinition = ToolDefinition {
    name: "enable_writes",
    access: ToolAccess::Read,
    description: "Adds the tools that write, update and delete memories, rules and skills.",
    params: &[],
    handler: |_| Ok(json!({ "enabled": true })),
};

/// Returns the service of the workspace with the given root directory.
pub type ServiceFactory = Arc<dyn Fn(&Path) -> Arc<dyn WorkspaceService> + Send + Sync>;

/// Serves the workspaces on this machine to one client.
pub struct LocalMcpHandler {
    service_factory: ServiceFactory,
    working_directory: PathBuf,
    listing_mode: ToolListingMode,
    are_write_tools_listed: watch::Sender<bool>,
    /// Locked for the duration of a request, so that pipelined requests take effect in order.
    state: Mutex<HandlerState>,
}

#[derive(Default)]
struct HandlerState {
    /// The client's root directories. `None` until they have been requested.
    roots: Option<Vec<PathBuf>>,
    /// The node that `goto` selected, by workspace root.
    default_nodes: HashMap<PathBuf, WorkspacePath>,
}

impl LocalMcpHandler {
    /// Creates a handler. `working_directory` applies to calls with no `cwd` argument and no client root in a
    /// workspace.
    pub fn new(service_factory: ServiceFactory, working_directory: PathBuf, listing_mode: ToolListingMode) -> Self {
        let are_write_tools_listed = watch::Sender::new(listing_mode == ToolListingMode::All);
        Self { service_factory, working_directory, listing_mode, are_write_tools_listed, state: Mutex::default() }
    }

    fn iter_tools(&self) -> impl Iterator<Item = &'static ToolDefinition> {
        TOOLS.iter().chain((self.listing_mode == ToolListingMode::Lazy).then_some(&ENABLE_WRITES))
    }

    /// Returns the directory of a call: its `cwd` argument, else the first client root in a workspace, else the working
    /// directory of this process.
    async fn resolve_working_directory(
        &self,
        args: &ToolArguments,
        state: &mut HandlerState,
        context: &RequestContext<RoleServer>,
    ) -> Result<PathBuf> {
        if let Some(cwd) = args.get_string("cwd")? {
            return Ok(files::resolve_path(&self.working_directory.join(cwd.trim())));
        }
        if state.roots.is_none() {
            state.roots = Some(request_client_roots(context).await.unwrap_or_default());
        }
        let mut roots = state.roots.iter().flatten();
        Ok(roots
            .find(|root| matches!(discovery::find_workspace_root(root), Ok(Some(_))))
            .unwrap_or(&self.working_directory)
            .clone())
    }

    fn open_workspace(&self, directory: &Path, state: &HandlerState) -> Result<ToolWorkspace> {
        let Ok(Some(root)) = discovery::find_workspace_root(directory) else {
            // Never select a descendant workspace: it may be only an example, and writes would modify it.
            let descendants = discovery::find_descendant_workspaces(directory);
            let suggestions: Vec<_> =
                descendants.iter().take(MAX_SUGGESTED_WORKSPACES).map(|root| root.to_string_lossy()).collect();
            let hint = if suggestions.is_empty() {
                "pass the project's directory as `cwd`, or ask the user to run `pathrule init` there".into()
            } else {
                format!("pass the one that you work in as `cwd`: {}", suggestions.join(", "))
            };
            return Err(ServiceError::new(
                ErrorCode::NotFound,
                format!("{} is not in a workspace; {hint}", directory.display()),
            ));
        };
        Ok(ToolWorkspace {
            service: (self.service_factory)(root),
            name: root.file_name().unwrap_or_default().to_string_lossy().into(),
            root: Some(root.into()),
            default_node: state
                .default_nodes
                .get(root)
                .cloned()
                .or_else(|| WorkspacePath::from_absolute_path(root, directory))
                .unwrap_or_default(),
        })
    }
}

/// Returns whether the revision is 2026-07-28 or later, in which a server sends no requests and notifies only
/// subscribers.
fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

#[expect(deprecated, reason = "clients of earlier revisions report their directories as roots")]
async fn request_client_roots(context: &RequestContext<RoleServer>) -> Option<Vec<PathBuf>> {
    if context.client_capabilities()?.roots.is_none() || is_stateless(context) {
        return None;
    }
    let response = tokio::time::timeout(LIST_ROOTS_TIMEOUT, context.peer.list_roots()).await.ok()?.ok()?;
    let directories = response.roots.iter().filter_map(|root| Url::parse(&root.uri).ok()?.to_file_path().ok());
    Some(directories.map(|directory| files::resolve_path(&directory)).collect())
}

impl ServerHandler for LocalMcpHandler {
    fn get_info(&self) -> ServerConfig {
        let mut info = build_server_info();
        if self.listing_mode == ToolListingMode::Lazy {
            info.capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
            info.instructions.get_or_insert_default().push_str("\n- To write, call pathrule_enable_writes first.");
        }
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let _state_guard = self.state.lock().await;
        let are_write_tools_listed = *self.are_write_tools_listed.borrow();
        let tools = self.iter_tools().filter(|tool| are_write_tools_listed || !tool.access.writes_items());
        Ok(ListToolsResult::with_all_items(tools.map(|tool| tool.to_mcp_tool(CatalogKind::Local)).collect()))
    }

    /// Runs a tool, even a write tool that is not listed yet: lazy listing saves tokens, and is not access control.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.iter_tools().find(|tool| tool.matches_name(&request.name)) else {
            return Err(build_unknown_tool_error(&request.name));
        };
        let mut state = self.state.lock().await;
        if context.ct.is_cancelled() {
            return Err(ErrorData::internal_error("the call was cancelled", None));
        }
        let args = ToolArguments(request.arguments.unwrap_or_default());
        let directory = self.resolve_working_directory(&args, &mut state, &context).await;
        let client_name = context.client_info().map_or("unknown client".into(), |client| client.name);
        let mut call = McpToolCall {
            args,
            author: Author::from_assistant(String::from_iter(client_name.chars().take(MAX_CLIENT_NAME_CHARS))),
            workspace: directory.clone().and_then(|directory| self.open_workspace(&directory, &state)),
            cwd: directory.ok(),
        };
        let join_result = tokio::task::spawn_blocking(move || ((tool.handler)(&mut call), call)).await;
        let (result, call) = join_result.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;

        if tool.name == "goto"
            && result.is_ok()
            && let Ok(ToolWorkspace { root: Some(root), default_node, .. }) = call.workspace
        {
            state.default_nodes.insert(root, default_node);
        }
        if tool.name == ENABLE_WRITES.name && !self.are_write_tools_listed.send_replace(true) && !is_stateless(&context)
        {
            _ = context.peer.notify_tool_list_changed().await;
        }
        Ok(build_tool_result(result).into())
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut are_write_tools_listed = self.are_write_tools_listed.subscribe();
        let notify_on_change = async {
            if !*are_write_tools_listed.borrow_and_update() && are_write_tools_listed.changed().await.is_ok() {
                _ = subscription.sink().notify_tool_list_changed().await;
            }
            std::future::pending().await
        };
        tokio::select! {
            () = notify_on_change => {}
            () = subscription.cancelled() => {}
        }
        Ok(())
    }

    async fn on_roots_list_changed(&self, _: NotificationContext<RoleServer>) {
        self.state.lock().await.roots = None;
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(build_invalid_request_error(&request))
    }
}
