//! Reads a repository's `HEAD`, references and configuration through a [`FileSystem`].

use std::path::{Path, PathBuf};

use super::reftable;
use crate::command::Branch;
use crate::file_system::FileSystem;

/// The maximum nesting depth of `[include]` sections.
const MAX_INCLUDE_DEPTH: usize = 3;
/// The maximum number of loose references that are listed.
const MAX_LISTED_REFERENCES: usize = 1000;

/// The git directories of one working tree.
pub(super) struct Repository {
    file_system: &'static dyn FileSystem,
    /// The directory that contains this working tree's `HEAD`.
    git_directory: PathBuf,
    /// The directory that all working trees of the repository share.
    common_directory: PathBuf,
}

/// Configuration entries in increasing precedence. Section and variable names are in lowercase.
#[derive(Default)]
pub(super) struct Configuration(Vec<(String, String)>);

fn read_text(file_system: &dyn FileSystem, path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&file_system.read_small_file(path)?).into())
}

impl Repository {
    /// Returns the repository that contains `directory`.
    pub(super) fn find_repository(directory: &Path, file_system: &'static dyn FileSystem) -> Option<Self> {
        let root = file_system.find_repository_root(directory)?;
        let git_directory = match read_text(file_system, &root.join(".git")) {
            Some(pointer) => root.join(pointer.strip_prefix("gitdir:")?.trim()),
            None => root.join(".git"),
        };
        let common_directory = match read_text(file_system, &git_directory.join("commondir")) {
            Some(pointer) => git_directory.join(pointer.trim()),
            None => git_directory.clone(),
        };
        Some(Self { file_system, git_directory, common_directory })
    }

    /// Returns the branch that is checked out.
    pub(super) fn read_head(&self) -> Branch {
        let Some(head) = read_text(self.file_system, &self.git_directory.join("HEAD")) else { return Branch::Unknown };
        match head.trim().strip_prefix("ref: refs/heads/") {
            Some(".invalid") => {
                reftable::read_head(&self.git_directory.join("reftable"), self.file_system).unwrap_or(Branch::Unknown)
            }
            Some(name) => Branch::Named(name.into()),
            None => Branch::Detached,
        }
    }

    /// Returns whether the loose or packed reference with the full `name` exists.
    pub(super) fn has_reference(&self, name: &str) -> bool {
        self.file_system.read_small_file(&self.common_directory.join(name)).is_some()
            || self.list_packed_references().iter().any(|packed| packed == name)
    }

    /// Returns the names of the loose and packed local branches.
    pub(super) fn list_branches(&self) -> Vec<String> {
        let packed = self.list_packed_references();
        let mut names: Vec<_> =
            packed.iter().filter_map(|name| name.strip_prefix("refs/heads/")).map(String::from).collect();
        let start = self.common_directory.join("refs/heads");
        for entry in self.file_system.walk_for_wildcard(&start, usize::MAX, false).take(MAX_LISTED_REFERENCES) {
            if !entry.is_directory
                && entry.depth > 0
                && let Ok(name) = entry.path.strip_prefix(&start)
            {
                names.push(name.to_string_lossy().replace('\\', "/"));
            }
        }
        names
    }

    fn list_packed_references(&self) -> Vec<String> {
        let text = read_text(self.file_system, &self.common_directory.join("packed-refs")).unwrap_or_default();
        text.lines().filter_map(|line| Some(line.split_once(' ')?.1.into())).collect()
    }

    /// Reads the user's configuration, followed by the repository's.
    pub(super) fn read_configuration(&self) -> Configuration {
        let mut files = Vec::new();
        if let Some(home_directory) = self.file_system.get_home_directory() {
            files.extend([home_directory.join(".config/git/config"), home_directory.join(".gitconfig")]);
        }
        files.extend([self.common_directory.join("config"), self.git_directory.join("config.worktree")]);
        let mut configuration = Configuration::default();
        for file in files {
            configuration.read_file(&file, self.file_system, 0);
        }
        configuration
    }
}

impl Configuration {
    fn read_file(&mut self, file: &Path, file_system: &dyn FileSystem, include_depth: usize) {
        let mut section = String::new();
        for line in read_text(file_system, file).unwrap_or_default().lines() {
            let mut line = line.trim();
            if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                section = header.replacen(' ', ".", 1).replace('"', "");
                line = rest;
            }
            let Some((name, value)) = line.split_once('=') else { continue };
            let value = match value.trim().strip_prefix('"') {
                Some(quoted) => quoted.split('"').next(),
                None => value.split(['#', ';']).next(),
            };
            let value = value.unwrap_or_default().trim();
            if section == "include" && name.trim() == "path" && include_depth < MAX_INCLUDE_DEPTH {
                let included = match (value.strip_prefix("~/"), file_system.get_home_directory()) {
                    (Some(relative), Some(home_directory)) => home_directory.join(relative),
                    _ => file.with_file_name("").join(value),
                };
                self.read_file(&included, file_system, include_depth + 1);
            }
            self.add_entry(&format!("{section}.{}", name.trim()), value);
        }
    }

    /// Adds an entry with the highest precedence. `key` is `SECTION.NAME` or `SECTION.SUBSECTION.NAME`.
    pub(super) fn add_entry(&mut self, key: &str, value: &str) {
        let (Some(start), Some(end)) = (key.find('.'), key.rfind('.')) else { return };
        let key = [&key[..start].to_lowercase(), &key[start..end], &key[end..].to_lowercase()].concat();
        self.0.push((key, value.into()));
    }

    /// Returns all values of `key`, in increasing precedence.
    pub(super) fn get_values(&self, key: &str) -> Vec<&str> {
        self.0.iter().filter(|(name, _)| name == key).map(|(_, value)| value.as_str()).collect()
    }

    /// Returns the effective value of `key`.
    pub(super) fn get_value(&self, key: &str) -> Option<&str> {
        self.get_values(key).pop()
    }
}
