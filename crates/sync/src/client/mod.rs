//! The team server client: credentials, requests, replica synchronization, and the service of a linked workspace.

mod background;
mod bulk_transfer;
mod connection;
mod credentials;
mod runtime;
mod team_service;

pub use self::background::{pull_changes, start_background_sync};
pub use self::bulk_transfer::{PublishSummary, export_team_items, publish_items};
pub use self::connection::TeamConnection;
pub use self::credentials::{TeamCredentials, parse_server_origin};
pub use self::runtime::block_on_future;
pub use self::team_service::{TeamLinkedService, sync_replica};
