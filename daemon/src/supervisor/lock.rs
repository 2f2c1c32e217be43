//! The lock that makes one process the supervisor.

use std::fs::File;
use std::io;
use std::time::Duration;

use pathrule_shared::state_directory::RUN_DIRECTORY;
use pathrule_shared::{StateDirectory, files};

/// Acquires the lock that a supervisor holds until it exits. Fails with `WouldBlock` if another process holds it.
pub fn acquire_supervisor_lock(state_directory: &StateDirectory) -> io::Result<File> {
    state_directory.create_private_directory(RUN_DIRECTORY)?;
    files::acquire_file_lock(&state_directory.get_lock_path(), Duration::ZERO)
}
