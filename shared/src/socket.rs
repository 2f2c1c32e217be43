//! Sends requests to the supervisor, with a timeout.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use interprocess::ConnectWaitMode;
use interprocess::local_socket::{ConnectOptions, Stream};

use crate::{StateDirectory, ipc};

/// Connects to the supervisor of `state_directory`, waiting at most `timeout`.
pub fn connect_to_supervisor(state_directory: &StateDirectory, timeout: Duration) -> io::Result<Stream> {
    // Connecting blocks if a suspended supervisor's backlog is full, or if a named pipe is busy.
    ConnectOptions::new()
        .name(state_directory.get_socket_name()?)
        .wait_mode(ConnectWaitMode::Timeout(timeout))
        .connect_sync()
}

/// Sends the `request` frame and returns the body of the response. `timeout` applies to the connection attempt and to
/// each read and write.
#[cfg(unix)]
pub fn send_request(state_directory: &StateDirectory, request: &[u8], timeout: Duration) -> io::Result<Vec<u8>> {
    use interprocess::local_socket::traits::Stream as _;

    let stream = connect_to_supervisor(state_directory, timeout)?;
    stream.set_send_timeout(Some(timeout))?;
    stream.set_recv_timeout(Some(timeout))?;
    exchange_frames(&stream, &stream, request)
}

/// Sends the `request` frame and returns the body of the response. `timeout` applies to the time between reads.
#[cfg(windows)]
pub fn send_request(state_directory: &StateDirectory, request: &[u8], timeout: Duration) -> io::Result<Vec<u8>> {
    let (state_directory, request) = (state_directory.clone(), request.to_vec());
    // Named pipes have no timeouts.
    run_with_idle_timeout(timeout, move |report_progress| {
        let stream = connect_to_supervisor(&state_directory, timeout)?;
        exchange_frames(&stream, ProgressReader { source: &stream, report_progress }, &request)
    })
}

/// Calls `report_progress` after each read from `source`.
#[cfg(windows)]
struct ProgressReader<'a> {
    source: &'a Stream,
    report_progress: &'a dyn Fn(),
}

#[cfg(windows)]
impl io::Read for ProgressReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|_| (self.report_progress)())
    }
}

/// Writes the `request` frame to `writer`, and returns the body of the next frame from `reader`.
pub fn exchange_frames(mut writer: impl Write, reader: impl io::Read, request: &[u8]) -> io::Result<Vec<u8>> {
    writer.write_all(request)?;
    ipc::read_frame(reader)
}

/// Runs `task` on a new thread. Detaches the thread and fails with `TimedOut` if, for `timeout`, `task` neither
/// returns nor calls its argument to report progress.
pub fn run_with_idle_timeout<T: Send + 'static>(
    timeout: Duration,
    task: impl FnOnce(&dyn Fn()) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(Some(task(&|| _ = sender.send(None)))).is_ok())?;
    loop {
        if let Some(result) = receiver.recv_timeout(timeout).map_err(|_| io::ErrorKind::TimedOut)? {
            return result;
        }
    }
}
