//! The branch that a command runs on and the branches that it pushes to, read on demand from git's files.

mod branch;
mod push;
mod reftable;
mod repository;
#[cfg(all(test, unix))]
mod tests;

pub(crate) use self::branch::{parse_branch_change, read_branch};
pub(crate) use self::push::PushArguments;
