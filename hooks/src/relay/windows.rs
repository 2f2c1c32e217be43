//! The Windows implementation of the relay's process setup and stdin.

use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::Command;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

/// Does nothing, because Windows has no `SIGPIPE`.
pub fn initialize_process() {}

/// Returns stdin, without an idle timeout.
pub fn open_stdin() -> impl Read {
    io::stdin().lock()
}

/// Configures `command` to run without a console window, in a new process group and without the hook's standard
/// handles.
pub fn detach_child(command: &mut Command) {
    // A child inherits every inheritable handle, and the client would wait until the child closed the hook's pipes.
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call only changes a flag, and fails harmlessly on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    command.creation_flags(CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP);
}
