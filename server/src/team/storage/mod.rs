//! The storage of team workspaces: items, revisions and activity in SQL, and a cached snapshot for queries.
//!
//! Each workspace numbers its changes in commit order. Cached snapshots and the replicas in checkouts both synchronize
//! by reading the items with a higher change number than the last one that they applied.

mod activity;
pub mod changes;
mod revisions;
pub mod service;
pub mod snapshot_cache;
mod store;
