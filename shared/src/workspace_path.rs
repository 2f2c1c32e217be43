//! Workspace-relative paths, normalized to the same form on every platform.

use std::borrow::Borrow;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The path of a file or directory in a workspace, such as `/web/app.ts`. The root is `/`. It never contains a `.` or
/// `..` component.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct WorkspacePath(String);

/// The error for an input path that is outside the workspace. Contains the input.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` leaves the workspace")]
pub struct OutsideWorkspaceError(pub String);

impl WorkspacePath {
    /// Returns the path of the workspace root.
    pub fn new_root() -> Self {
        Self("/".into())
    }

    /// Normalizes `input`: `app/`, `./app` and `.\app` all become `/app`. Fails if it escapes the root with `..`,
    /// starts with `~`, or contains a drive prefix or a NUL.
    pub fn parse_path(input: &str) -> Result<Self, OutsideWorkspaceError> {
        let create_error = || OutsideWorkspaceError(input.into());
        if Self::has_tilde_prefix(input) {
            return Err(create_error());
        }
        let mut components = Vec::new();
        for name in input.trim().split(['/', '\\']) {
            match name {
                "" | "." => {}
                ".." => drop(components.pop().ok_or_else(create_error)?),
                name if is_drive_prefix(name) || name.contains('\0') => return Err(create_error()),
                name => components.push(name),
            }
        }
        Ok(Self(format!("/{}", components.join("/"))))
    }

    /// Returns whether the first component of `input` is an unexpanded `~`.
    pub fn has_tilde_prefix(input: &str) -> bool {
        input.trim().split(['/', '\\']).next() == Some("~")
    }

    /// Returns the path of `file` in the workspace at `root`, or `None` if it is outside. Both must be resolved.
    pub fn from_absolute_path(root: &Path, file: &Path) -> Option<Self> {
        let mut path = String::new();
        for component in file.strip_prefix(root).ok()?.components() {
            let std::path::Component::Normal(name) = component else { return None };
            path.push('/');
            path.push_str(&name.to_string_lossy());
        }
        Some(if path.is_empty() { Self::new_root() } else { Self(path) })
    }

    /// Returns this path's location on disk in the workspace at `root`.
    pub fn to_absolute_path(&self, root: &Path) -> PathBuf {
        let mut file = root.to_path_buf();
        file.extend(self.iter_components());
        file
    }

    /// Returns the path with its leading slash.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the path without its leading slash, which is empty for the root.
    pub fn as_relative_str(&self) -> &str {
        &self.0[1..]
    }

    /// Returns whether this is the workspace root.
    pub fn is_root(&self) -> bool {
        self.0.len() == 1
    }

    /// Iterates over the components. The root has none.
    pub fn iter_components(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.as_relative_str().split_terminator('/')
    }

    /// Returns the last component, which is empty for the root.
    pub fn get_file_name(&self) -> &str {
        self.iter_components().next_back().unwrap_or_default()
    }

    /// Returns the number of components.
    pub fn get_depth(&self) -> usize {
        self.iter_components().count()
    }

    /// Returns the parent directory, or `None` for the root.
    pub fn get_parent(&self) -> Option<Self> {
        self.iter_ancestors().nth(1).map(|parent| Self(parent.into()))
    }

    /// Iterates over this path and then each ancestor, ending with the root.
    pub fn iter_ancestors(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |path| {
            (path.len() > 1).then(|| &path[..path.rfind('/').unwrap_or(0).max(1)])
        })
    }

    /// Returns this path relative to `ancestor`: empty if they are equal, `None` if it is not a descendant. Components
    /// that differ only in their Unicode normalization form are equal.
    pub fn strip_prefix(&self, ancestor: &Self) -> Option<&str> {
        match self.0.strip_prefix(ancestor.as_str()) {
            Some(rest) if rest.is_empty() || ancestor.is_root() => Some(rest),
            Some(rest) => rest.strip_prefix('/'),
            None if ancestor.0.is_ascii() => None,
            None => ancestor.iter_components().try_fold(self.as_relative_str(), |rest, expected| {
                let (name, rest) = rest.split_once('/').unwrap_or((rest, ""));
                name.nfd().eq(expected.nfd()).then_some(rest)
            }),
        }
    }

    /// Returns the NFC and NFD forms of this path, omitting those that equal it.
    pub fn list_equivalent_paths(&self) -> Vec<Self> {
        if self.0.is_ascii() {
            return Vec::new();
        }
        [Self(self.0.nfc().collect()), Self(self.0.nfd().collect())].into_iter().filter(|path| path != self).collect()
    }

    /// Returns the longest ASCII prefix of whole components. Walking it finds this path in any normalization form.
    pub fn get_ascii_ancestor(&self) -> Self {
        Self(self.iter_ancestors().find(|ancestor| ancestor.is_ascii()).unwrap_or("/").into())
    }

    /// Returns whether this path, or its NFC or NFD form, exists in the workspace at `root`.
    pub fn exists_in_workspace(&self, root: &Path) -> bool {
        let exists = |path: &Self| path.to_absolute_path(root).exists();
        exists(self) || self.list_equivalent_paths().iter().any(exists)
    }

    /// Returns whether `other` is this path or a descendant of it.
    pub fn contains_path(&self, other: &Self) -> bool {
        other.strip_prefix(self).is_some()
    }
}

fn is_drive_prefix(name: &str) -> bool {
    matches!(name.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic())
}

impl Default for WorkspacePath {
    fn default() -> Self {
        Self::new_root()
    }
}

impl TryFrom<String> for WorkspacePath {
    type Error = OutsideWorkspaceError;

    fn try_from(input: String) -> Result<Self, Self::Error> {
        Self::parse_path(&input)
    }
}

impl Borrow<str> for WorkspacePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse_test_path(input: &str) -> WorkspacePath {
        WorkspacePath::parse_path(input).unwrap()
    }

    #[test]
    fn parse_path_normalizes_input_and_rejects_outside_paths() {
        for input in ["app", "app/", "/app", "./app", ".\\app", " app ", "web/../app", "//app//"] {
            assert_eq!(parse_test_path(input).as_str(), "/app", "{input}");
        }
        for input in ["..", "a/../../b", "C:\\app"] {
            assert!(WorkspacePath::parse_path(input).is_err(), "{input}");
        }
    }

    #[test]
    fn contains_path_compares_whole_components() {
        assert!(parse_test_path("web").contains_path(&parse_test_path("web/a.ts")));
        assert!(!parse_test_path("web").contains_path(&parse_test_path("website/a.ts")));
        assert_eq!(parse_test_path("a/b").iter_ancestors().collect::<Vec<_>>(), ["/a/b", "/a", "/"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parsed_path_stays_inside_root(input in r"[a./\\é]{0,16}") {
            if let Ok(parsed) = WorkspacePath::parse_path(&input) {
                let root = Path::new("/repo");
                prop_assert_eq!(WorkspacePath::from_absolute_path(root, &parsed.to_absolute_path(root)), Some(parsed.clone()));
                prop_assert_eq!(parse_test_path(parsed.as_str()), parsed);
            }
        }
    }
}
