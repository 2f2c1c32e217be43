//! The MCP tools, and the server that offers them on stdio.
//!
//! [`TOOLS`], [`McpToolCall`] and [`build_tool_result`] are independent of the transport. A server lists the result of
//! [`ToolDefinition::to_mcp_tool`], finds the workspace in its own way, and runs the tool on a blocking thread.

mod args;
mod call;
mod catalog;
mod handler;
mod protocol;
mod read_tools;
mod rule_arguments;
mod stdio;
mod tool;
mod write_tools;

pub use self::args::ToolArguments;
pub use self::call::{McpToolCall, ToolWorkspace, build_tool_result};
pub use self::catalog::TOOLS;
pub use self::handler::{ServiceFactory, ToolListingMode};
pub use self::protocol::{build_invalid_request_error, build_server_info, build_unknown_tool_error};
pub use self::stdio::run_stdio_server;
pub use self::tool::{CatalogKind, ToolAccess, ToolDefinition, ToolParameter, build_mcp_tool};
