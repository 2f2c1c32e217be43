//! The single write path: the semantics of each [`crate::types::Change`], over any [`ItemStore`].

mod baseline;
mod body_edit;
mod front_matter_edit;
mod ids;
mod line_endings;
mod patch;
mod rule_values;
mod store;
mod validation;
mod writer;
mod yaml_value;

pub use self::baseline::add_baseline;
pub use self::patch::apply_patch;
pub use self::rule_values::convert_rule_values;
pub use self::store::ItemStore;
pub use self::validation::build_edited_item;
pub(crate) use self::validation::build_new_item;
pub use self::writer::apply_change;
