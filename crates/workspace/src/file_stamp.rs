//! File stamps, which detect with one `stat` call whether a path must be read again.

use std::fs::{self, Metadata};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// A path with the stamp that it had when it was last read.
#[derive(Clone)]
pub struct StampedPath {
    path: PathBuf,
    state: StampState,
}

#[derive(Clone, Copy, PartialEq)]
enum StampState {
    Missing,
    Stable(FileStamp),
    /// Modified so recently that another write might not change the stamp.
    RecentlyModified,
}

impl StampedPath {
    /// Records the current stamp of `path`, following symlinks. Call it before reading the path.
    pub fn from_path(path: PathBuf) -> Self {
        let state = match fs::metadata(&path) {
            Ok(metadata) => {
                FileStamp::from_stable_metadata(&metadata).map_or(StampState::RecentlyModified, StampState::Stable)
            }
            Err(_) => StampState::Missing,
        };
        Self { path, state }
    }

    /// Returns whether the path still has the recorded stamp, or is still missing. Returns false if the recorded stamp
    /// was unstable.
    pub fn is_unchanged(&self) -> bool {
        match fs::metadata(&self.path) {
            Ok(metadata) => self.state == StampState::Stable(FileStamp::from_metadata(&metadata)),
            Err(_) => self.state == StampState::Missing,
        }
    }
}

/// The size, change time and file id of a file or directory.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct FileStamp {
    size_bytes: u64,
    change_time: SystemTime,
    file_id: u64,
}

impl FileStamp {
    /// Returns the stamp for `metadata`.
    pub fn from_metadata(metadata: &Metadata) -> Self {
        Self { size_bytes: metadata.len(), change_time: read_change_time(metadata), file_id: get_file_id(metadata) }
    }

    /// Returns the inode change time on Unix, and the modification time on Windows.
    pub fn get_change_time(&self) -> SystemTime {
        self.change_time
    }

    /// Returns the stamp for `metadata`, or `None` if the file changed so recently that a second write could get the
    /// same timestamp: within 20 ms, or 2 s if the timestamp has no fractional part.
    pub fn from_stable_metadata(metadata: &Metadata) -> Option<Self> {
        let stamp = Self::from_metadata(metadata);
        let since_epoch = stamp.change_time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let timestamp_resolution = Duration::from_millis(if since_epoch.subsec_nanos() == 0 { 2000 } else { 20 });
        (!stamp.change_time.elapsed().is_ok_and(|age| age < timestamp_resolution)).then_some(stamp)
    }
}

/// Returns the inode number, which changes when another file or directory replaces the path.
#[cfg(unix)]
pub fn get_file_id(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

/// Returns the creation time, which changes when another file or directory replaces the path.
#[cfg(windows)]
pub fn get_file_id(metadata: &Metadata) -> u64 {
    std::os::windows::fs::MetadataExt::creation_time(metadata)
}

/// Returns the inode change time, which `cp -p` and `touch` cannot backdate.
#[cfg(unix)]
fn read_change_time(metadata: &Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

#[cfg(windows)]
fn read_change_time(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}
