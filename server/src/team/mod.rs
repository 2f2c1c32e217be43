//! The team server (`pathrule serve`): accounts, team workspaces, Remote MCP and the sync endpoint.
//!
//! All persistent state is in the database, so several server replicas can share the load. A module imports only
//! modules in groups to its left: `database`, `error`, `metrics`, `origin` < `accounts` < `storage` < `state` <
//! `client_address`, `mcp`, `telemetry` < `oauth` < `pages`, `sync` < `router` < `serve`.

mod accounts;
mod client_address;
mod database;
mod error;
mod mcp;
mod metrics;
mod oauth;
mod origin;
mod pages;
mod router;
mod serve;
mod state;
mod storage;
mod sync;
mod telemetry;

pub use self::serve::{TeamServer, TeamServerOptions};
