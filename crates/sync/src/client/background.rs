//! Synchronizes replicas and sends their queued activity in the background, so that no hook or request waits for it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;
use std::{fs, thread};

use pathrule_service::protocol::{MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, SyncOperation, SyncPage, UserIdentity};
use pathrule_service::types::{Activity, ErrorCode, Result};
use pathrule_shared::StateDirectory;
use tokio::task::{JoinHandle, block_in_place};

use super::connection::TeamConnection;
use super::credentials::TeamCredentials;
use super::runtime::RUNTIME;
use crate::replica::{Replica, TeamLink, read_json};

/// The interval at which the state directory is polled for link changes and queued activity.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const INITIAL_RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// The backoff limit while the server is unreachable.
const MAX_OFFLINE_RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// The backoff limit after any other error.
const MAX_RETRY_INTERVAL: Duration = Duration::from_mins(1);

/// Starts a thread that synchronizes every linked replica in `state_directory` until the process exits. Several
/// processes may do so concurrently.
///
/// Does nothing if the thread is running or no replica is linked, so call it periodically.
pub fn start_background_sync(state_directory: &StateDirectory) {
    static STARTED: Once = Once::new();
    if STARTED.is_completed() || Replica::list_linked_replicas(state_directory).is_empty() {
        return;
    }
    let state_directory = state_directory.clone();
    STARTED.call_once(|| {
        _ = thread::Builder::new().name("links".into()).spawn(move || supervise_workers(&state_directory));
    });
}

/// Runs one [`SyncWorker`] per link, and aborts it when its link changes or is removed. Never returns.
fn supervise_workers(state_directory: &StateDirectory) {
    let mut workers: HashMap<(Replica, TeamLink), JoinHandle<()>> = HashMap::new();
    loop {
        let linked_replicas = Replica::list_linked_replicas(state_directory);
        for (_, task) in workers.extract_if(|key, _| !linked_replicas.contains(key)) {
            task.abort();
        }
        for key in linked_replicas {
            workers.entry(key).or_insert_with_key(|(replica, link)| {
                let worker = SyncWorker {
                    state_directory: state_directory.clone(),
                    replica: replica.clone(),
                    link: link.clone(),
                };
                RUNTIME.spawn(worker.run_with_backoff())
            });
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Pulls and applies pages until `replica` is complete, `link` is no longer current, or access is revoked.
///
/// If `use_long_poll`, the first request waits until an item changes or the server's long-poll timeout elapses.
pub async fn pull_changes(
    connection: &TeamConnection,
    replica: &Replica,
    link: &TeamLink,
    mut use_long_poll: bool,
) -> Result<()> {
    while is_link_active(replica, link) {
        let cursor = replica.read_sync_state().cursor;
        let operation = SyncOperation::Pull { cursor, wait: use_long_poll };
        let page: SyncPage = connection.send_request(&link.workspace, operation).await?;
        let is_applied = block_in_place(|| replica.apply_page(link, cursor, &page))?;
        if is_applied && !page.more {
            break;
        }
        use_long_poll = false;
    }
    Ok(())
}

/// Returns whether `link` is the current link of `replica`, and its access is not revoked.
fn is_link_active(replica: &Replica, link: &TeamLink) -> bool {
    replica.read_valid_link().as_ref() == Some(link) && !replica.read_sync_state().is_access_revoked
}

/// Synchronizes one replica for as long as `link` is active.
struct SyncWorker {
    state_directory: StateDirectory,
    replica: Replica,
    link: TeamLink,
}

impl SyncWorker {
    /// Runs [`Self::sync_until_error`], and retries with exponential backoff.
    async fn run_with_backoff(self) {
        let mut retry_interval = INITIAL_RETRY_INTERVAL;
        // An error here also makes the sync fail, which reports it.
        _ = block_in_place(|| self.replica.check_files());
        while !self.replica.read_sync_state().is_access_revoked {
            let Err(error) = self.sync_until_error(&mut retry_interval).await else { return };
            let is_access_revoked = error.code == ErrorCode::NotFound;
            if retry_interval == INITIAL_RETRY_INTERVAL || is_access_revoked {
                tracing::warn!(workspace = self.link.workspace, "cannot sync: {error}");
            }
            _ = block_in_place(|| self.replica.record_sync_error(&self.link, &error.to_string(), is_access_revoked));
            // Jitter prevents all of a team's clients from reconnecting at the same time.
            tokio::time::sleep(retry_interval.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            let max_interval =
                if error.code == ErrorCode::Offline { MAX_OFFLINE_RETRY_INTERVAL } else { MAX_RETRY_INTERVAL };
            retry_interval = (retry_interval * 2).min(max_interval);
        }
    }

    /// Pulls changes and sends activity concurrently, until a pull fails or the link becomes inactive. Each successful
    /// long poll resets `retry_interval`.
    async fn sync_until_error(&self, retry_interval: &mut Duration) -> Result<()> {
        let Self { state_directory, replica, link } = self;
        let credentials = TeamCredentials::find_for_server(state_directory, Some(&link.server))?;
        let connection = TeamConnection::from_credentials(state_directory, &credentials)?;
        pull_changes(&connection, replica, link, false).await?;
        let pull_loop = async {
            while is_link_active(replica, link) {
                pull_changes(&connection, replica, link, true).await?;
                *retry_interval = INITIAL_RETRY_INTERVAL;
            }
            Ok(())
        };
        let send_loop = async {
            loop {
                let delay = match self.send_activity(&connection).await {
                    Ok(()) => POLL_INTERVAL,
                    Err(_) => MAX_OFFLINE_RETRY_INTERVAL,
                };
                tokio::time::sleep(delay).await;
            }
        };
        tokio::select! {
            result = pull_loop => result,
            never = send_loop => never,
        }
    }

    /// Sends one batch of queued activity, and removes it from the outbox. After an error, the batch is still queued.
    async fn send_activity(&self, connection: &TeamConnection) -> Result<()> {
        let files = self.select_activity_batch();
        if files.is_empty() {
            return Ok(());
        }
        let entries: Vec<Activity> = files.iter().filter_map(|file| read_json(file)).collect();
        if let Err(error) = connection.send_request::<()>(&self.link.workspace, SyncOperation::Log(entries)).await {
            let is_permanent = error.code == ErrorCode::InvalidArgs || is_activity_sharing_disabled(connection).await;
            if !is_permanent {
                return Err(error);
            }
            // A retry cannot succeed, so the batch is discarded. The local activity log still has its entries.
            tracing::warn!("activity is not shared: {error}");
        }
        for file in files {
            _ = fs::remove_file(file);
        }
        Ok(())
    }

    /// Returns the oldest outbox files, up to [`MAX_BATCH_ENTRIES`] or until their size reaches [`MAX_BATCH_BYTES`].
    fn select_activity_batch(&self) -> Vec<PathBuf> {
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        for file in self.replica.list_queued_files() {
            if batch.len() >= MAX_BATCH_ENTRIES || batch_bytes >= MAX_BATCH_BYTES as u64 {
                break;
            }
            batch_bytes += file.metadata().map_or(0, |metadata| metadata.len());
            batch.push(file);
        }
        batch
    }
}

/// Returns whether the user declined to share activity when signing in. Returns false if the request fails.
async fn is_activity_sharing_disabled(connection: &TeamConnection) -> bool {
    let identity = connection.send_request::<UserIdentity>("", SyncOperation::Identify).await;
    identity.is_ok_and(|identity| !identity.shares_activity)
}
