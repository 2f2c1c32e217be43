//! `sessions.db`: delivery logs, the state of the end-of-turn check, usage, and each client's last hook invocation.

mod database;
mod turns;
pub mod usage;

pub(crate) use self::database::DeliveryCursor;
pub use self::database::{LastHookInvocation, SessionDatabase};
pub(crate) use self::turns::TurnRecord;
