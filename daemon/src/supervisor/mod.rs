//! The supervisor's lifecycle. There is one per user and build; the first hook starts it, and it exits when idle.

mod control;
mod listener;
mod lock;
mod log;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use pathrule_shared::ipc::{self, IpcRequest};
use pathrule_shared::{Deadline, StateDirectory, WithHint, limits};

pub use self::control::{SupervisorStatus, WorkspaceStatus, get_status, stop_supervisor};
use self::listener::SupervisorListener;
pub use self::log::get_log_path;
use crate::hook;
use crate::state::DaemonState;
use crate::workspaces::ProcessLifetime;

/// The time that a fallback process stays after its response, to finish observing the checkout.
const OBSERVATION_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs the supervisor in this process until it is stopped or idle, or `shutdown_signal` completes.
pub fn run_supervisor(state_directory: StateDirectory, shutdown_signal: impl Future<Output = ()>) -> Result<()> {
    let listener = match SupervisorListener::lock_and_bind(&state_directory) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            return Err(anyhow!("the supervisor is running already")).with_hint("end it with `pathrule daemon stop`");
        }
        result => result.with_context(|| format!("cannot listen in {}", state_directory.get_root().display()))?,
    };
    log::initialize_logging(&state_directory);
    listener.serve_requests(DaemonState::new(Some(state_directory), ProcessLifetime::LongRunning), shutdown_signal);
    Ok(())
}

/// Handles the hook request on stdin. If the supervisor lock is free, this process then becomes the supervisor, with
/// the snapshot already cached.
pub fn run_fallback_then_serve(
    state_directory: Option<StateDirectory>,
    shutdown_signal: impl Future<Output = ()>,
) -> Result<()> {
    platform::detach_process();
    let request = ipc::read_frame(io::stdin())?;
    let Some(IpcRequest::Hook(call)) = IpcRequest::decode_body(&request) else {
        bail!("stdin contains no hook request; only pathrule-hook runs this command")
    };
    // The socket is bound before the response is written, so that the next hook finds it.
    // The process that handles a large request exits afterwards, which returns its memory.
    let listener = match &state_directory {
        Some(directory) if request.len() <= limits::MAX_SUPERVISOR_REQUEST_BYTES => {
            SupervisorListener::lock_and_bind(directory).ok()
        }
        _ => None,
    };
    let lifetime = if listener.is_some() { ProcessLifetime::LongRunning } else { ProcessLifetime::SingleRequest };
    let state = DaemonState::new(state_directory.clone(), lifetime);

    // After an error the response is not a hook output, and the hook tells the user that nothing was checked.
    let mut response = ipc::build_frame(&[b"", b"", b"error"]);
    let result = hook::handle_hook(&state, &call, None, |output| {
        response = output.encode_frame();
        Ok(())
    });
    // Deliveries are recorded before the response is written, since another process may handle the next hook.
    let mut stdout = io::stdout();
    _ = stdout.write_all(&response).and_then(|()| stdout.flush());
    drop(request);

    let Some((listener, state_directory)) = listener.zip(state_directory) else {
        result?.run_deferred_work(&state);
        state.observer.finish_all_observations(Deadline::from_timeout(OBSERVATION_TIMEOUT));
        // Process exit frees a large snapshot faster than dropping it.
        std::mem::forget(state);
        return Ok(());
    };
    log::initialize_logging(&state_directory);
    match result {
        Ok(deferred_work) => deferred_work.run_deferred_work(&state),
        Err(error) => tracing::warn!("{error:#}"),
    }
    listener.serve_requests(state, shutdown_signal);
    Ok(())
}
