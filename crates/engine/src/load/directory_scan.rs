//! Finds the external rule files of one directory. They are looked up by name, because the directory may be very large.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use pathrule_shared::{WorkspacePath, files};
use pathrule_workspace::diagnostic::Diagnostic;
use pathrule_workspace::file_stamp::StampedPath;
use pathrule_workspace::layout::{SKILL_FILE, is_ignored_file_name};
use pathrule_workspace::text_file::build_read_diagnostic;

use super::diagnostics::{build_special_file_diagnostic, build_symlink_diagnostic};
use crate::external::formats;
use crate::external::imports::is_markdown;
use crate::external::location::{RuleLayout, RuleLocation};

/// The maximum depth scanned inside a rule location. It also terminates symlink cycles.
const MAX_DEPTH: usize = 8;
/// The maximum number of entries in one scan. Symlinks to directories can multiply the entries of a small tree.
const MAX_ENTRIES: usize = 20_000;
/// Listing a directory with up to this many entries is faster than looking up every rule location.
const MAX_LISTED_ENTRIES: usize = 64;
/// A directory whose size exceeds one block is assumed to have too many entries to list.
const DIRECTORY_BLOCK_BYTES: u64 = 4096;

/// Returns `true` only if `directory` has no rule file and no `.gitignore`, and is not a repository or workspace root.
///
/// This is the fast path for most directories. It returns `false` for one that is too large to list cheaply.
pub(super) fn has_no_special_entries(directory: &Path, metadata: &Metadata) -> bool {
    // On a case-insensitive file system, a lookup of `AGENTS.md` also finds `agents.md`.
    let is_special = |name: &[u8]| {
        name.starts_with(b".")
            || formats::iter_rule_locations()
                .any(|location| name.eq_ignore_ascii_case(location.relative_path.as_bytes()))
    };
    if metadata.len() > DIRECTORY_BLOCK_BYTES {
        return false;
    }
    let Ok(entries) = fs::read_dir(directory) else { return false };
    entries.enumerate().all(|(index, entry)| {
        index < MAX_LISTED_ENTRIES && entry.is_ok_and(|entry| !is_special(entry.file_name().as_encoded_bytes()))
    })
}

/// A rule file that a scan found.
pub(super) struct DiscoveredRuleFile {
    pub location: &'static RuleLocation,
    /// Whether the watcher reports changes to the file.
    pub is_watched: bool,
    /// The reason that the file cannot be read, if any.
    pub diagnostic: Option<Diagnostic>,
}

/// One scan of the rule locations in a directory.
pub(super) struct DirectoryScan<'a> {
    root: &'a Path,
    /// Requests a watch on a directory, and returns whether it is watched.
    add_watch: &'a mut dyn FnMut(&Path, &Metadata) -> bool,
    entry_count: usize,
    /// The rule files, by path relative to the workspace root.
    pub files: BTreeMap<String, DiscoveredRuleFile>,
    /// The directories and symlinks that must be polled, because the watcher does not report their changes.
    pub stamped_paths: Vec<StampedPath>,
}

/// A file or directory that exists.
#[derive(Clone)]
struct ScanEntry {
    /// The path relative to the workspace root.
    relative_path: String,
    path: PathBuf,
    metadata: Metadata,
    /// Whether the path is or traverses a symlink, which makes a watch unreliable.
    is_via_symlink: bool,
    /// For a directory, whether it is watched. For a file, whether its parent is.
    is_watched: bool,
    diagnostic: Option<Diagnostic>,
}

impl<'a> DirectoryScan<'a> {
    /// Scans every rule location in `directory`, whose own metadata is `metadata`.
    pub fn scan_directory(
        root: &'a Path,
        directory: &WorkspacePath,
        metadata: Metadata,
        add_watch: &'a mut dyn FnMut(&Path, &Metadata) -> bool,
    ) -> Self {
        let mut scan = Self { root, add_watch, entry_count: 0, files: BTreeMap::new(), stamped_paths: Vec::new() };
        let directory_entry = ScanEntry {
            relative_path: directory.as_relative_str().into(),
            path: directory.to_absolute_path(root),
            metadata,
            is_via_symlink: false,
            is_watched: false,
            diagnostic: None,
        };
        // Several locations share a first component, such as `.claude`, which needs only one `stat`.
        let mut first_entries = BTreeMap::new();
        for location in formats::iter_rule_locations() {
            let first_name = location.get_first_component();
            let first_entry =
                first_entries.entry(first_name).or_insert_with(|| scan.stat_entry(&directory_entry, first_name));
            let Some(first_entry) = first_entry else { continue };
            let entry = match location.relative_path.split_once('/') {
                None => Some(first_entry.clone()),
                Some((_, name)) if first_entry.diagnostic.is_none() => scan.stat_entry(first_entry, name),
                Some(_) => None,
            };
            if let Some(entry) = entry {
                scan.collect_rule_files(location, entry, 0);
            }
        }
        scan
    }

    /// Returns the child `name` of `parent`, or `None` if it does not exist.
    ///
    /// A directory is watched or stamped here, before its entries are read, so that no change is missed.
    fn stat_entry(&mut self, parent: &ScanEntry, name: &str) -> Option<ScanEntry> {
        let path = parent.path.join(name);
        let metadata = fs::symlink_metadata(&path).ok()?;
        let relative_path =
            if parent.relative_path.is_empty() { name.into() } else { format!("{}/{name}", parent.relative_path) };
        let mut entry = ScanEntry { relative_path, path, metadata, diagnostic: None, ..*parent };
        if entry.metadata.is_symlink() {
            self.stamped_paths.push(StampedPath::from_path(entry.path.clone()));
            entry.is_via_symlink = true;
            entry.is_watched = false;
            match self.resolve_symlink(&entry.path) {
                Ok(target_metadata) => entry.metadata = target_metadata,
                Err(diagnostic) => entry.diagnostic = Some(diagnostic),
            }
        } else if entry.metadata.is_dir() {
            entry.is_watched = !entry.is_via_symlink && (self.add_watch)(&entry.path, &entry.metadata);
            if !entry.is_watched {
                self.stamped_paths.push(StampedPath::from_path(entry.path.clone()));
            }
        }
        Some(entry)
    }

    /// Returns the metadata of the target of `symlink`, or the reason that it must not be followed.
    fn resolve_symlink(&self, symlink: &Path) -> Result<Metadata, Diagnostic> {
        let target = files::resolve_path(symlink);
        if !target.starts_with(self.root) {
            return Err(build_symlink_diagnostic("is outside the workspace"));
        }
        let metadata = fs::metadata(&target).map_err(|_| build_symlink_diagnostic("is missing or inaccessible"))?;
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        if metadata.is_dir() && symlink.starts_with(&target) {
            return Err(build_symlink_diagnostic("is an ancestor directory"));
        }
        if !metadata.is_dir() && !is_markdown(&name) && !formats::is_rule_entry_name(&name) {
            return Err(build_symlink_diagnostic("is not a Markdown file"));
        }
        Ok(metadata)
    }

    /// Records the rule files in `entry`, which is `depth` levels inside `location`.
    fn collect_rule_files(&mut self, location: &'static RuleLocation, entry: ScanEntry, depth: usize) {
        if !entry.metadata.is_dir() {
            let is_rule_file = match location.layout {
                RuleLayout::Instructions => true,
                RuleLayout::Rules(suffixes) => {
                    let lowercase_path = entry.relative_path.to_lowercase();
                    suffixes.iter().any(|suffix| lowercase_path.ends_with(suffix))
                }
                RuleLayout::Skills => false,
            };
            // A rejected symlink is reported where its target could have been a directory of rules or a skill.
            let may_be_directory = entry.diagnostic.is_some() && (depth == 0 || location.layout == RuleLayout::Skills);
            if is_rule_file || may_be_directory {
                self.record_file(location, entry);
            }
        } else if location.layout == RuleLayout::Skills
            && depth > 0
            && let Some(file) = self.stat_entry(&entry, SKILL_FILE).or_else(|| self.stat_entry(&entry, "skill.md"))
        {
            self.record_file(location, file);
        } else if location.layout != RuleLayout::Instructions
            && depth < MAX_DEPTH
            && let Err(diagnostic) = self.collect_children(location, &entry, depth)
        {
            self.record_file(location, ScanEntry { diagnostic: Some(diagnostic), ..entry });
        }
    }

    /// Records the rule files in each child of `directory`. Fails if it cannot be listed or exceeds [`MAX_ENTRIES`].
    fn collect_children(
        &mut self,
        location: &'static RuleLocation,
        directory: &ScanEntry,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        let entries = fs::read_dir(&directory.path).map_err(|error| build_read_diagnostic(&error))?;
        for entry in entries.flatten() {
            self.entry_count += 1;
            if self.entry_count > MAX_ENTRIES {
                let message = format!(
                    "some rule files are not read: a directory's rules exceed the limit of {MAX_ENTRIES} files"
                );
                return Err(Diagnostic::new(message, "move files that are not rules to another directory"));
            }
            if let Some(name) = entry.file_name().to_str()
                && !is_ignored_file_name(name)
                && let Some(child) = self.stat_entry(directory, name)
            {
                self.collect_rule_files(location, child, depth + 1);
            }
        }
        Ok(())
    }

    fn record_file(&mut self, location: &'static RuleLocation, entry: ScanEntry) {
        let ScanEntry { relative_path, metadata, is_watched, mut diagnostic, .. } = entry;
        if diagnostic.is_none() && !metadata.is_file() {
            diagnostic = Some(build_special_file_diagnostic());
        }
        self.files.insert(relative_path, DiscoveredRuleFile { location, is_watched, diagnostic });
    }
}
