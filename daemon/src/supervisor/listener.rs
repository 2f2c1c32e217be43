//! The socket listener: accepts and handles requests, runs maintenance, and decides when to exit.

use std::fs::File;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use parking_lot::Mutex;
use pathrule_search::embedding;
use pathrule_shared::ipc::{self, IpcRequest};
use pathrule_shared::{StateDirectory, env};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::control::SupervisorStatus;
use super::lock::acquire_supervisor_lock;
use super::platform;
use crate::hook;
use crate::keep_alive::{KeepAlive, KeepAliveSender};
use crate::state::DaemonState;

const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(500);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60);
/// The time allowed for a client to send its request, or to read the response.
const CLIENT_IO_TIMEOUT: Duration = Duration::from_secs(5);

/// The supervisor lock, and the socket that only its holder may bind.
pub struct SupervisorListener {
    state_directory: StateDirectory,
    lock_file: File,
    runtime: Runtime,
    listener: Listener,
}

struct Supervisor {
    state: DaemonState,
    state_directory: StateDirectory,
    model_loader: embedding::ModelLoader,
    started_at: Instant,
    last_request_at: Mutex<Instant>,
    stop_signal: Notify,
    keep_alive_sender: KeepAliveSender,
}

impl SupervisorListener {
    /// Acquires the lock and binds the socket. Fails with `WouldBlock` if another process holds the lock.
    pub fn lock_and_bind(state_directory: &StateDirectory) -> io::Result<Self> {
        let lock_file = acquire_supervisor_lock(state_directory)?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(async { platform::bind_socket(state_directory) })?;
        Ok(Self { state_directory: state_directory.clone(), lock_file, runtime, listener })
    }

    /// Handles requests until `shutdown_signal` completes, a stop request arrives or the idle timeout expires.
    pub fn serve_requests(self, mut state: DaemonState, shutdown_signal: impl Future<Output = ()>) {
        let Self { state_directory, lock_file, runtime, listener } = self;
        state.is_supervisor = true;
        pathrule_shared::memory::configure_allocator();
        pathrule_sync::client::start_background_sync(&state_directory);
        let started_at = Instant::now();
        let supervisor = Arc::new(Supervisor {
            state,
            model_loader: embedding::ModelLoader::new(state_directory.clone()),
            state_directory,
            started_at,
            last_request_at: Mutex::new(started_at),
            stop_signal: Notify::new(),
            keep_alive_sender: KeepAliveSender::default(),
        });
        let thread_supervisor = supervisor.clone();
        // Without this thread, a hook repeats a slow request in a fallback process.
        _ = std::thread::Builder::new().spawn(move || thread_supervisor.keep_alive_sender.run_send_loop());
        tracing::info!(pid = std::process::id(), build = supervisor.state_directory.get_build_id(), "listening");
        let reason = runtime.block_on(async {
            tokio::select! {
                () = supervisor.stop_signal.notified() => "stop requested",
                () = shutdown_signal => "termination signal received",
                reason = supervisor.clone().run_maintenance_loop(listener, &lock_file) => reason,
            }
        });
        tracing::info!("exiting: {reason}");
        if platform::is_lock_valid(&lock_file, &supervisor.state_directory) {
            platform::remove_socket(&supervisor.state_directory);
        }
        // Allows a response that was just sent to be recorded.
        runtime.shutdown_timeout(Duration::from_secs(1));
        // `daemon stop` waits for the lock, so it must be released by process exit and no earlier.
        std::mem::forget((lock_file, supervisor));
    }
}

impl Supervisor {
    /// Accepts connections and runs periodic maintenance. Returns the reason to exit.
    async fn run_maintenance_loop(self: Arc<Self>, listener: Listener, lock_file: &File) -> &'static str {
        let idle_seconds =
            env::get_string_variable(env::PATHRULE_IDLE_SECONDS).and_then(|seconds| seconds.parse().ok());
        let idle_timeout = idle_seconds.map_or(DEFAULT_IDLE_TIMEOUT, Duration::from_secs);
        let mut accept_task = tokio::spawn(self.clone().accept_connections(listener));
        let mut pruned_at: Option<Instant> = None;
        loop {
            tokio::time::sleep(MAINTENANCE_INTERVAL).await;
            if self.last_request_at.lock().elapsed() > idle_timeout {
                return "idle timeout expired";
            }
            if !platform::is_lock_valid(lock_file, &self.state_directory) {
                return "the state directory was removed";
            }
            if !platform::is_socket_bound(&self.state_directory) {
                accept_task.abort();
                let Ok(listener) = platform::bind_socket(&self.state_directory) else {
                    return "cannot bind the socket again";
                };
                accept_task = tokio::spawn(self.clone().accept_connections(listener));
            }
            let should_prune = pruned_at.is_none_or(|pruned_at| pruned_at.elapsed() > PRUNE_INTERVAL);
            if should_prune {
                pruned_at = Some(Instant::now());
            }
            let supervisor = self.clone();
            // Awaited, so that slow runs cannot accumulate.
            _ = tokio::task::spawn_blocking(move || supervisor.run_maintenance(should_prune)).await;
        }
    }

    /// Builds indexes and baselines ahead of the hooks that need them, and prunes stored state if `should_prune`.
    fn run_maintenance(&self, should_prune: bool) {
        pathrule_sync::client::start_background_sync(&self.state_directory);
        let model = self.model_loader.get_model();
        for workspace in self.state.workspaces.iter_workspaces() {
            workspace.set_embedding_model(model.as_ref());
            workspace.read_snapshot().get_search_index();
            workspace.resolve_new_baselines();
        }
        if should_prune {
            self.state.workspaces.evict_idle_workspaces();
            self.state.session_database.prune_expired_rows();
        }
    }

    async fn accept_connections(self: Arc<Self>, listener: Listener) {
        loop {
            match listener.accept().await {
                Ok(stream) => {
                    let supervisor = self.clone();
                    // A client that gets no response uses the fallback process, so logging the error suffices.
                    tokio::spawn(async move {
                        supervisor.handle_connection(stream).await.map_err(|error| tracing::warn!("{error:#}"))
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(MAINTENANCE_INTERVAL / 10).await;
                }
            }
        }
    }

    async fn handle_connection(&self, stream: Stream) -> Result<()> {
        let body = timeout(CLIENT_IO_TIMEOUT, read_frame(&stream))
            .await
            .context("timed out after 5 s reading the request frame")??;
        let request = IpcRequest::decode_body(&body).context("cannot decode the request frame")?;
        let runtime = Handle::current();
        let send = move |frame: &[u8]| {
            runtime.block_on(async { timeout(CLIENT_IO_TIMEOUT, (&stream).write_all(frame)).await? })
        };
        // Handling the request on this thread saves a wake-up. Another thread accepts connections meanwhile.
        let handle = || std::panic::catch_unwind(AssertUnwindSafe(|| self.handle_request(request, send)));
        tokio::task::block_in_place(handle).unwrap_or_else(|_| {
            self.state.workspaces.invalidate_all();
            anyhow::bail!("a request panicked")
        })
    }

    fn handle_request(
        &self,
        request: IpcRequest,
        send: impl Fn(&[u8]) -> io::Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        if matches!(request, IpcRequest::Hook(_) | IpcRequest::Query(_)) {
            *self.last_request_at.lock() = Instant::now();
        }
        let json = match request {
            IpcRequest::Hook(call) => {
                let send = Arc::new(send);
                let send_keep_alive = send.clone();
                let writer = Arc::new(move || _ = send_keep_alive(&ipc::KEEP_ALIVE_FRAME));
                let keep_alive = KeepAlive { sender: &self.keep_alive_sender, writer, deadline: call.deadline };
                hook::handle_hook(&self.state, &call, Some(&keep_alive), |output| send(&output.encode_frame()))?
                    .run_deferred_work(&self.state);
                return Ok(());
            }
            IpcRequest::Query(query) => self.state.handle_query(query)?,
            IpcRequest::Status => serde_json::to_vec(&SupervisorStatus::from_daemon_state(
                &self.state,
                &self.state_directory,
                self.started_at,
            ))?,
            IpcRequest::Stop => {
                let result = send(&ipc::build_frame(&[&serde_json::to_vec(&std::process::id())?]));
                self.stop_signal.notify_one();
                return Ok(result?);
            }
        };
        Ok(send(&ipc::build_frame(&[&json]))?)
    }
}

async fn read_frame(stream: &Stream) -> io::Result<Vec<u8>> {
    let mut reader = BufReader::new(stream);
    let mut header = [0; 4];
    reader.read_exact(&mut header).await?;
    let mut body = vec![0; ipc::parse_body_length(header)?];
    reader.read_exact(&mut body).await?;
    Ok(body)
}
