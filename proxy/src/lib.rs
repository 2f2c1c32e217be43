//! MCP over stdio: Pathrule's tools and their [`server`], and the [`relay`] to a Streamable HTTP server.

#![deny(missing_docs)]

pub mod relay;
pub mod server;
