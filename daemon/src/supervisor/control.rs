//! Queries and stops the supervisor from another process.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use pathrule_shared::ipc::{self, IpcRequest};
use pathrule_shared::{StateDirectory, WithHint, socket};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lock::acquire_supervisor_lock;
use super::platform;
use crate::state::DaemonState;

const CONTROL_TIMEOUT: Duration = Duration::from_secs(2);

/// The response to a status request.
#[derive(Debug, Serialize, Deserialize)]
pub struct SupervisorStatus {
    /// The supervisor's process id.
    pub pid: u32,
    /// The build id of its executable.
    pub build: String,
    /// The time since it started_at to listen.
    pub uptime_seconds: u64,
    /// The workspaces in its cache.
    pub workspaces: Vec<WorkspaceStatus>,
}

/// One cached workspace.
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkspaceStatus {
    /// The workspace root.
    pub root: PathBuf,
    /// The number of items in its snapshot.
    pub items: usize,
}

impl SupervisorStatus {
    pub(super) fn from_daemon_state(
        state: &DaemonState,
        state_directory: &StateDirectory,
        started_at: Instant,
    ) -> Self {
        let workspaces = state.workspaces.iter_workspaces().map(|workspace| {
            let snapshot = workspace.read_snapshot();
            WorkspaceStatus { root: snapshot.get_root().into(), items: snapshot.count_items() }
        });
        Self {
            pid: std::process::id(),
            build: state_directory.get_build_id().into(),
            uptime_seconds: started_at.elapsed().as_secs(),
            workspaces: workspaces.collect(),
        }
    }
}

/// Returns the supervisor's status, or `None` if none is running. Fails if one is running and does not respond.
pub fn get_status(state_directory: &StateDirectory) -> Result<Option<SupervisorStatus>> {
    send_control_request(state_directory, &IpcRequest::Status)
        .with_hint("`pathrule daemon stop` ends it; the next hook starts another")
}

/// Stops the supervisor and returns its pid, or `None` if none was running. Fails if it has not exited in time.
pub fn stop_supervisor(state_directory: &StateDirectory) -> Result<Option<u32>> {
    let pid = match send_control_request(state_directory, &IpcRequest::Stop) {
        Ok(None) => return Ok(None),
        Ok(Some(pid)) => pid,
        Err(error) => platform::kill_listener_process(state_directory)
            .ok_or(error)
            .with_hint("end the `pathrule daemon` process by hand")?,
    };
    if !platform::wait_for_exit(pid, || acquire_supervisor_lock(state_directory).is_ok(), CONTROL_TIMEOUT) {
        return Err(anyhow!("the supervisor (pid {pid}) did not exit within {} s", CONTROL_TIMEOUT.as_secs()))
            .with_hint("run `pathrule daemon stop` again, or end that process");
    }
    Ok(Some(pid))
}

fn send_control_request<T: DeserializeOwned>(
    state_directory: &StateDirectory,
    request: &IpcRequest,
) -> Result<Option<T>> {
    let started_at = Instant::now();
    loop {
        let error = match socket::send_request(state_directory, &request.encode_frame(), CONTROL_TIMEOUT) {
            Ok(reply) => {
                let fields = ipc::split_fields(&reply).context("the supervisor's reply is malformed")?;
                return Ok(Some(serde_json::from_slice(&fields.concat())?));
            }
            Err(error) => error,
        };
        // A held lock without a socket means that the supervisor is starting, exiting or about to rebind.
        let is_held = |error: io::Error| error.kind() == io::ErrorKind::WouldBlock;
        if !state_directory.get_lock_path().exists() || !acquire_supervisor_lock(state_directory).is_err_and(is_held) {
            return Ok(None);
        }
        if started_at.elapsed() >= CONTROL_TIMEOUT {
            return Err(anyhow!(error).context("the supervisor is running, but does not respond"));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
