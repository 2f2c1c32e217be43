//! Authentication and authorization: users, workspace members, invitations, and the grants behind every credential.

pub mod caller;
pub mod expiration;
pub mod grants;
pub mod invitations;
pub mod members;
pub mod names;
pub mod rate_limit;
pub mod users;
