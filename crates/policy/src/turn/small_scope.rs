//! Detects without git that nothing has changed in a scope of few files.

use std::path::Path;

use pathrule_workspace::file_stamp::StampedPath;

use super::checkout_status::{is_observed, list_observed_scopes, walk_scopes};
use crate::rules::Rules;

/// Comparing this many file stamps costs about as much as the rest of a hook call.
const MAX_ENTRIES: usize = 128;
/// Bounds the walk where globs select few of the files.
const MAX_VISITED_ENTRIES: usize = 1024;

/// The stamps of every observed file and directory. Such a scope is observed before the hook responds, which makes
/// attribution exact.
pub struct SmallScope(Vec<StampedPath>);

impl SmallScope {
    /// Reads the stamps, which must precede the observation that they stand for. Returns `None` for a large scope.
    pub fn read_stamps(root: &Path, rules: &Rules) -> Option<Self> {
        let mut scopes = list_observed_scopes(rules);
        let mut stamps = Vec::new();
        for (index, (path, is_directory)) in walk_scopes(root, &scopes).enumerate() {
            if is_directory || is_observed(rules, &path) {
                scopes.retain(|scope| *scope != path);
                stamps.push(StampedPath::from_path(path.to_absolute_path(root)));
            }
            if stamps.len() > MAX_ENTRIES || index >= MAX_VISITED_ENTRIES {
                return None;
            }
        }
        // The walk does not enter a scope that git ignores.
        scopes.iter().all(|scope| !scope.to_absolute_path(root).exists()).then_some(Self(stamps))
    }

    /// Returns whether no file in the scope has changed since the stamps were read.
    pub fn is_unchanged(&self) -> bool {
        self.0.iter().all(StampedPath::is_unchanged)
    }
}
