//! Identifies the directories whose external rules are not loaded: vendored directories, and those that git ignores.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pathrule_workspace::file_stamp::StampedPath;
use pathrule_workspace::text_file::read_text;

use crate::external::formats;

pub(super) const IGNORE_FILE: &str = ".gitignore";

const VENDORED_DIRECTORIES: &[&str] = &[
    ".git",
    ".hg",
    ".jj",
    ".pathrule",
    ".venv",
    ".yarn",
    "Pods",
    "bower_components",
    "node_modules",
    "site-packages",
    "third-party",
    "third_party",
    "vendor",
    "vendored",
    "venv",
];

/// Returns whether a directory called `name` is vendored or belongs to a tool, and so has no rules of its own.
///
/// A tool's directory, such as `.claude`, is scanned as part of its parent. `.github` is not excluded, because it also
/// contains project files.
pub fn is_excluded_directory(name: &str) -> bool {
    VENDORED_DIRECTORIES.contains(&name) || name != ".github" && formats::is_rule_entry_name(name)
}

/// The `.gitignore` of one directory, compiled on first use.
pub(super) struct LazyGitignore {
    directory: PathBuf,
    pub stamped_path: StampedPath,
    matcher: OnceCell<Gitignore>,
}

impl LazyGitignore {
    /// Stamps the `.gitignore` in `directory`. Returns `None` unless it is a regular file.
    pub fn from_directory(directory: &Path) -> Option<Self> {
        let path = directory.join(IGNORE_FILE);
        if !is_regular_file(&path) {
            return None;
        }
        Some(Self { directory: directory.into(), stamped_path: StampedPath::from_path(path), matcher: OnceCell::new() })
    }

    fn compile_matcher(&self) -> Gitignore {
        let path = self.directory.join(IGNORE_FILE);
        let mut builder = GitignoreBuilder::new(&self.directory);
        if is_regular_file(&path)
            && let Ok((text, _)) = read_text(&path)
        {
            for line in text.trim_start_matches('\u{feff}').lines() {
                // An invalid pattern is skipped, as in git.
                _ = builder.add_line(None, line);
            }
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }

    /// Returns whether git ignores `directory`, given the `gitignores` of its ancestors, nearest first.
    pub fn is_directory_ignored<'a>(gitignores: impl IntoIterator<Item = &'a Self>, directory: &Path) -> bool {
        for gitignore in gitignores {
            let result = gitignore.matcher.get_or_init(|| gitignore.compile_matcher()).matched(directory, true);
            if !result.is_none() {
                return result.is_ignore();
            }
        }
        false
    }
}

fn is_regular_file(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file())
}
