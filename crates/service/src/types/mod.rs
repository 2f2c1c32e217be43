//! The parameter, result and error types of the service API.

mod activity;
mod change;
mod error;
mod revision;
mod stored_item;

pub use self::activity::{Activity, ActivityFilter, ActivityKind};
pub use self::change::{Author, BodyEdit, Change, Patch, WriteResult};
pub use self::error::{ErrorCode, Result, ServiceError};
pub use self::revision::{
    Revision, RevisionAction, RevisionFilter, RevisionListing, RevisionStatus, RevisionView, TRASH_RETENTION_DAYS,
    format_unified_diff,
};
pub use self::stored_item::StoredItem;
