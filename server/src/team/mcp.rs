//! Remote MCP: the stdio server's tools over Streamable HTTP. It is stateless, so any replica can handle any request.

use std::sync::Arc;

use axum::http::request::Parts;
use pathrule_proxy::server::{
    self, CatalogKind, McpToolCall, TOOLS, ToolAccess, ToolArguments, ToolDefinition, ToolWorkspace, build_tool_result,
};
use pathrule_service::protocol::MAX_SYNC_REQUEST_BYTES;
use pathrule_service::types::{Author, Result, ServiceError};
use pathrule_shared::WorkspacePath;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ListToolsResult,
    PaginatedRequestParams, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use super::accounts::caller::Caller;
use super::accounts::grants::Scope;
use super::state::SharedState;

/// The URL path of the MCP endpoint.
pub const MCP_PATH: &str = "/mcp";

const AGENT_INSTRUCTIONS: &str = "\
Pathrule stores a team's rules, memories and skills, attached to the paths of its repositories.
- Before you work, call pathrule_get_context with your task and the file or directory. Follow the rules.
- Give every path from the repository's root, as in web/app.ts, never from your disk's.
- Name the repository by workspace_id, from pathrule_list_workspaces. With only one, leave it out.
- When you learn something worth saving (a decision, a convention, a pitfall), propose it. Write it with \
pathrule_write_memory or pathrule_write_rule once the user agrees.
- After a reply that changed files, call pathrule_log_activity.";

const LIST_WORKSPACES_TOOL: &str = "pathrule_list_workspaces";

/// Handles MCP requests that have passed the bearer token check.
pub struct RemoteMcpHandler {
    state: SharedState,
}

/// Creates the HTTP service for [`MCP_PATH`]. Every request must have an `Arc<Caller>` extension.
pub fn create_http_service(state: &SharedState) -> StreamableHttpService<RemoteMcpHandler, NeverSessionManager> {
    // The router's middleware validates `Host` and `Origin` for every route.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_SYNC_REQUEST_BYTES);
    let state = state.clone();
    StreamableHttpService::new(move || Ok(RemoteMcpHandler { state: state.clone() }), Arc::default(), config)
}

/// Yields every tool except `verify`, which compares an item with source files that a server does not have.
fn iter_remote_tools() -> impl Iterator<Item = &'static ToolDefinition> {
    TOOLS.iter().filter(|tool| tool.name != "verify")
}

fn get_required_scope(tool: &ToolDefinition) -> Scope {
    match tool.access {
        ToolAccess::Read => Scope::Read,
        ToolAccess::Activity => Scope::Activity,
        ToolAccess::Create | ToolAccess::Change => Scope::Write,
    }
}

fn get_caller(context: &RequestContext<RoleServer>) -> Result<Arc<Caller>, ErrorData> {
    let caller = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Arc<Caller>>());
    caller.cloned().ok_or_else(|| ErrorData::internal_error("the request bypassed the token check", None))
}

impl RemoteMcpHandler {
    /// Opens the workspace in the `workspace_id` argument, which is optional if `caller` can access only one.
    async fn open_workspace(&self, caller: &Arc<Caller>, args: &ToolArguments, scope: Scope) -> Result<ToolWorkspace> {
        let workspace_id = match (args.get_string("workspace_id")?, &caller.memberships[..]) {
            (Some(workspace_id), _) => workspace_id.trim(),
            (None, [membership]) => &membership.workspace_id,
            (None, []) => "",
            (None, _) => {
                let message = format!("`workspace_id` is required; see {LIST_WORKSPACES_TOOL}");
                return Err(ServiceError::invalid_arguments(message));
            }
        };
        let service = self.state.open_workspace(caller.clone(), workspace_id, scope).await?;
        Ok(ToolWorkspace {
            name: service.get_workspace_id().into(),
            service: Arc::new(service),
            root: None,
            default_node: WorkspacePath::new_root(),
        })
    }

    async fn run_tool(&self, tool: &ToolDefinition, caller: Arc<Caller>, args: ToolArguments) -> Result<Value> {
        let scope = get_required_scope(tool);
        caller.require_scope(scope)?;
        let workspace = self.open_workspace(&caller, &args, scope).await;
        // Only `ping` runs without a workspace.
        if let Err(error) = &workspace
            && tool.name != "ping"
        {
            return Err(error.clone());
        }
        let mut call = McpToolCall { args, author: Author::from_assistant(&caller.grant_name), workspace, cwd: None };
        (tool.handler)(&mut call)
    }
}

impl ServerHandler for RemoteMcpHandler {
    fn get_info(&self) -> ServerConfig {
        server::build_server_info().with_instructions(AGENT_INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let caller = get_caller(&context)?;
        let description = "The workspaces that you can use, with your role in each.";
        let mut tools = vec![server::build_mcp_tool(LIST_WORKSPACES_TOOL.into(), description, ToolAccess::Read, &[])];
        for tool in iter_remote_tools() {
            if caller.scopes.contains(&get_required_scope(tool)) {
                tools.push(tool.to_mcp_tool(CatalogKind::Remote));
            }
        }
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = get_caller(&context)?;
        if request.name == LIST_WORKSPACES_TOOL {
            return Ok(build_tool_result(Ok(json!({ "workspaces": caller.to_identity().workspaces }))).into());
        }
        let Some(tool) = iter_remote_tools().find(|tool| tool.matches_name(&request.name)) else {
            return Err(server::build_unknown_tool_error(&request.name));
        };
        let result = self.run_tool(tool, caller, ToolArguments(request.arguments.unwrap_or_default())).await;
        Ok(build_tool_result(result).into())
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(server::build_invalid_request_error(&request))
    }
}
