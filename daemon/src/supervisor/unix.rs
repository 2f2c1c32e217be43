//! Process and socket control on Unix.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use interprocess::local_socket::ListenerOptions;
use interprocess::local_socket::tokio::Listener;
use interprocess::local_socket::traits::StreamCommon;
use pathrule_shared::{StateDirectory, socket};

/// Starts a new session and closes inherited descriptors, so that the client neither waits for this process nor
/// terminates it. Must run before any file is opened.
pub fn detach_process() {
    // SAFETY: no descriptor above stderr is in use yet, and `setsid` has no preconditions.
    unsafe {
        close_fds::close_open_fds(3, &[]);
        libc::setsid();
    }
}

pub fn bind_socket(state_directory: &StateDirectory) -> io::Result<Listener> {
    remove_socket(state_directory);
    // A dropped listener must not unlink the socket of its successor.
    ListenerOptions::new().name(state_directory.get_socket_name()?).reclaim_name(false).create_tokio()
}

pub fn remove_socket(state_directory: &StateDirectory) {
    _ = state_directory.get_socket_path().and_then(fs::remove_file);
}

pub fn is_socket_bound(state_directory: &StateDirectory) -> bool {
    state_directory.get_socket_path().is_ok_and(|file| file.exists())
}

/// Returns false once the lock file has been removed, since another process could then lock a new one.
pub fn is_lock_valid(lock: &File, state_directory: &StateDirectory) -> bool {
    let get_inode = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| metadata.ino());
    get_inode(lock.metadata()) == get_inode(fs::metadata(state_directory.get_lock_path()))
}

/// Kills a supervisor that does not respond. The kernel supplies the pid, so it cannot name another process.
pub fn kill_listener_process(state_directory: &StateDirectory) -> Option<u32> {
    let pid = socket::connect_to_supervisor(state_directory, Duration::from_millis(100))
        .ok()?
        .peer_creds()
        .ok()?
        .pid()
        .filter(|&pid| pid > 1)?;
    // SAFETY: sending a signal touches no memory.
    (unsafe { libc::kill(pid, libc::SIGKILL) } == 0).then_some(pid as u32)
}

/// Waits up to `timeout` for the process `pid` to exit, and returns whether it did.
pub fn wait_for_exit(pid: u32, is_unlocked: impl Fn() -> bool, timeout: Duration) -> bool {
    let mut deadline = Instant::now() + timeout;
    let mut was_unlocked = false;
    // SAFETY: signal 0 only tests whether the process exists.
    while unsafe { libc::kill(pid as i32, 0) } == 0 {
        if Instant::now() >= deadline {
            return was_unlocked;
        }
        // The lock is released shortly before the process exits, and a zombie process exists indefinitely.
        if !was_unlocked && is_unlocked() {
            was_unlocked = true;
            deadline = Instant::now() + Duration::from_millis(60);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
