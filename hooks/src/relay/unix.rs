//! The Unix implementation of the relay's process setup and stdin.

use std::io::{self, Read};
use std::process::Command;

/// If a client leaves stdin open after a closing brace for this many milliseconds, the payload is considered complete.
const STDIN_IDLE_TIMEOUT_MS: i32 = 700;
/// If the payload is missing or unfinished for this many milliseconds, reading it fails.
const INCOMPLETE_PAYLOAD_TIMEOUT_MS: i32 = 3000;

/// Ignores `SIGPIPE`, so that a write to a closed pipe returns an error instead of terminating the process.
pub fn initialize_process() {
    // SAFETY: `SIG_IGN` installs no handler, so no code runs in signal context.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Returns stdin, which reports end of file or [`io::ErrorKind::TimedOut`] if the client leaves it idle.
pub fn open_stdin() -> impl Read {
    IdleTimeoutStdin { stdin: io::stdin().lock(), ends_with_brace: false }
}

struct IdleTimeoutStdin {
    stdin: io::StdinLock<'static>,
    ends_with_brace: bool,
}

impl Read for IdleTimeoutStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // `poll` cannot see bytes in the standard library's buffer, so the descriptor is read directly.
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&self.stdin);
        let mut poll_descriptor = libc::pollfd { fd: descriptor, events: libc::POLLIN, revents: 0 };
        let timeout = if self.ends_with_brace { STDIN_IDLE_TIMEOUT_MS } else { INCOMPLETE_PAYLOAD_TIMEOUT_MS };
        // SAFETY: both pointers are to live, exclusively borrowed memory of the given length.
        let byte_count = unsafe {
            match libc::poll(&mut poll_descriptor, 1, timeout) {
                0 if self.ends_with_brace => 0,
                0 => return Err(io::ErrorKind::TimedOut.into()),
                _ => libc::read(descriptor, buffer.as_mut_ptr().cast(), buffer.len()),
            }
        };
        let byte_count = usize::try_from(byte_count).map_err(|_| io::Error::last_os_error())?;
        if let Some(&last_byte) = buffer[..byte_count].trim_ascii_end().last() {
            self.ends_with_brace = last_byte == b'}';
        }
        Ok(byte_count)
    }
}

/// Does nothing. The child starts its own session, because a `pre_exec` hook would disable the `posix_spawn` fast path.
pub fn detach_child(_: &mut Command) {}
