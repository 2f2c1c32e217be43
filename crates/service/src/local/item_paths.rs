//! Maps item ids to files in the three writable item directories, without reading any other item.

use std::fs;
use std::path::{Path, PathBuf};

use pathrule_format::text::fold_case;
use pathrule_shared::layer::Layer;
use pathrule_shared::{Item, Kind, StateDirectory, files};
use pathrule_workspace::discovery::PATHRULE_DIRECTORY;
use pathrule_workspace::layout;
use pathrule_workspace::layout::has_markdown_extension;
use pathrule_workspace::state_directory::get_personal_directories;
use pathrule_workspace::text_file::read_text;

use crate::types::{ErrorCode, Result, ServiceError, StoredItem};

/// The repository, personal and global item directories of the workspace at `root`, in that order.
pub(super) struct ItemDirectories {
    root: PathBuf,
    directories: [(Layer, PathBuf); 3],
}

impl ItemDirectories {
    pub fn new(root: &Path, state_directory: &StateDirectory) -> Self {
        let [personal, global] = get_personal_directories(root, state_directory);
        let directories =
            [(Layer::Repo, root.join(PATHRULE_DIRECTORY)), (Layer::Personal, personal), (Layer::Global, global)];
        Self { root: root.into(), directories }
    }

    /// Returns each directory's value in the `shelf` column of the history database.
    pub fn get_database_keys(&self) -> [String; 3] {
        self.directories.each_ref().map(|(_, directory)| directory.to_string_lossy().into())
    }

    /// Returns the layer of the directory that has `database_key`.
    pub fn find_layer(&self, database_key: &str) -> Option<Layer> {
        let (layer, _) = self.directories.iter().find(|(_, directory)| directory.to_string_lossy() == database_key)?;
        Some(*layer)
    }

    /// Returns the canonical location of the item `id`, or `None` if `id` is not valid in `layer`.
    pub fn build_location(&self, layer: Layer, kind: Kind, id: &str) -> Option<ItemLocation> {
        let (_, item_directory) = self.directories.iter().find(|(directory_layer, _)| *directory_layer == layer)?;
        Some(ItemLocation {
            id: id.into(),
            kind,
            item_directory: item_directory.clone(),
            file: layout::get_item_absolute_path(item_directory, kind, id.strip_prefix(layer.get_id_prefix())?)?,
            root: (layer == Layer::Repo).then(|| self.root.clone()),
        })
    }

    /// Returns the first canonical location of `id` at which a file exists. Rules take precedence, as in a snapshot.
    pub fn find_location(&self, id: &str) -> Option<ItemLocation> {
        for &kind in Kind::ALL {
            for &layer in Layer::ALL {
                if let Some(location) = self.build_location(layer, kind, id)
                    && location.file.is_file()
                    && !location.has_case_mismatch()
                {
                    return Some(location);
                }
            }
        }
        None
    }

    /// Returns the location of a snapshot's `item`, or `None` if its file is outside these directories.
    pub fn locate_snapshot_item(&self, item: &Item) -> Option<ItemLocation> {
        let file = self.root.join(&item.file);
        let (layer, _) = self.directories.iter().find(|(_, directory)| file.starts_with(directory))?;
        Some(ItemLocation { file, ..self.build_location(*layer, item.kind, &item.id)? })
    }

    /// Lists the names that a new item in `layer` cannot have, case-folded and without `.md`. No file is read.
    pub fn list_used_names(&self, layer: Layer) -> Vec<String> {
        let [repository, personal, global] = self.directories.each_ref().map(|(_, directory)| directory.clone());
        let item_directories = match layer {
            Layer::Repo => vec![repository],
            // A global item must not shadow a personal item of any repository.
            Layer::Global => {
                list_directory_entries(global.parent().unwrap_or(&global)).map(|entry| entry.path()).collect()
            }
            _ => vec![personal, global],
        };
        let mut names = Vec::new();
        for item_directory in &item_directories {
            for kind_directory in list_directory_entries(item_directory).filter(is_kind_directory) {
                for entry in list_directory_entries(&kind_directory.path()) {
                    let mut name = fold_case(&entry.file_name().to_string_lossy());
                    name.truncate(name.strip_suffix(".md").unwrap_or(&name).len());
                    names.push(name);
                }
            }
        }
        names
    }
}

/// Returns whether `entry` is named `rules`, `memories` or `skills`, ignoring case.
fn is_kind_directory(entry: &fs::DirEntry) -> bool {
    Kind::ALL.iter().any(|kind| entry.file_name().eq_ignore_ascii_case(kind.get_directory_name()))
}

/// Lists the entries of `directory`, and ignores I/O errors.
pub(super) fn list_directory_entries(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// The path of one item's file, which need not exist.
pub(super) struct ItemLocation {
    pub id: String,
    pub kind: Kind,
    /// The item directory that contains `file`.
    pub item_directory: PathBuf,
    pub file: PathBuf,
    /// The workspace root. Set only for a repository item, because a repository's symlinks are untrusted.
    root: Option<PathBuf>,
}

impl ItemLocation {
    /// Returns the path in the format of `Item::file`: relative for a repository item, and absolute otherwise.
    pub fn to_display_path(&self) -> String {
        match self.root.as_ref().and_then(|root| self.file.strip_prefix(root).ok()) {
            Some(relative_path) => relative_path.to_string_lossy().replace('\\', "/"),
            None => self.file.to_string_lossy().into(),
        }
    }

    /// Returns whether the file on disk differs in case, as when a case-insensitive file system opens `a.md` for `A`.
    fn has_case_mismatch(&self) -> bool {
        let resolved_file = files::resolve_path(&self.file);
        let (requested, resolved) = (self.file.to_string_lossy(), resolved_file.to_string_lossy());
        requested != resolved && fold_case(&requested) == fold_case(&resolved)
    }

    /// Reads and parses the file. Fails if a repository item resolves to a path outside the workspace.
    pub fn read_item(&self) -> Result<StoredItem> {
        if self.root.as_ref().is_some_and(|root| !files::resolve_path(&self.file).starts_with(root)) {
            return Err(self.build_symlink_error("leads out of the workspace"));
        }
        let display_path = self.to_display_path();
        let (text, _) = read_text(&self.file).map_err(|diagnostic| {
            ServiceError::new(ErrorCode::Failed, format!("{display_path}: {}; {}", diagnostic.message, diagnostic.hint))
        })?;
        Ok(StoredItem::from_text(self.kind, &self.id, &display_path, text))
    }

    /// Fails if a symlink redirects a repository item to anything but a Markdown file that is inside the workspace, and
    /// outside `.git` and `.pathrule`.
    pub fn check_writable(&self) -> Result<()> {
        let Some(root) = &self.root else { return Ok(()) };
        let target = files::resolve_path(&self.file);
        let Ok(relative_path) = target.strip_prefix(root) else {
            return Err(self.build_symlink_error("leads out of the workspace"));
        };
        let is_redirected = fold_case(&target.to_string_lossy()) != fold_case(&self.file.to_string_lossy());
        let is_document = has_markdown_extension(&target)
            && !relative_path.iter().any(|name| name == ".git" || name == PATHRULE_DIRECTORY);
        if is_redirected && !is_document {
            return Err(self.build_symlink_error(&format!("is a symlink to {}", relative_path.display())));
        }
        Ok(())
    }

    fn build_symlink_error(&self, reason: &str) -> ServiceError {
        ServiceError::invalid_arguments(format!(
            "{} {reason}, so it is not accessed; replace the symlink with a copy",
            self.to_display_path()
        ))
    }
}
