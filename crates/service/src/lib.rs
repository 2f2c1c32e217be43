//! The write path, and the service API that every front end calls.
//!
//! [`api::WorkspaceService`] is the interface, and [`local::LocalService`] implements it on the local file system.
//! Every implementation writes through [`write::apply_change`].

#![deny(missing_docs)]

pub mod api;
pub mod import;
pub mod local;
pub mod protocol;
pub mod types;
pub mod usage;
pub mod verify;
pub mod write;
