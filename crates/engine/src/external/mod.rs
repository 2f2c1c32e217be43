//! Parses external rules: other tools' rule files, which Pathrule reads in place and never writes.
//!
//! They can be at any depth, and a large tree is too expensive to traverse or watch during a hook. A hook therefore
//! checks only the ancestors of the paths that it accesses (`load::external_loader`). A caller that needs every rule
//! first lists the directories that contain them ([`crate::load::tree_scan`]).

pub(crate) mod formats;
mod front_matter;
pub(crate) mod imports;
pub(crate) mod location;
pub(crate) mod parse;

pub use self::parse::get_short_name;
