//! The service of a workspace that may be linked to a team. Reads are local, and the writes and revisions of team items
//! go to the team server.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pathrule_engine::query::QueryExecutor;
use pathrule_service::api::WorkspaceService;
use pathrule_service::protocol::SyncOperation;
use pathrule_service::types::{
    Activity, ActivityFilter, Author, BodyEdit, Change, ErrorCode, Result, Revision, RevisionFilter, RevisionListing,
    RevisionView, ServiceError, StoredItem, WriteResult,
};
use pathrule_service::write::{add_baseline, apply_patch};
use pathrule_shared::StateDirectory;
use pathrule_shared::layer::Layer;
use serde::de::DeserializeOwned;

use super::background::pull_changes;
use super::connection::TeamConnection;
use super::credentials::TeamCredentials;
use super::runtime::block_on_future;
use crate::replica::{Replica, TeamLink};

/// How long a foreground call waits for the replica to synchronize. The background sync pulls the remaining changes.
const PULL_TIMEOUT: Duration = Duration::from_secs(3);

/// The connection of the last successful request, reused to avoid a new handshake.
static CACHED_CONNECTION: Mutex<Option<(TeamLink, Arc<TeamConnection>)>> = Mutex::new(None);

/// Adds the team layer to a local service. If the workspace is not linked, every call is delegated unchanged.
pub struct TeamLinkedService<L> {
    /// The service that handles queries, and every item outside the team layer.
    pub local_service: L,
    /// The state directory that contains the replica and the credentials.
    pub state_directory: StateDirectory,
    /// The workspace root.
    pub root: PathBuf,
}

impl<L> TeamLinkedService<L> {
    /// Returns a client if the workspace has a valid link. The link is read on demand, so that calls that involve no team
    /// item cost the same as in an unlinked workspace.
    fn get_team_client(&self) -> Option<TeamClient<'_>> {
        let replica = Replica::from_workspace(&self.root, &self.state_directory);
        Some(TeamClient { state_directory: &self.state_directory, link: replica.read_valid_link()?, replica })
    }
}

impl<L: QueryExecutor> QueryExecutor for TeamLinkedService<L> {
    fn execute_json_query(&self, name: &str, json: &str) -> anyhow::Result<Vec<u8>> {
        self.local_service.execute_json_query(name, json)
    }
}

impl<L: WorkspaceService> WorkspaceService for TeamLinkedService<L> {
    fn read_item(&self, id: &str) -> Result<StoredItem> {
        if is_team_item_id(id)
            && let Some(client) = self.get_team_client()
            && let Some(item) = client.read_item(id)
        {
            return Ok(item);
        }
        self.local_service.read_item(id)
    }

    fn apply_change(&self, change: Change, author: &Author) -> Result<WriteResult> {
        if change.targets_team_layer()
            && let Some(client) = self.get_team_client()
        {
            return client.write_change(change, author, &self.root);
        }
        self.local_service.apply_change(change, author)
    }

    fn list_revisions(&self, filter: &RevisionFilter) -> Result<Vec<Revision>> {
        let RevisionListing { revisions, warning } = self.list_revisions_with_warning(filter)?;
        if let Some(warning) = warning {
            tracing::warn!("{warning}");
        }
        Ok(revisions)
    }

    fn list_revisions_with_warning(&self, filter: &RevisionFilter) -> Result<RevisionListing> {
        let Some(client) = self.get_team_client() else {
            return self.local_service.list_revisions_with_warning(filter);
        };
        if filter.id.as_deref().is_some_and(is_team_item_id) {
            let revisions = client.send_request(SyncOperation::Revisions(filter.clone()))?;
            return Ok(RevisionListing { revisions, warning: None });
        }
        let RevisionListing { mut revisions, mut warning } = self.local_service.list_revisions_with_warning(filter)?;
        // Team revisions have higher numbers, so they sort first. The history omits them, because they would displace
        // the local revisions.
        if filter.id.is_none() && filter.view != RevisionView::History {
            match client.send_request::<Vec<Revision>>(SyncOperation::Revisions(filter.clone())) {
                Ok(team_revisions) => revisions.extend(team_revisions),
                Err(error) => warning = Some(format!("team items are omitted: {error}")),
            }
            revisions.sort_by_key(|revision| Reverse(revision.number));
            revisions.truncate(filter.limit.map_or(usize::MAX, |limit| limit as usize));
        }
        Ok(RevisionListing { revisions, warning })
    }

    fn log_activity(&self, activity: &Activity) -> Result<i64> {
        let number = self.local_service.log_activity(activity)?;
        Replica::from_workspace(&self.root, &self.state_directory).enqueue_activity(number, activity)?;
        Ok(number)
    }

    fn list_activity(&self, filter: &ActivityFilter) -> Result<Vec<Activity>> {
        self.local_service.list_activity(filter)
    }
}

/// Synchronizes `replica` for up to 3 seconds. Does nothing if it has no valid link.
///
/// A sync error is recorded in the replica's sync state. Fails only if it cannot be recorded.
pub fn sync_replica(state_directory: &StateDirectory, replica: &Replica) -> anyhow::Result<()> {
    let Some(link) = replica.read_valid_link() else { return Ok(()) };
    let client = TeamClient { state_directory, replica: replica.clone(), link };
    if let Err(error) = client.refresh_replica() {
        replica.record_sync_error(&client.link, &error.to_string(), error.code == ErrorCode::NotFound)?;
    }
    Ok(())
}

/// A blocking client for the team workspace of one linked replica.
struct TeamClient<'a> {
    state_directory: &'a StateDirectory,
    replica: Replica,
    link: TeamLink,
}

impl TeamClient<'_> {
    /// Calls `operation` with the cached connection or a new one, and caches the connection if `operation` succeeds.
    fn with_connection<T>(&self, operation: impl FnOnce(&TeamConnection) -> Result<T>) -> Result<T> {
        let cached = CACHED_CONNECTION.lock().take();
        let connection = match cached {
            Some((link, connection)) if link == self.link => connection,
            _ => {
                let credentials = TeamCredentials::find_for_server(self.state_directory, Some(&self.link.server))
                    .map_err(|error| ServiceError::new(ErrorCode::PermissionDenied, error.to_string()))?;
                Arc::new(TeamConnection::from_credentials(self.state_directory, &credentials)?)
            }
        };
        let result = operation(&connection)?;
        *CACHED_CONNECTION.lock() = Some((self.link.clone(), connection));
        Ok(result)
    }

    fn send_request<T: DeserializeOwned + Send>(&self, operation: SyncOperation) -> Result<T> {
        self.with_connection(|connection| block_on_future(connection.send_request(&self.link.workspace, operation)))
    }

    /// Pulls changes until the replica is complete. Fails with `Offline` after [`PULL_TIMEOUT`].
    fn refresh_replica(&self) -> Result<()> {
        self.with_connection(|connection| {
            let pull = pull_changes(connection, &self.replica, &self.link, false);
            block_on_future(async { tokio::time::timeout(PULL_TIMEOUT, pull).await }).unwrap_or_else(|_| {
                let message = format!("timed out after {} s syncing with {}", PULL_TIMEOUT.as_secs(), self.link.server);
                Err(ServiceError::new(ErrorCode::Offline, message))
            })
        })
    }

    /// Reads the item `id` from the replica. If it is missing, refreshes the replica and tries once more.
    fn read_item(&self, id: &str) -> Option<StoredItem> {
        if let Some(item) = self.replica.read_item(id) {
            return Some(item);
        }
        _ = self.refresh_replica();
        self.replica.read_item(id)
    }

    /// Sends `change` with a baseline computed from the files under `root`, and refreshes the replica after a success or
    /// a conflict. If the failure is unrelated to the content, the text is stored in a file that the error names.
    fn write_change(&self, mut change: Change, author: &Author, root: &Path) -> Result<WriteResult> {
        let recovery_text = get_recovery_text(&change);
        let current = change.get_item_id().and_then(|id| self.replica.read_item(id));
        add_baseline(&mut change, current.as_ref(), root);
        match self.send_request::<WriteResult>(SyncOperation::Write { change, assistant: author.assistant.clone() }) {
            Ok(result) => {
                _ = self.refresh_replica();
                // The result names the workspace URL, because the replica's file must not be edited.
                Ok(WriteResult { file: format!("{}/w/{}", self.link.server, self.link.workspace), ..result })
            }
            Err(error) if error.code == ErrorCode::Conflict => {
                _ = self.refresh_replica();
                Err(error)
            }
            Err(error)
                if matches!(error.code, ErrorCode::Offline | ErrorCode::PermissionDenied | ErrorCode::Failed) =>
            {
                let mut message = error.to_string().trim_end_matches('.').to_owned();
                if let Some(text) = recovery_text
                    && let Ok(file) = self.replica.store_unsent_text(&text)
                {
                    message = format!("{message}; the text is saved in {}", file.display());
                }
                Err(ServiceError::new(error.code, message))
            }
            Err(error) => Err(error),
        }
    }
}

fn is_team_item_id(id: &str) -> bool {
    id.starts_with(Layer::Team.get_id_prefix())
}

/// Returns the content that the author would have to enter again if `change` were lost, or `None` if it has none.
fn get_recovery_text(change: &Change) -> Option<String> {
    match change {
        Change::Create { kind, patch, .. } => apply_patch(*kind, "", patch).ok(),
        Change::Update { patch, .. } => match (&patch.text, &patch.body) {
            (Some(text), None) | (None, Some(BodyEdit::Replace { text })) if patch.keys.is_empty() => {
                Some(text.clone())
            }
            _ => serde_json::to_string_pretty(change).ok(),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use pathrule_service::local::{HistoryDatabase, LocalService};

    use super::*;

    struct UnusedQueryExecutor;

    impl QueryExecutor for UnusedQueryExecutor {
        fn execute_json_query(&self, name: &str, _: &str) -> anyhow::Result<Vec<u8>> {
            anyhow::bail!("unexpected query {name}")
        }

        fn execute_json_query_if_cached(&self, _: &str, _: &str) -> Option<Vec<u8>> {
            None
        }
    }

    /// Links the workspace at `root` without credentials, so that every request fails before it opens a connection.
    fn link_without_credentials(root: &Path) -> (StateDirectory, Replica) {
        let state_directory = StateDirectory::from_root(root.join("state"), "test");
        let replica = Replica::from_workspace(root, &state_directory);
        let link = TeamLink { server: "https://rules.example".into(), workspace: "docs".into(), signed_in_at: 0 };
        replica.set_link(Some(&link)).unwrap();
        (state_directory, replica)
    }

    #[test]
    fn failed_team_request_is_returned_as_listing_warning() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let root = temporary_directory.path();
        let (state_directory, _) = link_without_credentials(root);
        let history_database = Arc::new(HistoryDatabase::new(state_directory.clone()));
        let local_service = LocalService::new(root, history_database, Arc::new(UnusedQueryExecutor));
        let service = TeamLinkedService { local_service, state_directory, root: root.into() };

        let filter = RevisionFilter { view: RevisionView::Review, ..RevisionFilter::default() };
        let warning = service.list_revisions_with_warning(&filter).unwrap().warning.unwrap();

        assert!(warning.starts_with("team items are omitted: you are not signed in"), "{warning}");
    }

    #[cfg(unix)]
    #[test]
    fn sync_replica_does_not_connect_to_supervisor_socket() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let (state_directory, replica) = link_without_credentials(temporary_directory.path());
        let socket_path = state_directory.get_socket_path().unwrap();
        std::fs::create_dir_all(socket_path.parent().unwrap()).unwrap();
        let listener = std::os::unix::net::UnixListener::bind(socket_path).unwrap();
        listener.set_nonblocking(true).unwrap();

        sync_replica(&state_directory, &replica).unwrap();

        assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
        assert!(replica.read_sync_state().last_error.unwrap().starts_with("you are not signed in"));
    }
}
