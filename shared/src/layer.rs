//! The storage layers of items, and the id prefix of each.

use std::path::Path;

use crate::{Item, word_enum};

word_enum! {
    /// The storage location of an item, which determines who receives it.
    #[derive(Default)]
    Layer {
        /// The workspace's `.pathrule/` directory.
        #[default]
        Repo = "repo",
        /// The user's own items for this repository.
        Personal = "personal",
        /// The user's own items for all repositories.
        Global = "global",
        /// The team server.
        Team = "team",
    }
}

impl Layer {
    /// Returns the prefix of every item id in this layer.
    pub const fn get_id_prefix(self) -> &'static str {
        match self {
            Self::Repo => "",
            Self::Personal | Self::Global => "personal:",
            Self::Team => "team:",
        }
    }

    /// Returns whether `item` is in this layer. Only `item.file` distinguishes `Personal` from `Global`, so a deleted
    /// item, which has no file, is in both.
    pub fn contains_item(self, item: &Item) -> bool {
        let global_directory = Path::new(PERSONAL_DIRECTORY).join(GLOBAL_DIRECTORY);
        let is_global = Path::new(&item.file).ancestors().any(|directory| directory.ends_with(&global_directory));
        let is_personal = matches!(self, Self::Personal | Self::Global);
        get_layer_prefix(&item.id) == self.get_id_prefix()
            && (!is_personal || item.file.is_empty() || is_global == (self == Self::Global))
    }
}

/// The subdirectory of the state directory that contains personal items.
pub const PERSONAL_DIRECTORY: &str = "personal";
/// The subdirectory of [`PERSONAL_DIRECTORY`] that contains the items of [`Layer::Global`].
pub const GLOBAL_DIRECTORY: &str = "all";

/// Returns the layer prefix of `id`, which is empty for a repository item.
pub fn get_layer_prefix(id: &str) -> &'static str {
    Layer::ALL
        .iter()
        .map(|layer| layer.get_id_prefix())
        .filter(|prefix| id.starts_with(prefix))
        .max()
        .unwrap_or_default()
}
