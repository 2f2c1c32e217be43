//! Measures how much context it would take to deliver every item.

use std::sync::Arc;

use pathrule_format::render::render_item;
use pathrule_shared::Item;
use serde::{Deserialize, Serialize};

/// The rendered size of every rule, memory and skill description, in characters.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ContextSize {
    /// The total size of the native items.
    #[serde(rename = "ours")]
    pub native_chars: usize,
    /// The id and size of each external item.
    #[serde(rename = "foreign")]
    pub external_chars: Vec<(String, usize)>,
}

impl ContextSize {
    pub(super) fn from_items<'a>(items: impl Iterator<Item = &'a Arc<Item>>) -> Self {
        let mut size = Self::default();
        for item in items {
            let char_count = render_item(item, false).chars().count();
            if item.external_source.is_some() {
                size.external_chars.push((item.id.clone(), char_count));
            } else {
                size.native_chars += char_count;
            }
        }
        size
    }
}
