//! Read-only queries against a snapshot.
//!
//! The supervisor executes them against its cached snapshot. Without a supervisor, the caller runs the same code.

mod context;
mod definition;
mod dispatch;
mod executor;
pub mod explain;
pub mod external_summary;
mod list;
mod lookup;
mod maintenance;
mod outline;
mod tool_context;
mod tree;

pub use self::context::{ContextItem, ContextQuery, ContextResult};
pub use self::definition::{Paged, Query, RefreshScope};
pub use self::dispatch::{SnapshotProvider, dispatch_query};
pub use self::executor::QueryExecutor;
pub use self::list::{DiagnosticsQuery, ItemListing, ItemSummary, ItemsForPathQuery, ListItemsQuery};
pub use self::lookup::{FindByTitleQuery, IdExistsQuery, ItemCountQuery, ItemPreview, LookupQuery, SearchItemsQuery};
pub use self::maintenance::{
    ContextSizeQuery, IsStaleQuery, NearDuplicatesQuery, StaleItemsQuery, Verification, VerifyQuery,
};
pub use self::outline::{OutlineQuery, OutlineResult, OutlineRow};
pub use self::tool_context::{ToolContextQuery, ToolContextResult};
pub use self::tree::{ItemTreeNode, ListAtPathQuery, LocateNodeQuery, TreeQuery};
