//! The [`FileSystem`] of the host.

#![expect(clippy::disallowed_methods, reason = "this is the only module of the crate that accesses the disk")]

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use pathrule_shared::files;
use pathrule_workspace::discovery;
use walkdir::WalkDir;

use super::interface::{DirectoryEntries, DirectoryEntry, FileSystem, FileType};

const MAX_READ_BYTES: u64 = 1 << 20;
/// Large directories that a search does not descend into.
const UNSEARCHED_DIRECTORIES: [&str; 2] = [".git", "node_modules"];

/// Reads the host's disk and environment.
#[derive(Debug)]
pub(crate) struct DiskFileSystem;

impl FileSystem for DiskFileSystem {
    fn get_file_type(&self, path: &Path) -> Option<FileType> {
        fs::metadata(path).ok().map(to_file_type)
    }

    fn get_file_type_no_follow(&self, path: &Path) -> Option<FileType> {
        fs::symlink_metadata(path).ok().map(to_file_type)
    }

    fn read_small_file(&self, path: &Path) -> Option<Vec<u8>> {
        let metadata = fs::metadata(path).ok()?;
        // Files in `/proc` report a length of 0 regardless of their content.
        if !metadata.is_file() || !(1..MAX_READ_BYTES).contains(&metadata.len()) {
            return None;
        }
        fs::read(path).ok()
    }

    fn resolve_path(&self, path: &Path) -> PathBuf {
        files::resolve_path(path)
    }

    fn walk_for_wildcard(&self, start: &Path, max_depth: usize, includes_hidden: bool) -> DirectoryEntries {
        let entries = WalkDir::new(start).max_depth(max_depth).into_iter().filter_entry(move |entry| {
            entry.depth() == 0 || includes_hidden || !entry.file_name().to_string_lossy().starts_with('.')
        });
        Box::new(entries.flatten().map(|entry| DirectoryEntry {
            depth: entry.depth(),
            is_directory: entry.file_type().is_dir(),
            path: entry.into_path(),
        }))
    }

    fn walk_for_search(&self, start: &Path, max_depth: usize, skips_ignored: bool) -> DirectoryEntries {
        let mut builder = WalkBuilder::new(start);
        builder.standard_filters(skips_ignored).hidden(false).max_depth(Some(max_depth));
        builder.filter_entry(|entry| {
            entry.depth() == 0 || !UNSEARCHED_DIRECTORIES.iter().any(|name| entry.file_name() == *name)
        });
        Box::new(builder.build().flatten().map(|entry| DirectoryEntry {
            depth: entry.depth(),
            is_directory: entry.file_type().is_some_and(|file_type| file_type.is_dir()),
            path: entry.into_path(),
        }))
    }

    fn find_workspace_root<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        discovery::find_workspace_root(path).ok()?
    }

    fn find_repository_root<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        discovery::find_repository_root(path)
    }

    fn get_home_directory(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }

    fn get_temporary_directory(&self) -> PathBuf {
        std::env::temp_dir()
    }
}

fn to_file_type(metadata: Metadata) -> FileType {
    if metadata.is_file() {
        FileType::File
    } else if metadata.is_dir() {
        FileType::Directory
    } else if metadata.is_symlink() {
        FileType::Symlink
    } else {
        FileType::Other
    }
}
