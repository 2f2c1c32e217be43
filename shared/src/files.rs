//! Atomic writes, private directories, file locks and path resolution.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

/// The name prefix of the temporary file of an atomic write. It distinguishes that file from other programs' files.
pub const TEMPORARY_FILE_PREFIX: &str = ".tmp-pathrule-";

/// Replaces the content of `file` with `bytes`, so that a reader sees either the old or the new content.
///
/// Creates missing parent directories, follows symlinks, and preserves the permissions of an existing file.
pub fn write_atomically(file: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with_permissions(file, bytes, None)
}

/// Writes `file` like [`write_atomically`], with `permissions` if given. They are set before `bytes` reach the disk.
pub fn write_with_permissions(file: &Path, bytes: &[u8], permissions: Option<fs::Permissions>) -> io::Result<()> {
    let file = resolve_path(file);
    let directory = file.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let permissions = match permissions.or_else(|| Some(fs::metadata(&file).ok()?.permissions())) {
        Some(permissions) => FilePermissions::Exact(permissions),
        None => FilePermissions::UnixMode(0o666),
    };
    replace_file(&file, bytes, ReplaceOptions { temporary_directory: directory, permissions, should_sync: true })
}

/// The permissions of the file that [`replace_file`] creates.
pub enum FilePermissions {
    /// These permissions, regardless of the umask.
    Exact(fs::Permissions),
    /// On Unix, this mode without the bits in the umask. On Windows, the default permissions.
    UnixMode(u32),
}

/// The options of [`replace_file`].
pub struct ReplaceOptions<'a> {
    /// The directory of the temporary file. It must be on the same file system as the destination.
    pub temporary_directory: &'a Path,
    /// The permissions of the new file, which are set before its content is written.
    pub permissions: FilePermissions,
    /// Whether to flush the content to disk first. Without this, a crash after the rename can leave an empty file.
    pub should_sync: bool,
}

/// Writes `bytes` to a temporary file, and renames it to `file`, whose directory must exist. If `file` is a symlink,
/// the symlink itself is replaced.
pub fn replace_file(file: &Path, bytes: &[u8], options: ReplaceOptions) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if let FilePermissions::UnixMode(mode) = options.permissions {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    }
    let mut temporary = builder.prefix(TEMPORARY_FILE_PREFIX).tempfile_in(options.temporary_directory)?;
    if let FilePermissions::Exact(permissions) = options.permissions {
        temporary.as_file().set_permissions(permissions)?;
    }
    temporary.write_all(bytes)?;
    if options.should_sync {
        temporary.as_file().sync_data()?;
    }
    temporary.persist(file)?;
    Ok(())
}

/// Creates `directory` and its missing ancestors, accessible only to the current user on Unix.
pub fn create_private_directory(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

/// Locks `file` exclusively until the returned handle is dropped, creating it with owner-only permissions if necessary.
/// Fails with `WouldBlock` if it is still locked after `timeout`.
pub fn acquire_file_lock(file: &Path, timeout: Duration) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.create(true).truncate(false).write(true).open(file)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started.elapsed() < timeout => {
                std::thread::sleep(Duration::from_millis(1))
            }
            result => return result.map(|()| file).map_err(Into::into),
        }
    }
}

/// Returns the path that a write to `path` would modify. Resolves symlinks, `..` and letter case in the part that
/// exists, and appends the remaining components unchanged.
pub fn resolve_path(path: &Path) -> PathBuf {
    resolve_with_symlink_limit(path, MAX_SYMLINK_DEPTH)
}

const MAX_SYMLINK_DEPTH: u8 = 40;

fn resolve_with_symlink_limit(path: &Path, remaining_symlinks: u8) -> PathBuf {
    let existing = path.ancestors().find_map(|ancestor| Some((ancestor, dunce::canonicalize(ancestor).ok()?)));
    let (existing_ancestor, mut resolved) = existing.unwrap_or((Path::new(""), PathBuf::new()));
    let mut rest = path.strip_prefix(existing_ancestor).unwrap_or(path).components();
    let mut missing_depth = 0;
    while let Some(component) = rest.next() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
                missing_depth -= 1;
                if missing_depth == 0 && remaining_symlinks > 0 {
                    return resolve_with_symlink_limit(&resolved.join(rest.as_path()), remaining_symlinks - 1);
                }
            }
            name => {
                // A dangling symlink cannot be canonicalized, but a write still follows it.
                if missing_depth == 0
                    && remaining_symlinks > 0
                    && let Ok(target) = fs::read_link(resolved.join(name))
                {
                    let redirected: PathBuf = resolved.join(target).components().chain(rest).collect();
                    return resolve_with_symlink_limit(&redirected, remaining_symlinks - 1);
                }
                resolved.push(name);
                missing_depth += 1;
            }
        }
    }
    resolved
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn resolve_path_follows_symlinks_and_preserves_missing_components() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let root = resolve_path(temporary_directory.path());
        fs::create_dir_all(root.join("real/deep")).unwrap();
        symlink("real/deep", root.join("link")).unwrap();
        symlink("real/new.ts", root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        for (input, expected) in [
            ("link/a/b.ts", "real/deep/a/b.ts"),
            ("link/../x", "real/x"),
            ("missing/../link/x", "real/deep/x"),
            ("dangling", "real/new.ts"),
            ("loop", "loop"),
        ] {
            assert_eq!(resolve_path(&root.join(input)), root.join(expected), "{input}");
        }
    }
}
