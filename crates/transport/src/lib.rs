//! HTTP client, OAuth client, JSON-RPC line framing and process signals.

#![deny(missing_docs)]

pub mod endpoint;
pub mod http;
pub mod jsonrpc;
pub mod oauth;
pub mod signals;
pub mod stdio;
