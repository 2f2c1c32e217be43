//! Detects file systems that can change without this kernel's knowledge: FUSE, NFS, SMB, 9p, virtiofs and the like.
//! They accept an inotify watch but report no event for such a change, and they cache file attributes.

use std::path::Path;

/// The `statfs` types of the file systems to which only this kernel writes.
#[cfg(target_os = "linux")]
const LOCAL_FILE_SYSTEM_TYPES: &[u32] = &[
    0x0000_ef53, // ext2, ext3, ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xca45_1a4e, // bcachefs
    0xf2f5_2010, // F2FS
    0x3153_464a, // JFS
    0x0102_1994, // tmpfs
    0x8584_58f6, // ramfs
    0x794c_7630, // OverlayFS
    0x0000_f15f, // eCryptfs
    0x0000_4d44, // FAT
    0x2011_bab0, // exFAT
    0x7366_746e, // NTFS3
    0x7371_7368, // SquashFS
    0xe0f5_e1e2, // EROFS
];

/// Returns whether `path` exists on a file system that is not known to be local.
#[cfg(target_os = "linux")]
pub fn is_on_remote_mount(path: &Path) -> bool {
    // `f_type` is signed, and its width depends on the architecture.
    rustix::fs::statfs(path).is_ok_and(|status| !LOCAL_FILE_SYSTEM_TYPES.contains(&(status.f_type as u32)))
}

/// Makes the kernel fetch the attributes of `path` from their source, so that the next `stat` is current. NFS otherwise
/// caches them for up to a minute.
#[cfg(target_os = "linux")]
pub fn refresh_cached_attributes(path: &Path) {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    // The caller's own access to `path` reports any error.
    _ = statx(CWD, path, AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS);
}

/// Returns false. Other platforms use no watcher, and compare file stamps on every file system.
#[cfg(not(target_os = "linux"))]
pub fn is_on_remote_mount(_path: &Path) -> bool {
    false
}

/// Does nothing. Other platforms have no call that bypasses the attribute cache.
#[cfg(not(target_os = "linux"))]
pub fn refresh_cached_attributes(_path: &Path) {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn unlisted_file_system_type_is_remote() {
        assert!(is_on_remote_mount(Path::new("/proc")));
        assert!(!is_on_remote_mount(Path::new("/dev/shm")));
    }
}
