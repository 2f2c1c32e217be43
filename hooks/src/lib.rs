//! The hook executable, and one payload adapter for each client.
//!
//! [`relay`] runs in `pathrule-hook` and forwards bytes. [`adapters`] runs in the supervisor or the fallback process.

#![deny(missing_docs)]

pub mod adapters;
pub mod relay;
