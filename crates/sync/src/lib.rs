//! The team server client, and the local replica of a team workspace.
//!
//! [`replica`] accesses only the disk, so the hook path can use it. [`client`] makes the network requests that keep a
//! replica synchronized.

#![deny(missing_docs)]

pub mod client;
pub mod replica;
