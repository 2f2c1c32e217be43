//! The web console (`pathrule ui`) and the team server (`pathrule serve`).
//!
//! [`console`] renders the pages of one workspace from a `WorkspaceService`. [`team`] adds accounts, OAuth, Remote MCP
//! and SQL storage, and mounts the console once per workspace. `console` never imports `team`.

#![deny(missing_docs)]

pub mod console;
mod error_status;
mod secret;
pub mod team;
