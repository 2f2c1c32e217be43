//! The view of a workspace that rule evaluation receives.

use std::path::Path;

use pathrule_format::config::Config;
use pathrule_shared::Item;

use crate::rules::Rules;

/// A function that returns the item with the given id, if there is one.
pub type ItemLookup<'a> = Box<dyn Fn(&str) -> Option<&'a Item> + 'a>;

/// The parts of a workspace that checks depend on.
pub struct PolicyContext<'a> {
    /// The resolved workspace root.
    pub root: &'a Path,
    /// The settings from `config.toml`.
    pub config: &'a Config,
    /// The rules that have checks or are enforced.
    pub rules: &'a Rules,
    /// Returns the item that has the given id.
    pub find_item: ItemLookup<'a>,
}
