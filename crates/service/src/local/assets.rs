//! Assets are what the trash stores in addition to an item's text: the mode or symlink target of the item file, and the
//! other entries of a skill's directory. This module collects, removes and restores them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use pathrule_shared::{Kind, files, word_enum};
use pathrule_workspace::layout::SKILL_FILE;
use pathrule_workspace::text_file::read_text;
use walkdir::{DirEntry, WalkDir};

use self::platform::{create_symlink, get_file_mode, mode_to_permissions};
use super::item_paths::ItemLocation;
use crate::types::{Result, ServiceError};

/// The maximum total size of one skill's assets.
const MAX_TOTAL_ASSET_BYTES: u64 = 256 << 20;
/// The name of the asset that describes the item file itself, whose text is stored in the revision.
const ITEM_FILE_ASSET_NAME: &str = ".";

word_enum! {
    /// The file type of an asset.
    AssetType { File = "file", Symlink = "link", Directory = "folder" }
}

/// One file, symlink or directory of a deleted item.
pub(super) struct Asset {
    /// The path relative to the skill's directory, or [`ITEM_FILE_ASSET_NAME`].
    pub name: String,
    pub asset_type: AssetType,
    /// The content of a file, or the target of a symlink.
    pub bytes: Vec<u8>,
    /// The Unix permission bits. `None` on Windows.
    pub mode: Option<u32>,
}

impl Asset {
    fn get_permissions(&self) -> Option<fs::Permissions> {
        self.mode.and_then(mode_to_permissions)
    }

    fn get_symlink_target(&self) -> PathBuf {
        String::from_utf8_lossy(&self.bytes).into_owned().into()
    }
}

/// Reads the assets of the item at `location`.
pub(super) fn collect_assets(location: &ItemLocation) -> Result<Vec<Asset>> {
    let mut assets = if location.kind == Kind::Skill { collect_skill_assets(location)? } else { Vec::new() };
    let (asset_type, bytes) = match read_symlink_target(&location.file) {
        Ok(target) => (AssetType::Symlink, target),
        Err(_) => (AssetType::File, Vec::new()),
    };
    let metadata = location.file.metadata().with_context(|| format!("cannot read {}", location.to_display_path()))?;
    assets.push(Asset { name: ITEM_FILE_ASSET_NAME.into(), asset_type, bytes, mode: get_file_mode(&metadata) });
    Ok(assets)
}

/// Reads the directory of `skill` in pre-order. A nested skill is a separate item, and is excluded.
///
/// Fails if the directory is a symlink, exceeds [`MAX_TOTAL_ASSET_BYTES`], or contains a name that is not UTF-8.
fn collect_skill_assets(skill: &ItemLocation) -> Result<Vec<Asset>> {
    let directory = get_parent_directory(&skill.file);
    let build_error = |reason: &str| {
        let file = skill.to_display_path();
        ServiceError::invalid_arguments(format!("the directory of {file} {reason}; remove it manually"))
    };
    if directory.is_symlink() {
        return Err(build_error("is a symlink"));
    }
    let is_asset = |entry: &DirEntry| {
        if entry.file_type().is_dir() {
            entry.depth() == 0 || !entry.path().join(SKILL_FILE).exists()
        } else {
            entry.path() != skill.file
        }
    };
    let mut assets = Vec::new();
    let mut total_bytes = 0;
    for entry in WalkDir::new(directory).into_iter().filter_entry(is_asset) {
        let entry = entry.with_context(|| format!("cannot read the skill directory {}", directory.display()))?;
        let path = entry.path();
        let describe_read_error = || format!("cannot read {}", path.display());
        let metadata = path.symlink_metadata().with_context(describe_read_error)?;
        total_bytes += metadata.len();
        if total_bytes > MAX_TOTAL_ASSET_BYTES {
            return Err(build_error("exceeds the trash limit of 256 MiB"));
        }
        let Some(name) = path.strip_prefix(directory).ok().and_then(Path::to_str) else {
            return Err(build_error("contains a file name that is not UTF-8"));
        };
        let (asset_type, bytes) = if entry.file_type().is_dir() {
            (AssetType::Directory, Vec::new())
        } else if entry.file_type().is_file() {
            (AssetType::File, fs::read(path).with_context(describe_read_error)?)
        } else {
            (AssetType::Symlink, read_symlink_target(path).with_context(describe_read_error)?)
        };
        assets.push(Asset { name: name.into(), asset_type, bytes, mode: get_file_mode(&metadata) });
    }
    Ok(assets)
}

/// Removes `assets`, and then the directory of `skill_file`. Errors are ignored, so a non-empty directory remains.
pub(super) fn remove_assets(skill_file: &Path, assets: &[Asset]) {
    let directory = get_parent_directory(skill_file);
    for asset in assets.iter().rev().filter(|asset| asset.name != ITEM_FILE_ASSET_NAME) {
        let path = directory.join(&asset.name);
        _ = if asset.asset_type == AssetType::Directory { fs::remove_dir(path) } else { fs::remove_file(path) };
    }
    _ = fs::remove_dir(directory);
}

/// Restores `assets`, and then writes `text` to `file`. In this order, a skill is never loaded without its assets.
pub(super) fn write_item_with_assets(file: &Path, text: &str, assets: &[Asset]) -> io::Result<()> {
    restore_skill_assets(file, assets)?;
    let directory = get_parent_directory(file);
    fs::create_dir_all(directory)?;
    let item_asset = assets.iter().find(|asset| asset.name == ITEM_FILE_ASSET_NAME);
    // If the symlink's target was modified or deleted, the item is restored as a regular file and the target is untouched.
    if let Some(asset) = item_asset
        && asset.asset_type == AssetType::Symlink
        && has_file_content(&directory.join(asset.get_symlink_target()), text)
    {
        return create_symlink(&asset.get_symlink_target(), file);
    }
    files::write_with_permissions(file, text.as_bytes(), item_asset.and_then(Asset::get_permissions))
}

/// Recreates `assets` next to `skill_file`. Skips a path that exists, or that resolves outside the skill's directory.
fn restore_skill_assets(skill_file: &Path, assets: &[Asset]) -> io::Result<()> {
    for asset in assets.iter().filter(|asset| asset.name != ITEM_FILE_ASSET_NAME) {
        let directory = files::resolve_path(get_parent_directory(skill_file));
        let path = directory.join(&asset.name);
        if path.symlink_metadata().is_ok() || !files::resolve_path(&path).starts_with(&directory) {
            continue;
        }
        fs::create_dir_all(get_parent_directory(&path))?;
        match asset.asset_type {
            AssetType::Directory => {
                fs::create_dir(&path)?;
                // The owner needs full access to restore the directory's entries.
                if let Some(permissions) = asset.mode.and_then(|mode| mode_to_permissions(mode | 0o700)) {
                    fs::set_permissions(&path, permissions)?;
                }
            }
            AssetType::Symlink => create_symlink(&asset.get_symlink_target(), &path)?,
            AssetType::File => files::write_with_permissions(&path, &asset.bytes, asset.get_permissions())?,
        }
    }
    Ok(())
}

fn has_file_content(file: &Path, expected: &str) -> bool {
    file.is_file() && read_text(file).is_ok_and(|(text, _)| text == expected)
}

fn read_symlink_target(symlink: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_link(symlink)?.into_os_string().into_encoded_bytes())
}

fn get_parent_directory(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(unix)]
mod platform {
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;
    use std::{fs, io};

    pub fn get_file_mode(metadata: &fs::Metadata) -> Option<u32> {
        Some(metadata.permissions().mode() & 0o777)
    }

    pub fn mode_to_permissions(mode: u32) -> Option<fs::Permissions> {
        Some(fs::Permissions::from_mode(mode))
    }

    pub fn create_symlink(target: &Path, symlink: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, symlink)
    }
}

#[cfg(windows)]
mod platform {
    use std::path::Path;
    use std::{fs, io};

    pub fn get_file_mode(_: &fs::Metadata) -> Option<u32> {
        None
    }

    pub fn mode_to_permissions(_: u32) -> Option<fs::Permissions> {
        None
    }

    pub fn create_symlink(target: &Path, symlink: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(target, symlink)
    }
}
