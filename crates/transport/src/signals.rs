//! Waits for the signals with which a client or a terminal requests shutdown.

/// Listeners for `SIGTERM`, `SIGINT` and `SIGHUP`.
#[cfg(unix)]
pub struct ShutdownSignals([tokio::signal::unix::Signal; 3]);

#[cfg(unix)]
impl ShutdownSignals {
    /// Registers the signal handlers. Must be called inside a Tokio runtime. Fails if the OS rejects a handler.
    pub fn register_handlers() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?]))
    }

    /// Waits for the next shutdown signal.
    pub async fn wait_for_signal(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

/// A listener for Ctrl+C.
#[cfg(windows)]
pub struct ShutdownSignals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl ShutdownSignals {
    /// Registers the signal handlers. Must be called inside a Tokio runtime. Fails if the OS rejects a handler.
    pub fn register_handlers() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    /// Waits for the next shutdown signal.
    pub async fn wait_for_signal(&mut self) {
        self.0.recv().await;
    }
}
