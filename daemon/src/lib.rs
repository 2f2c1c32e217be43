//! The supervisor: its socket, the snapshot cache, the file watcher and each agent's session state.

#![deny(missing_docs)]

mod agents;
mod client;
mod hook;
mod keep_alive;
mod observer;
mod sessions;
mod state;
pub mod supervisor;
#[cfg(test)]
mod test_support;
mod watcher;
mod workspaces;

pub use crate::client::SupervisorClient;
pub use crate::sessions::usage::UsageMeter;
pub use crate::sessions::{LastHookInvocation, SessionDatabase};
