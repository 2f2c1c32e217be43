//! Loads an item directory, which has the layout of `.pathrule/`, and reloads the files that change.
//!
//! Relative paths in this module start at the item directory and use `/`. The empty path is the directory itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use pathrule_format::config::Config;
use pathrule_format::parse::{ITEM_DISABLED_SUFFIX, ParsedItem};
use pathrule_policy::validation::{parse_and_validate_item, validate_glob_base};
use pathrule_shared::limits::MAX_WORKSPACE_ITEMS;
use pathrule_shared::{Item, Kind, files};
use pathrule_workspace::diagnostic::Diagnostic;
use pathrule_workspace::file_stamp::{self, FileStamp};
use pathrule_workspace::layout::{self, FileRole, SKILL_FILE};
use pathrule_workspace::text_file::{build_read_diagnostic, read_text};
use pathrule_workspace::{discovery, mount};
use rayon::prelude::*;

use super::diagnostics::{build_special_file_diagnostic, build_submodule_diagnostic, build_symlink_diagnostic};
use super::watch::{DirectoryWatcher, FileSystemChanges};
use crate::snapshot::update::SnapshotUpdate;

/// Reading fewer files than this on one thread is faster than starting the thread pool.
const MIN_PARALLEL_FILE_COUNT: usize = 400;

/// The incremental loader for one item directory.
pub(super) struct ItemDirectoryLoader {
    /// The root of the workspace to which the items apply.
    workspace_root: PathBuf,
    directory: PathBuf,
    /// Whether `directory` was on a mount that caches file attributes, at the last full rescan.
    is_on_remote_mount: bool,
    id_prefix: &'static str,
    /// The prefix of each file's path in items and diagnostics.
    display_prefix: String,
    /// A symlink whose target is outside this directory is not followed. Only `.pathrule/` has a boundary.
    symlink_boundary: Option<PathBuf>,
    /// The file id of `directory` at the last refresh. `None` if it was missing or could not be listed.
    directory_id: Option<u64>,
    files: BTreeMap<String, CachedFile>,
    item_count: usize,
    rule_count: usize,
    /// The symlinks and the directories without a watch. No event reports their changes, so each refresh rescans them.
    unwatched_paths: BTreeSet<String>,
}

struct CachedFile {
    /// `None` forces a reload at the next rescan.
    stamp: Option<FileStamp>,
    item: Option<Arc<Item>>,
}

/// The files in one subtree, by relative path. A file that must not be loaded has a diagnostic.
type DirectoryListing = BTreeMap<String, Option<Diagnostic>>;

impl ItemDirectoryLoader {
    /// Creates the loader for `.pathrule/` in the workspace at `root`. Its files are untrusted.
    pub fn from_workspace_root(root: &Path) -> Self {
        let loader = Self::from_user_directory(root, root.join(discovery::PATHRULE_DIRECTORY), "");
        Self { display_prefix: discovery::PATHRULE_DIRECTORY.into(), symlink_boundary: Some(root.into()), ..loader }
    }

    /// Creates the loader for a private `directory`, which need not exist yet. Its item ids start with `id_prefix`.
    pub fn from_user_directory(workspace_root: &Path, directory: PathBuf, id_prefix: &'static str) -> Self {
        Self {
            workspace_root: workspace_root.into(),
            is_on_remote_mount: false,
            display_prefix: directory.to_string_lossy().into(),
            directory,
            id_prefix,
            symlink_boundary: None,
            directory_id: None,
            files: BTreeMap::new(),
            item_count: 0,
            rule_count: 0,
            unwatched_paths: BTreeSet::new(),
        }
    }

    fn is_workspace_directory(&self) -> bool {
        self.symlink_boundary.is_some()
    }

    /// Rescans the paths that `changes` names or that no watch covers, and appends the differences to `updates`.
    ///
    /// Fails only if `.pathrule/` itself cannot be listed. The next call then rescans all of it.
    pub fn collect_updates(
        &mut self,
        changes: &FileSystemChanges,
        watcher: &mut dyn DirectoryWatcher,
        updates: &mut Vec<SnapshotUpdate>,
    ) -> io::Result<()> {
        // No event is reported if the directory was created, or replaced together with its parent.
        let directory_id = fs::metadata(&self.directory).ok().as_ref().map(file_stamp::get_file_id);
        let mut subtrees = std::mem::take(&mut self.unwatched_paths);
        match changes {
            FileSystemChanges::Paths(paths) if directory_id == self.directory_id => {
                subtrees.extend(paths.iter().filter_map(|path| self.get_rescan_path(path)));
            }
            _ => {
                subtrees = BTreeSet::from([String::new()]);
                self.is_on_remote_mount = directory_id.is_some() && mount::is_on_remote_mount(&self.directory);
            }
        }
        self.directory_id = directory_id;
        for subtree in &subtrees {
            let mut ancestors = subtree.match_indices('/').map(|(end, _)| &subtree[..end]).chain([""]);
            if ancestors.any(|ancestor| ancestor != subtree && subtrees.contains(ancestor)) {
                continue;
            }
            let mut listing = DirectoryListing::new();
            if let Err(error) = self.list_files(subtree, None, watcher, &mut listing, &mut Vec::new()) {
                self.directory_id = None;
                return Err(error);
            }
            self.apply_listing(subtree, listing, updates);
        }
        Ok(())
    }

    /// Returns the relative path to rescan for an event at the absolute `path`, or `None` if the event is irrelevant.
    ///
    /// A skill's whole directory is rescanned, because its files are validated together.
    fn get_rescan_path(&self, path: &Path) -> Option<String> {
        let mut names: Vec<_> =
            path.strip_prefix(&self.directory).ok()?.iter().map(|name| name.to_string_lossy()).collect();
        if names.iter().any(|name| layout::is_ignored_file_name(name)) {
            return None;
        }
        if names.first().is_some_and(|name| name.eq_ignore_ascii_case(Kind::Skill.get_directory_name())) {
            names.truncate(2);
        }
        Some(names.join("/"))
    }

    /// Adds the file at `relative_path`, or every file in that directory, to `listing`.
    ///
    /// `file_type` saves a `stat` if it is known. `visited_targets` are the directories entered through symlinks.
    fn list_files(
        &mut self,
        relative_path: &str,
        file_type: Option<fs::FileType>,
        watcher: &mut dyn DirectoryWatcher,
        listing: &mut DirectoryListing,
        visited_targets: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        let path = self.to_absolute_path(relative_path);
        if self.is_on_remote_mount {
            mount::refresh_cached_attributes(&path);
        }
        let Some(mut file_type) = file_type.or_else(|| Some(fs::symlink_metadata(&path).ok()?.file_type())) else {
            return Ok(());
        };
        if file_type.is_symlink() {
            self.unwatched_paths.insert(relative_path.into());
            match self.resolve_symlink(&path, visited_targets) {
                Ok(target_type) => file_type = target_type,
                Err(diagnostic) => {
                    listing.insert(relative_path.into(), Some(diagnostic));
                    return Ok(());
                }
            }
        }
        if !file_type.is_dir() {
            listing.insert(relative_path.into(), (!file_type.is_file()).then(build_special_file_diagnostic));
            return Ok(());
        }
        // The watch is added before the directory is listed, so that a file created in between is not missed.
        if !watcher.watch_directory(&path) {
            self.unwatched_paths.insert(relative_path.into());
        }
        let entries = match fs::read_dir(&path) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) if relative_path.is_empty() && self.is_workspace_directory() => return Err(error),
            // An unreadable private directory is only a diagnostic, so that the repository's rules stay enforced.
            Err(error) => {
                self.unwatched_paths.insert(relative_path.into());
                listing.insert(relative_path.into(), Some(build_read_diagnostic(&error)));
                return Ok(());
            }
        };
        let mut entries = entries.flatten().peekable();
        if entries.peek().is_none() && self.is_workspace_directory() && discovery::is_declared_submodule(&path) {
            // The events of a later checkout name only the directory's children.
            self.unwatched_paths.insert(relative_path.into());
            listing.insert(relative_path.into(), Some(build_submodule_diagnostic()));
        }
        for entry in entries {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if !layout::is_ignored_file_name(&name) {
                let child = if relative_path.is_empty() { name.into() } else { format!("{relative_path}/{name}") };
                self.list_files(&child, entry.file_type().ok(), watcher, listing, visited_targets)?;
            }
        }
        Ok(())
    }

    /// Returns the file type of the target of `symlink`, or the reason that it must not be followed.
    fn resolve_symlink(&self, symlink: &Path, visited_targets: &mut Vec<PathBuf>) -> Result<fs::FileType, Diagnostic> {
        let target = files::resolve_path(symlink);
        if self.symlink_boundary.as_ref().is_some_and(|boundary| !target.starts_with(boundary)) {
            return Err(build_symlink_diagnostic("is outside the workspace"));
        }
        let file_type = fs::metadata(&target).map_err(|error| build_read_diagnostic(&error))?.file_type();
        if file_type.is_dir() {
            if symlink.starts_with(&target) || visited_targets.contains(&target) {
                let message = "cannot follow this symlink: its target is a directory that is already loaded";
                return Err(Diagnostic::new(message, "remove the symlink"));
            }
            visited_targets.push(target);
        }
        Ok(file_type)
    }

    /// Compares `listing` with the cached files in `subtree`, and appends the removed and changed files to `updates`.
    fn apply_listing(&mut self, subtree: &str, mut listing: DirectoryListing, updates: &mut Vec<SnapshotUpdate>) {
        flag_missing_skill_files(&mut listing);
        listing.retain(|file, diagnostic| {
            diagnostic.is_some() || !matches!(layout::classify_file(file), FileRole::SkillAsset | FileRole::Ignored)
        });
        let removed_files: Vec<_> = self
            .files
            .range(subtree.to_owned()..)
            .map(|(file, _)| file)
            .take_while(|file| file.starts_with(subtree))
            .filter(|file| is_within_directory(file, subtree) && !listing.contains_key(*file))
            .cloned()
            .collect();
        for file in removed_files {
            let update = self.build_removal_update(&file);
            self.files.remove(&file);
            self.record_update(update, updates);
        }

        self.enforce_item_limit(&mut listing);
        let load_file =
            |(file, diagnostic): (String, Option<Diagnostic>)| Some((self.load_if_changed(&file, diagnostic)?, file));
        let changed_files: Vec<_> = if listing.len() < MIN_PARALLEL_FILE_COUNT {
            listing.into_iter().filter_map(load_file).collect()
        } else {
            Vec::from_iter(listing).into_par_iter().filter_map(load_file).collect()
        };
        for ((stamp, update), file) in changed_files {
            if stamp.is_none() && update.new_item.is_some() && !update.diagnostics.is_empty() {
                self.unwatched_paths.insert(file.clone());
            }
            self.files.insert(file, CachedFile { stamp, item: update.new_item.clone() });
            self.record_update(update, updates);
        }
    }

    /// Adds a diagnostic to each new item file in `listing` that exceeds the item limit, so that it is not loaded.
    ///
    /// Only rules count toward the limit for rules, so that adding memories or skills cannot disable a rule.
    fn enforce_item_limit(&self, listing: &mut DirectoryListing) {
        if self.item_count + listing.len() <= MAX_WORKSPACE_ITEMS {
            return;
        }
        let (mut new_rules, mut new_non_rules) = (Vec::new(), Vec::new());
        for (file, diagnostic) in listing {
            if diagnostic.is_some() || self.files.get(file).is_some_and(|cached| cached.item.is_some()) {
                continue;
            }
            match layout::classify_file(file) {
                FileRole::Item(Kind::Rule, _) => new_rules.push(diagnostic),
                FileRole::Item(..) => new_non_rules.push(diagnostic),
                _ => {}
            }
        }
        let rule_capacity = MAX_WORKSPACE_ITEMS.saturating_sub(self.rule_count);
        let non_rule_capacity = MAX_WORKSPACE_ITEMS.saturating_sub(self.item_count + new_rules.len());
        let message = format!("the workspace exceeds the limit of {MAX_WORKSPACE_ITEMS} items{ITEM_DISABLED_SUFFIX}");
        for diagnostic in
            new_rules.into_iter().skip(rule_capacity).chain(new_non_rules.into_iter().skip(non_rule_capacity))
        {
            *diagnostic = Some(Diagnostic::new(message.clone(), "remove items, or split the workspace"));
        }
    }

    /// Builds an update that removes the item, configuration and diagnostics that were loaded from `file`.
    fn build_removal_update(&self, file: &str) -> SnapshotUpdate {
        let is_config = self.is_workspace_directory() && layout::classify_file(file) == FileRole::Config;
        SnapshotUpdate {
            file: [&self.display_prefix, file].join(if file.is_empty() { "" } else { "/" }),
            old_item: self.files.get(file).and_then(|cached| cached.item.clone()),
            config: is_config.then(Config::default),
            ..SnapshotUpdate::default()
        }
    }

    /// Loads `file`, and returns its new stamp and update. Returns `None` if its stamp is unchanged.
    ///
    /// If `diagnostic` is set, the update reports it and the file is not read.
    fn load_if_changed(
        &self,
        file: &str,
        diagnostic: Option<Diagnostic>,
    ) -> Option<(Option<FileStamp>, SnapshotUpdate)> {
        let path = self.to_absolute_path(file);
        if diagnostic.is_none()
            && let Some(cached_stamp) = self.files.get(file).and_then(|cached| cached.stamp)
            && fs::metadata(&path).is_ok_and(|metadata| FileStamp::from_metadata(&metadata) == cached_stamp)
        {
            return None;
        }
        let mut update = self.build_removal_update(file);
        let role = layout::classify_file(file);
        let read_result = match (diagnostic, &role) {
            (Some(diagnostic), _) => Err(diagnostic),
            (None, FileRole::Misnamed(diagnostic)) => Err(diagnostic.clone()),
            (None, _) => read_text(&path),
        };
        let (text, mut stamp) = match read_result {
            Ok(content) => content,
            Err(diagnostic) => {
                update.diagnostics = vec![diagnostic.with_file(&update.file)];
                return Some((None, update));
            }
        };
        if let FileRole::Item(kind, id) = role {
            let ParsedItem { item, diagnostics } =
                parse_and_validate_item(kind, &[self.id_prefix, id].concat(), &update.file, &text);
            update.diagnostics = diagnostics;
            if let Some(diagnostic) =
                item.as_ref().and_then(|item| validate_glob_base(&self.workspace_root, item, &text))
            {
                update.diagnostics.push(diagnostic);
                // Creating a directory resolves this diagnostic, so each refresh reloads the file.
                stamp = None;
            }
            update.new_item = item.map(Arc::new);
        } else if let Some(config) = &mut update.config {
            (*config, update.diagnostics) = Config::parse_toml(&text);
        }
        Some((stamp, update))
    }

    /// Adjusts the item counts for `update`, and appends it to `updates`.
    fn record_update(&mut self, update: SnapshotUpdate, updates: &mut Vec<SnapshotUpdate>) {
        if let Some(item) = &update.new_item {
            self.item_count += 1;
            self.rule_count += usize::from(item.kind == Kind::Rule);
        }
        if let Some(item) = &update.old_item {
            self.item_count -= 1;
            self.rule_count -= usize::from(item.kind == Kind::Rule);
        }
        updates.push(update);
    }

    fn to_absolute_path(&self, relative_path: &str) -> PathBuf {
        if relative_path.is_empty() { self.directory.clone() } else { self.directory.join(relative_path) }
    }
}

/// Returns whether `path` is `directory` or one of its descendants.
fn is_within_directory(path: &str, directory: &str) -> bool {
    directory.is_empty() || path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Adds a diagnostic to each Markdown file in `skills/` that has no `SKILL.md` in an ancestor directory.
/// Such a file is probably a misnamed `SKILL.md`.
fn flag_missing_skill_files(listing: &mut DirectoryListing) {
    let skill_directories: BTreeSet<String> = listing
        .keys()
        .filter(|file| matches!(layout::classify_file(file), FileRole::Item(Kind::Skill, _)))
        .filter_map(|file| Some(file.rsplit_once('/')?.0.to_owned()))
        .collect();
    for (file, diagnostic) in listing {
        let belongs_to_skill = || file.match_indices('/').any(|(end, _)| skill_directories.contains(&file[..end]));
        if file.ends_with(".md") && layout::classify_file(file) == FileRole::SkillAsset && !belongs_to_skill() {
            let message = format!("this file's directory has no {SKILL_FILE}");
            *diagnostic = Some(Diagnostic::new(message, format!("rename the file to {SKILL_FILE}")));
        }
    }
}
