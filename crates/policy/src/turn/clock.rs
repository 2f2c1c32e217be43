//! The clock that gives files their change times. It can differ from the system clock by a timer tick, or by seconds
//! on a network mount.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use pathrule_workspace::discovery;
use pathrule_workspace::file_stamp::FileStamp;

/// The present moment on a file system's clock, in microseconds. The bounds are equal if the clock is coarse.
#[derive(Clone, Copy)]
pub struct FileSystemTime {
    /// No change made so far has a later time.
    pub latest_past: u64,
    /// No change made from now on has an earlier time.
    pub earliest_future: u64,
}

impl FileSystemTime {
    /// Reads the clock of the file system of `root`, or the system clock if no temporary file can be created there.
    pub fn read_clock(root: &Path) -> Self {
        let git_directory = discovery::find_repository_root(root).map(|repository| repository.join(".git"));
        let directory = git_directory.as_deref().filter(|path| path.is_dir()).unwrap_or(root);
        Self::read_from_temporary_file(directory).unwrap_or_else(|_| {
            let now = to_micros(SystemTime::now());
            Self { latest_past: now, earliest_future: now }
        })
    }

    fn read_from_temporary_file(directory: &Path) -> io::Result<Self> {
        let mut file = tempfile::tempfile_in(directory)?;
        let latest_past = get_change_time(&file.metadata()?);
        // Linux gives a fine-grained time to the change that follows a `stat`, and no earlier time to any later change.
        file.write_all(b".")?;
        Ok(Self { latest_past, earliest_future: get_change_time(&file.metadata()?) })
    }
}

pub fn get_change_time(metadata: &Metadata) -> u64 {
    to_micros(FileStamp::from_metadata(metadata).get_change_time())
}

pub fn to_micros(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}
