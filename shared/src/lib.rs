//! Types and operations that every Pathrule crate shares: items, workspace paths, hook events, atomic file writes and
//! the socket protocol.

#![deny(missing_docs)]

mod checks;
mod content_search;
mod deadline;
pub mod env;
pub mod event;
mod external_format;
pub mod files;
pub mod hint;
pub mod instructions;
pub mod ipc;
pub mod item;
pub mod layer;
mod mcp_tool;
pub mod memory;
pub mod scope;
pub mod socket;
pub mod state_directory;
pub mod time;
pub mod word_enum;
mod workspace_path;

pub use crate::deadline::Deadline;
pub use crate::hint::WithHint;
pub use crate::item::{Item, Kind};
pub use crate::scope::Scope;
pub use crate::state_directory::StateDirectory;
pub use crate::workspace_path::{OutsideWorkspaceError, WorkspacePath};

/// The types that describe an item read from another tool's rule file.
pub mod external {
    pub use crate::external_format::{ActivationMode, ExternalFormat};
    pub use crate::item::ExternalSource;
}

/// Input size limits. Each is far above realistic input.
pub mod limits {
    /// The maximum size of an item file.
    pub const MAX_ITEM_BYTES: usize = 1 << 20;
    /// The maximum number of items in a workspace.
    pub const MAX_WORKSPACE_ITEMS: usize = 100_000;
    /// The maximum size of a hook payload or an MCP message.
    pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
    /// The maximum size of a text that is computed to predict the result of a tool call.
    pub const MAX_PREDICTED_TEXT_BYTES: usize = 16 << 20;
    /// The maximum size of a hook request that the supervisor handles. A larger one gets a process of its own.
    pub const MAX_SUPERVISOR_REQUEST_BYTES: usize = 4 << 20;
}
