//! Process and named pipe control on Windows.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use interprocess::local_socket::ListenerOptions;
use interprocess::local_socket::tokio::Listener;
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use pathrule_shared::StateDirectory;

/// Does nothing, since the hook starts this process detached.
pub fn detach_process() {}

pub fn bind_socket(state_directory: &StateDirectory) -> io::Result<Listener> {
    // Full access for the pipe's owner, and no other entry.
    let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
    ListenerOptions::new().name(state_directory.get_socket_name()?).security_descriptor(owner_only).create_tokio()
}

/// A named pipe lasts exactly as long as its listener.
pub fn remove_socket(_: &StateDirectory) {}

pub fn is_socket_bound(_: &StateDirectory) -> bool {
    true
}

pub fn is_lock_valid(_: &File, state_directory: &StateDirectory) -> bool {
    state_directory.get_lock_path().exists()
}

/// A pipe that accepts no connection does not reveal its process.
pub fn kill_listener_process(_: &StateDirectory) -> Option<u32> {
    None
}

/// Waits up to `timeout` for the supervisor lock to be released, and returns whether it was.
pub fn wait_for_exit(_: u32, is_unlocked: impl Fn() -> bool, timeout: Duration) -> bool {
    let deadline = Instant::now() + timeout;
    while !is_unlocked() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
