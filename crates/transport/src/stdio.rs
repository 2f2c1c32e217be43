//! Line framing for JSON-RPC over stdin and stdout, with a size limit on input and backpressure on output.

use std::io;

use pathrule_shared::limits::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

/// The number of bytes retained from each end of an oversized line, to recover its request id.
const HEAD_TAIL_BYTES: usize = 1024;

/// One line of input.
pub enum InputLine {
    /// A line within [`MAX_MESSAGE_BYTES`], including its line ending if it has one.
    Complete(Vec<u8>),
    /// A line over the limit, whose middle was discarded.
    TooLong {
        /// The first 1,024 bytes.
        head: Vec<u8>,
        /// The last 1,024 bytes.
        tail: Vec<u8>,
    },
}

/// Reads the next line of `input`. Returns `None` at end of input, and fails on a read error.
pub async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<InputLine>> {
    let mut line = Vec::new();
    if (&mut *input).take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
        return Ok(None);
    }
    if line.len() <= MAX_MESSAGE_BYTES || line.ends_with(b"\n") {
        return Ok(Some(InputLine::Complete(line)));
    }
    let head = line[..HEAD_TAIL_BYTES].to_vec();
    loop {
        line.drain(..line.len() - HEAD_TAIL_BYTES);
        if line.ends_with(b"\n") || (&mut *input).take(1 << 20).read_until(b'\n', &mut line).await? == 0 {
            return Ok(Some(InputLine::TooLong { head, tail: line }));
        }
    }
}

/// A queue for stdout with capacity for one line. A dedicated task writes the lines, so that a cancelled request cannot
/// leave a partial line.
pub struct StdoutWriter(mpsc::Sender<Vec<u8>>);

impl StdoutWriter {
    /// Spawns the task that writes queued lines to `stdout`. The task exits at the first write error.
    pub fn spawn_writer(mut stdout: impl AsyncWrite + Unpin + Send + 'static) -> Self {
        let (sender, mut lines) = mpsc::channel::<Vec<u8>>(1);
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                if stdout.write_all(&line).await.is_err() || stdout.flush().await.is_err() {
                    break;
                }
            }
        });
        Self(sender)
    }

    /// Waits until the queue has capacity for a line, which blocks while the client is not reading. Returns `None` if
    /// stdout is closed.
    ///
    /// Call this before reading more input, so that a backlog stays with the sender instead of in this process.
    pub async fn reserve_capacity(&self) -> Option<mpsc::Permit<'_, Vec<u8>>> {
        self.0.reserve().await.ok()
    }

    /// Queues `line`, which must include its line ending. The line is discarded if stdout is closed.
    pub async fn write_line(&self, line: Vec<u8>) {
        _ = self.0.send(line).await;
    }

    /// Waits until every queued line is written, or stdout is closed.
    pub async fn flush(&self) {
        // The writer task dequeues the empty line only after it has written all earlier lines.
        self.write_line(Vec::new()).await;
        self.reserve_capacity().await;
    }

    /// Waits until a write to stdout has failed.
    pub async fn wait_until_closed(&self) {
        self.0.closed().await;
    }
}
