//! Tells the hooks whose requests are being checked that the supervisor is alive, so that they do not start a fallback
//! process. A request that finishes within one interval only adds and removes a list entry.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pathrule_shared::Deadline;

/// A third of the time after which a hook considers the supervisor hung.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(100);
/// The thread suspends after this many intervals without a request. Until then, no request has to wake it.
const MAX_IDLE_INTERVALS: usize = 300;

/// Writes one keep-alive frame to a connection.
pub type KeepAliveWriter = Arc<dyn Fn() + Send + Sync>;

/// The requests that are doing work which their deadline bounds.
#[derive(Default)]
pub struct KeepAliveSender {
    state: Mutex<SenderState>,
    request_added: Condvar,
}

#[derive(Default)]
struct SenderState {
    requests: Vec<(KeepAliveWriter, Deadline)>,
    idle_interval_count: usize,
}

/// The keep-alive channel of one request.
pub struct KeepAlive<'a> {
    pub sender: &'a KeepAliveSender,
    pub writer: KeepAliveWriter,
    pub deadline: Deadline,
}

/// Keep-alive frames are sent until this is dropped. None is written afterwards.
pub struct KeepAliveGuard<'a>(&'a KeepAlive<'a>);

impl KeepAliveSender {
    /// Sends the frames, and never returns. A request that overruns its deadline gets none, since it may be hung.
    pub fn run_send_loop(&self) {
        loop {
            std::thread::sleep(KEEP_ALIVE_INTERVAL);
            let mut state = self.state.lock();
            for (write_frame, deadline) in &state.requests {
                if !deadline.has_expired() {
                    write_frame();
                }
            }
            state.idle_interval_count += 1;
            if state.requests.is_empty() && state.idle_interval_count > MAX_IDLE_INTERVALS {
                self.request_added.wait(&mut state);
            }
        }
    }
}

impl KeepAlive<'_> {
    /// Starts sending keep-alive frames. Call it only around work that stops at the deadline.
    pub fn start_sending(&self) -> KeepAliveGuard<'_> {
        let mut state = self.sender.state.lock();
        state.requests.push((self.writer.clone(), self.deadline));
        state.idle_interval_count = 0;
        self.sender.request_added.notify_one();
        KeepAliveGuard(self)
    }
}

impl Drop for KeepAliveGuard<'_> {
    fn drop(&mut self) {
        self.0.sender.state.lock().requests.retain(|(writer, _)| !Arc::ptr_eq(writer, &self.0.writer));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn frames_are_sent_only_before_deadline_and_until_guard_is_dropped() {
        let sender: &KeepAliveSender = Box::leak(Box::default());
        std::thread::spawn(|| sender.run_send_loop());
        let (frame_sender, frames) = mpsc::channel();
        let deadlines = [
            ("expired", Deadline::from_timeout(Duration::ZERO)),
            ("finished", Deadline::NEVER),
            ("running", Deadline::NEVER),
        ];
        let [expired, finished, running] = deadlines.map(|(name, deadline)| {
            let frame_sender = frame_sender.clone();
            KeepAlive { sender, writer: Arc::new(move || _ = frame_sender.send(name)), deadline }
        });
        drop(finished.start_sending());
        frames.try_iter().count();
        let _guards = [expired.start_sending(), running.start_sending()];
        assert_eq!(frames.iter().take(2).collect::<Vec<_>>(), ["running"; 2]);
    }
}
