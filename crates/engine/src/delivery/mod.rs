//! Selects the items that an agent receives for an event, and renders them within the reply budget.
//!
//! A caller creates a [`ContextBuilder`], calls a `select_for_*` method for each part of the event, and then calls
//! [`ContextBuilder::render_context`].

pub mod access_kind;
mod compose;
mod context_builder;
mod external;
pub(crate) mod native_loading;
mod prompt_references;
mod selection;

pub use self::compose::{MAX_REPLY_BYTES, RenderedContext};
pub use self::context_builder::{ContextBuilder, SelectedItem, SelectionReason};
pub use self::prompt_references::extract_path;
