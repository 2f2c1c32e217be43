//! A server replica's in-memory snapshots, which are refreshed by change number, and the transactions that change them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use moka::sync::Cache;
use parking_lot::{RwLock, RwLockReadGuard};
use pathrule_engine::snapshot::Snapshot;
use pathrule_engine::snapshot::update::SnapshotUpdate;
use pathrule_format::parse::ParsedItem;
use pathrule_policy::validation::parse_and_validate_item;
use pathrule_shared::Kind;
use pathrule_shared::layer::Layer;
use pathrule_workspace::{discovery, layout};
use sqlx::AnyConnection;
use tokio::sync::{Mutex, MutexGuard, watch};

use crate::team::database::{Database, Transaction, build_query, build_tuple_query};
use crate::team::error::HttpResult;

const WORKSPACE_IDLE_TTL: Duration = Duration::from_hours(1);
/// The interval at which a replica queries for other replicas' writes while a client is long-polling.
const CHANGE_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The workspaces that this replica has used within [`WORKSPACE_IDLE_TTL`].
pub struct WorkspaceCache {
    workspaces: Cache<String, Arc<CachedWorkspace>>,
}

/// The in-memory state of one workspace.
pub struct CachedWorkspace {
    /// The workspace's id.
    pub id: String,
    /// The parsed items. It remains empty while the workspace's only requests are pulls from checkouts.
    snapshot: RwLock<Snapshot>,
    /// The number of the last change in `snapshot`.
    last_loaded_change: AtomicI64,
    /// Serializes the refreshes of `snapshot`.
    load_lock: Mutex<()>,
    /// Queues this replica's writers, so that they do not each hold a connection while waiting for the row lock.
    write_lock: Mutex<()>,
    /// The number of the last change that is known to be committed. Long polls subscribe to it.
    last_committed_change: watch::Sender<i64>,
}

/// A transaction with exclusive write access to one workspace, across all replicas. Dropping it rolls it back.
pub struct WriteTransaction<'a> {
    /// The locked workspace, whose snapshot contains every committed change.
    pub workspace: &'a CachedWorkspace,
    /// The database transaction, which holds the lock on the workspace's row.
    pub sql_transaction: Transaction,
    last_change: i64,
    write_guard: MutexGuard<'a, ()>,
}

impl WorkspaceCache {
    /// Creates an empty cache.
    pub fn new() -> Self {
        Self { workspaces: Cache::builder().time_to_idle(WORKSPACE_IDLE_TTL).build() }
    }

    /// Returns the entry for `workspace_id`. A new entry has an empty snapshot.
    pub fn get_or_create(&self, workspace_id: &str) -> Arc<CachedWorkspace> {
        self.workspaces.get_with_by_ref(workspace_id, || {
            Arc::new(CachedWorkspace {
                id: workspace_id.into(),
                snapshot: RwLock::new(Snapshot::without_checkout()),
                last_loaded_change: AtomicI64::new(0),
                load_lock: Mutex::default(),
                write_lock: Mutex::default(),
                last_committed_change: watch::Sender::new(0),
            })
        })
    }

    /// Wakes long polls after another replica's write, and evicts idle workspaces. Never returns.
    ///
    /// Executes at most one query per [`CHANGE_POLL_INTERVAL`], regardless of the number of waiting clients.
    pub async fn poll_for_changes(&self, database: &Database) {
        loop {
            tokio::time::sleep(CHANGE_POLL_INTERVAL).await;
            self.workspaces.run_pending_tasks();
            let subscribed_workspaces: Vec<_> = self
                .workspaces
                .iter()
                .filter(|(_, workspace)| workspace.last_committed_change.receiver_count() > 0)
                .collect();
            if subscribed_workspaces.is_empty() {
                continue;
            }
            let query = build_tuple_query!("SELECT id, last_change FROM workspaces");
            // The error is not logged here, because request handlers report an unavailable database.
            let Ok(rows) = query.fetch_all(&database.reader).await else { continue };
            let last_changes: HashMap<String, i64> = rows.into_iter().collect();
            for (_, workspace) in subscribed_workspaces {
                if let Some(&change_number) = last_changes.get(&workspace.id) {
                    workspace.notify_subscribers(change_number);
                }
            }
        }
    }
}

impl CachedWorkspace {
    /// Locks the snapshot for reading, without refreshing it.
    pub fn read_snapshot(&self) -> RwLockReadGuard<'_, Snapshot> {
        self.snapshot.read()
    }

    /// Waits until a change with a number above `change_number` is committed.
    pub async fn wait_for_change_after(&self, change_number: i64) {
        _ = self.last_committed_change.subscribe().wait_for(|&last_change| last_change > change_number).await;
    }

    /// Records that `change_number` is committed, and wakes the long polls if it is new.
    fn notify_subscribers(&self, change_number: i64) {
        self.last_committed_change.send_if_modified(|last_change| {
            let is_new = change_number > *last_change;
            if is_new {
                *last_change = change_number;
            }
            is_new
        });
    }

    fn is_change_loaded(&self, change_number: i64) -> bool {
        self.last_loaded_change.load(Ordering::Acquire) >= change_number
    }

    /// Refreshes the snapshot until it contains at least the change `change_number`.
    pub async fn refresh_to_change(&self, database: &Database, change_number: i64) -> HttpResult<()> {
        if self.is_change_loaded(change_number) {
            return Ok(());
        }
        // Acquire the connection before `load_lock`, in the same order as a writer.
        self.load_changes(&mut *database.reader.acquire().await?, change_number).await
    }

    /// Applies every changed item to the snapshot, unless it already contains the change `change_number`.
    async fn load_changes(&self, connection: &mut AnyConnection, change_number: i64) -> HttpResult<()> {
        let _load_guard = self.load_lock.lock().await;
        if self.is_change_loaded(change_number) {
            return Ok(());
        }
        let rows: Vec<(String, String, Option<String>, i64)> = build_tuple_query!(
            "SELECT id, kind, text, number FROM items
             WHERE workspace_id = $1 AND layer IN ('repo', 'team') AND number > $2",
            &self.id,
            self.last_loaded_change.load(Ordering::Acquire),
        )
        .fetch_all(connection)
        .await?;
        tokio::task::block_in_place(|| {
            let mut last_change = change_number;
            let mut updates = Vec::new();
            for (id, kind, text, number) in rows {
                last_change = last_change.max(number);
                let kind = kind.parse()?;
                let old_item = self.read_snapshot().get_item(&id).cloned();
                let file = build_display_path(kind, &id);
                let ParsedItem { item, diagnostics } =
                    text.map(|text| parse_and_validate_item(kind, &id, &file, &text)).unwrap_or_default();
                updates.push(SnapshotUpdate {
                    file,
                    old_item,
                    new_item: item.map(Arc::new),
                    config: None,
                    diagnostics,
                });
            }
            self.snapshot.write().apply_updates(updates);
            self.last_loaded_change.store(last_change, Ordering::Release);
            Ok(())
        })
    }

    /// Begins a transaction, locks the workspace's row, and refreshes the snapshot to the latest change.
    pub async fn begin_write(&self, database: &Database) -> HttpResult<WriteTransaction<'_>> {
        let write_guard = self.write_lock.lock().await;
        let mut sql_transaction = database.begin_transaction().await?;
        let (last_change,) =
            build_tuple_query!("UPDATE workspaces SET name = name WHERE id = $1 RETURNING last_change", &self.id)
                .fetch_one(&mut *sql_transaction)
                .await?;
        self.load_changes(&mut sql_transaction, last_change).await?;
        Ok(WriteTransaction { workspace: self, sql_transaction, last_change, write_guard })
    }
}

impl WriteTransaction<'_> {
    /// Returns the workspace's next change number.
    pub fn allocate_change_number(&mut self) -> i64 {
        self.last_change += 1;
        self.last_change
    }

    /// Commits the transaction. If it allocated a change number, also wakes the long polls and refreshes the snapshot.
    pub async fn commit_changes(self, database: &Database) -> HttpResult<()> {
        let Self { workspace, mut sql_transaction, last_change, write_guard } = self;
        if workspace.is_change_loaded(last_change) {
            return Ok(sql_transaction.commit().await?);
        }
        build_query!("UPDATE workspaces SET last_change = $2 WHERE id = $1", &workspace.id, last_change)
            .execute(&mut *sql_transaction)
            .await?;
        sql_transaction.commit().await?;
        drop(write_guard);
        workspace.notify_subscribers(last_change);
        // The write is committed even if this refresh fails. The next request retries it.
        _ = workspace.refresh_to_change(database, last_change).await;
        Ok(())
    }
}

/// Builds the file path that is displayed for the item `id`. No such file exists on the server.
pub fn build_display_path(kind: Kind, id: &str) -> String {
    match id.strip_prefix(Layer::Team.get_id_prefix()) {
        Some(name) => format!("team/{}", layout::get_item_relative_path(kind, name)),
        None => format!("{}/{}", discovery::PATHRULE_DIRECTORY, layout::get_item_relative_path(kind, id)),
    }
}
