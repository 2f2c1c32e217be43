//! Converts other tools' data to Pathrule items: an external rule file ([`adopt`]), or an upstream database
//! ([`upstream`]).

pub mod adopt;
mod pending_item;
mod sections;
pub mod upstream;

pub use self::pending_item::{PendingItem, write_pending_items};
