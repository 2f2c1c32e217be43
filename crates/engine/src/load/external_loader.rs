//! Loads the external rules of the requested directories, and reloads those that change.
//!
//! Refreshing a directory costs one `stat`, which detects new entries, and one more for each loaded file. If a
//! directory needs many, its tool directories are watched instead. Source directories are never watched.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathrule_format::config::SkipFilter;
use pathrule_shared::external::ActivationMode;
use pathrule_shared::{Item, WorkspacePath};
use pathrule_workspace::discovery;
use pathrule_workspace::file_stamp::{self, FileStamp, StampedPath};
use pathrule_workspace::text_file::read_text;

use super::directory_scan::{DirectoryScan, DiscoveredRuleFile, has_no_special_entries};
use super::exclusions::{self, LazyGitignore};
use super::watch::{DirectoryWatcher, FileSystemChanges};
use crate::external::{formats, imports, parse};
use crate::snapshot::update::SnapshotUpdate;

/// A directory that polls more paths than this on each refresh switches to watches.
const MAX_POLLED_PATHS: usize = 4;
/// The maximum number of watched directories in one workspace.
const MAX_WATCHES: usize = 400;

/// The incremental loader for the external rules of one workspace.
pub struct ExternalRuleLoader {
    root: PathBuf,
    skip_filter: SkipFilter,
    directories: BTreeMap<WorkspacePath, DirectoryState>,
    /// The active watches, by absolute path.
    watches: BTreeMap<PathBuf, Watch>,
    /// The number of refreshes. A common ancestor of several paths is checked once per generation.
    generation: u64,
}

/// A watch on a tool directory or one of its subdirectories.
struct Watch {
    /// The file id of the watched directory, which changes if the directory is replaced.
    file_id: u64,
    /// The directory that the watched rule files apply to.
    owner: WorkspacePath,
}

/// The cached scan of one directory.
#[derive(Default)]
struct DirectoryState {
    /// The directory's stamp at the last scan. `None` forces a rescan.
    stamp: Option<FileStamp>,
    /// The paths whose changes no watch reports.
    polled_paths: Vec<StampedPath>,
    /// Whether the last scan was allowed to add watches.
    had_watcher: bool,
    is_workspace_boundary: bool,
    gitignore: Option<LazyGitignore>,
    files: BTreeMap<String, CachedRuleFile>,
    /// The loader's generation at the last check.
    generation: u64,
}

impl DirectoryState {
    fn needs_watches(&self) -> bool {
        self.had_watcher || self.polled_paths.len() > MAX_POLLED_PATHS
    }
}

struct CachedRuleFile {
    /// The file's stamp, followed by those of its imports. An empty list forces a reload.
    stamped_paths: Vec<StampedPath>,
    item: Option<Arc<Item>>,
}

impl CachedRuleFile {
    fn is_unchanged(&self) -> bool {
        !self.stamped_paths.is_empty() && self.stamped_paths.iter().all(StampedPath::is_unchanged)
    }
}

impl ExternalRuleLoader {
    pub(super) fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            skip_filter: SkipFilter::default(),
            directories: BTreeMap::new(),
            watches: BTreeMap::new(),
            generation: 0,
        }
    }

    /// Marks the directories that `changes` affects, so that their next refresh rescans them.
    pub(super) fn invalidate_changed_paths(&mut self, changes: &FileSystemChanges) {
        let mut invalidate_owner = |watch: &Watch| {
            if let Some(state) = self.directories.get_mut(&watch.owner) {
                state.stamp = None;
            }
        };
        let FileSystemChanges::Paths(paths) = changes else {
            for watch in std::mem::take(&mut self.watches).values() {
                invalidate_owner(watch);
            }
            return;
        };
        for path in paths {
            for watch in path.ancestors().take(2).filter_map(|directory| self.watches.get(directory)) {
                invalidate_owner(watch);
            }
            // A directory that was deleted and recreated can reuse its file id, but its watch is lost.
            if self.watches.contains_key(path) {
                self.watches.retain(|watched_path, _| !watched_path.starts_with(path));
            }
        }
    }

    /// Sets the filter from `config.toml`. If it changed, appends a removal to `updates` for every loaded file.
    pub(super) fn apply_skip_config(&mut self, skip_filter: &SkipFilter, updates: &mut Vec<SnapshotUpdate>) {
        if *skip_filter != self.skip_filter {
            self.skip_filter = skip_filter.clone();
            self.remove_subtree(&WorkspacePath::new_root(), updates);
        }
    }

    /// Returns the directories that had rule files at their last scan.
    pub fn iter_rule_directories(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.directories.iter().filter(|(_, state)| !state.files.is_empty()).map(|(directory, _)| directory)
    }

    /// Refreshes the rule files of `paths` and their ancestors, and appends the changes to `updates`.
    ///
    /// If `watcher` is `None`, no watch is added.
    pub fn refresh_ancestors<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a WorkspacePath>,
        mut watcher: Option<&mut (dyn DirectoryWatcher + 'static)>,
        updates: &mut Vec<SnapshotUpdate>,
    ) {
        self.generation += 1;
        for path in paths {
            let ancestors: Vec<_> = path.iter_ancestors().collect();
            for directory in ancestors.into_iter().rev() {
                if !self.refresh_directory(directory, watcher.as_deref_mut(), updates) {
                    break;
                }
            }
        }
    }

    /// Rescans `directory` if it changed. Returns whether its descendants can have rules of this workspace.
    fn refresh_directory(
        &mut self,
        directory: &str,
        mut watcher: Option<&mut (dyn DirectoryWatcher + 'static)>,
        updates: &mut Vec<SnapshotUpdate>,
    ) -> bool {
        let state = self.directories.get_mut(directory);
        match &state {
            Some(state) if state.generation == self.generation => return !state.is_workspace_boundary,
            None if exclusions::is_excluded_directory(directory.rsplit('/').next().unwrap_or_default()) => {
                return false;
            }
            _ => {}
        }
        if !state.as_ref().is_some_and(|state| state.needs_watches()) {
            watcher = None;
        }
        let metadata = fs::symlink_metadata(self.root.join(&directory[1..])).ok().filter(Metadata::is_dir);
        if state.is_none() && metadata.is_none() {
            return false;
        }
        if let (Some(state), Some(metadata)) = (state, &metadata)
            && state.stamp == Some(FileStamp::from_metadata(metadata))
            && (watcher.is_none() || state.had_watcher)
            && state.polled_paths.iter().all(StampedPath::is_unchanged)
        {
            state.generation = self.generation;
            return !state.is_workspace_boundary;
        }
        // Parsing alters a name that contains a backslash, so such a directory cannot be represented.
        let Some(directory) = WorkspacePath::parse_path(directory).ok().filter(|parsed| parsed.as_str() == directory)
        else {
            return false;
        };
        let Some(metadata) = metadata else {
            self.remove_subtree(&directory, updates);
            return false;
        };
        self.rescan_directory(directory, metadata, watcher, updates)
    }

    /// Scans `directory` and loads its changed rule files. Returns `false` if it is the root of another workspace.
    fn rescan_directory(
        &mut self,
        directory: WorkspacePath,
        metadata: Metadata,
        mut watcher: Option<&mut (dyn DirectoryWatcher + 'static)>,
        updates: &mut Vec<SnapshotUpdate>,
    ) -> bool {
        let path = directory.to_absolute_path(&self.root);
        let mut state = DirectoryState {
            stamp: FileStamp::from_stable_metadata(&metadata),
            had_watcher: watcher.is_some(),
            generation: self.generation,
            ..DirectoryState::default()
        };
        let had_no_special_entries = self
            .directories
            .get(&directory)
            .is_none_or(|old_state| old_state.files.is_empty() && old_state.gitignore.is_none());
        if had_no_special_entries && has_no_special_entries(&path, &metadata) {
            self.directories.insert(directory, state);
            return true;
        }
        if !directory.is_root() && discovery::is_workspace_boundary(&path) {
            self.remove_subtree(&directory, updates);
            self.directories.insert(directory, DirectoryState { is_workspace_boundary: true, ..state });
            return false;
        }
        let mut old_state = self.directories.remove(&directory).unwrap_or_default();
        let had_gitignore = old_state.gitignore.is_some();
        state.gitignore = old_state.gitignore.filter(|gitignore| gitignore.stamped_path.is_unchanged());
        if state.gitignore.is_none() {
            state.gitignore = LazyGitignore::from_directory(&path);
            if had_gitignore || state.gitignore.is_some() {
                self.invalidate_subtree(&directory);
            }
        }

        let watches = &mut self.watches;
        let mut add_watch = |path: &Path, metadata: &Metadata| {
            let file_id = file_stamp::get_file_id(metadata);
            let is_watched = watches.get(path).is_some_and(|watch| watch.file_id == file_id)
                || watches.len() < MAX_WATCHES && watcher.as_mut().is_some_and(|watcher| watcher.watch_directory(path));
            if is_watched {
                watches.insert(path.into(), Watch { file_id, owner: directory.clone() });
            }
            is_watched
        };
        let DirectoryScan { mut files, stamped_paths, .. } =
            DirectoryScan::scan_directory(&self.root, &directory, metadata, &mut add_watch);
        state.polled_paths = stamped_paths;
        if let Some(gitignore) = &state.gitignore {
            state.polled_paths.push(gitignore.stamped_path.clone());
        }
        if !files.is_empty() && self.is_ignored(&directory) {
            files.clear();
        }
        for (file, discovered) in files {
            // A watch covers the file itself, but not its imports.
            let watched_count = usize::from(discovered.is_watched);
            let loaded = self.load_rule_file(&directory, &file, discovered, old_state.files.remove(&file), updates);
            state.polled_paths.extend(loaded.stamped_paths.iter().skip(watched_count).cloned());
            state.files.insert(file, loaded);
        }
        updates.extend(old_state.files.into_iter().map(build_removal_update));
        self.directories.insert(directory, state);
        true
    }

    /// Returns whether git ignores `directory` or one of its ancestors.
    fn is_ignored(&self, directory: &WorkspacePath) -> bool {
        let ancestors: Vec<_> = directory.iter_ancestors().collect();
        ancestors.iter().enumerate().any(|(index, ancestor)| {
            let gitignores =
                ancestors[index + 1..].iter().filter_map(|parent| self.directories.get(*parent)?.gitignore.as_ref());
            LazyGitignore::is_directory_ignored(gitignores, &self.root.join(&ancestor[1..]))
        })
    }

    /// Returns `cached` if it is unchanged. Otherwise reads `file` and appends the result to `updates`.
    fn load_rule_file(
        &self,
        directory: &WorkspacePath,
        file: &str,
        discovered: DiscoveredRuleFile,
        cached: Option<CachedRuleFile>,
        updates: &mut Vec<SnapshotUpdate>,
    ) -> CachedRuleFile {
        let DiscoveredRuleFile { location, diagnostic, .. } = discovered;
        let old_item = match cached {
            Some(cached) if diagnostic.is_none() && cached.is_unchanged() => return cached,
            Some(cached) => cached.item,
            None => None,
        };
        let mut stamped_paths = Vec::new();
        let read_result = match diagnostic {
            Some(diagnostic) => Err(diagnostic),
            None => {
                let path = self.root.join(file);
                stamped_paths.push(StampedPath::from_path(path.clone()));
                read_text(&path)
            }
        };
        let is_skipped = self.skip_filter.matches_file(location.format, file);
        let (item, mut diagnostics) = match read_result {
            Ok((text, _)) => {
                let (mut item, diagnostics) = parse::parse_external_item(location, directory, file, &text);
                if formats::supports_imports(location.format) {
                    imports::resolve_imports(&self.root, &mut item, &mut stamped_paths);
                }
                if is_skipped && let Some(source) = &mut item.external_source {
                    source.activation_mode = ActivationMode::Off;
                }
                (Some(Arc::new(item)), diagnostics)
            }
            Err(diagnostic) => (None, vec![diagnostic.with_file(file)]),
        };
        if is_skipped {
            diagnostics.clear();
        }
        updates.push(SnapshotUpdate { file: file.into(), old_item, new_item: item.clone(), config: None, diagnostics });
        CachedRuleFile { stamped_paths, item }
    }

    /// Forces a rescan of `directory` and its descendants at their next refresh.
    fn invalidate_subtree(&mut self, directory: &WorkspacePath) {
        for (path, state) in &mut self.directories {
            if directory.contains_path(path) {
                state.stamp = None;
            }
        }
    }

    /// Removes `directory` and its descendants from the cache, and appends a removal to `updates` for each file.
    fn remove_subtree(&mut self, directory: &WorkspacePath, updates: &mut Vec<SnapshotUpdate>) {
        let removed = self.directories.extract_if(directory.clone().., |path, _| directory.contains_path(path));
        updates.extend(removed.flat_map(|(_, state)| state.files).map(build_removal_update));
    }
}

fn build_removal_update((file, cached): (String, CachedRuleFile)) -> SnapshotUpdate {
    SnapshotUpdate { file, old_item: cached.item, ..SnapshotUpdate::default() }
}
