//! The entries that Pathrule writes into clients' files. Each can be added to a text and removed from it.

mod block;
mod config_entry;
mod hooks;
mod json;
mod mcp_config;
mod server;
mod server_edit;
mod text;
mod toml;

pub use self::block::TextBlock;
pub use self::config_entry::{ConfigEntry, ConfigEntryContent};
pub use self::hooks::{HookFileLayout, HookHandler, HooksEntry};
pub use self::json::read_json;
pub use self::mcp_config::McpConfigFile;
pub use self::server::McpConfigFormat;
pub use self::text::read_text;
pub use self::toml::read_toml;
