//! The read model: loads a snapshot, selects items and executes queries.
//!
//! [`load`] reads a workspace's files into a [`snapshot::Snapshot`]. [`delivery`] selects and renders the items for a
//! hook event, and [`query`] executes the read requests of every front end. This crate writes no item.
//!
//! A *native* item is one that Pathrule manages. An *external* item is read from another tool's rule file.

#![deny(missing_docs)]

pub mod delivery;
pub mod delivery_log;
pub mod external;
pub mod load;
pub mod query;
pub mod rank;
pub mod snapshot;
pub mod staleness;
