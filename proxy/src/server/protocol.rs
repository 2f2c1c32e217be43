//! The server metadata and protocol errors that the stdio server and the team server share.

use pathrule_shared::instructions::AGENT_INSTRUCTIONS;
use rmcp::ErrorData;
use rmcp::model::{CustomRequest, ErrorCode, Implementation, ServerCapabilities, ServerConfig};

/// Builds the name, version, capabilities and instructions that a server reports.
pub fn build_server_info() -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
        .with_server_info(Implementation::new("pathrule", env!("CARGO_PKG_VERSION")))
        .with_instructions(AGENT_INSTRUCTIONS)
}

/// Builds the error for a call to the unknown tool `name`, which is truncated to 100 characters.
pub fn build_unknown_tool_error(name: &str) -> ErrorData {
    ErrorData::invalid_params(format!("there is no tool `{name:.100}`"), None)
}

/// Builds the error for a `request` with an unknown method, or for a `tools/call` with malformed parameters.
pub fn build_invalid_request_error(request: &CustomRequest) -> ErrorData {
    match request.method.as_str() {
        "tools/call" => ErrorData::invalid_params("a call needs a `name`, and an object as `arguments`", None),
        method => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("there is no method `{method:.100}`"), None),
    }
}
