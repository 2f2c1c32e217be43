//! The server's database: SQLite or PostgreSQL, with one set of queries and migrations for both.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pathrule_shared::WithHint;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Any, AnyPool, Connection, Executor, SqlSafeStr};
use url::Url;

/// The migrations in version order, starting at 1. A released migration must never change.
const MIGRATIONS: &[&str] = &[include_str!("../../migrations/1.sql")];
const MAX_POSTGRES_CONNECTIONS: u32 = 16;
const MAX_SQLITE_READERS: u32 = 4;
const POOL_ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that has been idle this long is pinged before use, because the database may have restarted.
const IDLE_PING_THRESHOLD: Duration = Duration::from_secs(1);

/// One minute, in the unit of [`pathrule_shared::time::get_unix_time_seconds`].
pub const SECONDS_PER_MINUTE: i64 = 60;
/// One hour, in the unit of [`pathrule_shared::time::get_unix_time_seconds`].
pub const SECONDS_PER_HOUR: i64 = 60 * SECONDS_PER_MINUTE;
/// One day, in the unit of [`pathrule_shared::time::get_unix_time_seconds`].
pub const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;

/// A transaction on either database.
pub type Transaction = sqlx::Transaction<'static, Any>;

/// Builds a query from SQL text, and binds the arguments to `$1`, `$2` and so on.
macro_rules! build_query {
    ($text:expr $(, $argument:expr)* $(,)?) => { sqlx::query::<sqlx::Any>($text)$(.bind($argument))* };
}

/// Builds a query like [`build_query`], whose rows are decoded as tuples.
macro_rules! build_tuple_query {
    ($text:expr $(, $argument:expr)* $(,)?) => { sqlx::query_as::<sqlx::Any, _>($text)$(.bind($argument))* };
}

pub(crate) use build_query;
pub(crate) use build_tuple_query;

/// The connection pools of a migrated database.
#[derive(Clone)]
pub struct Database {
    /// The pool for reads.
    pub reader: AnyPool,
    /// The pool for writes. On SQLite it has one connection, so writers queue in order, and a task that holds a
    /// transaction must not acquire from it.
    pub writer: AnyPool,
    is_sqlite: bool,
}

impl Database {
    /// Builds the URL of the SQLite database at `path`. Fails if `path` is relative.
    pub fn build_sqlite_url(path: &Path) -> Result<String> {
        let file_url = Url::from_file_path(path).map_err(|()| anyhow!("{} is not an absolute path", path.display()))?;
        let encoded_path = if cfg!(windows) { file_url.path().trim_start_matches('/') } else { file_url.path() };
        Ok(format!("sqlite:{encoded_path}"))
    }

    /// Connects to `url` and applies pending migrations. Errors never quote a URL that may contain a password.
    pub async fn open_url(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let database = match url.split_once(':') {
            Some(("sqlite", path)) => Self::connect_sqlite(path).await?,
            Some(("postgres" | "postgresql", _)) => Self::connect_postgres(url).await?,
            _ => {
                return Err(anyhow!("the database URL has an unsupported scheme"))
                    .with_hint("write it as postgres://USER@HOST/NAME or sqlite:FILE");
            }
        };
        database.apply_migrations().await?;
        Ok(database)
    }

    /// Opens or creates a SQLite database in WAL mode. `path` is the URL after `sqlite:`, with any parameters.
    async fn connect_sqlite(path: &str) -> Result<Self> {
        let url = format!("sqlite:{path}{}mode=rwc", if path.contains('?') { '&' } else { '?' });
        let connect_writer = async {
            let writer = create_pool_options().max_connections(1).connect(&url).await?;
            writer.execute("PRAGMA journal_mode = WAL").await?;
            Ok::<_, sqlx::Error>(writer)
        };
        let writer = connect_writer
            .await
            .map_err(|error| anyhow!("cannot open {path}: {error}"))
            .with_hint("specify a new file or a team server's database, in a writable directory")?;
        let reader = create_pool_options().max_connections(MAX_SQLITE_READERS).connect_lazy(&url)?;
        Ok(Self { reader, writer, is_sqlite: true })
    }

    async fn connect_postgres(url: &str) -> Result<Self> {
        // Connect once without a pool, which would retry a refused connection until its timeout and discard the cause.
        let probe_connection = sqlx::AnyConnection::connect(url)
            .await
            .context("cannot connect to PostgreSQL")
            .with_hint("check that it is running, and that the database in the URL exists")?;
        probe_connection.close().await?;
        let pool = create_pool_options()
            .max_connections(MAX_POSTGRES_CONNECTIONS)
            .before_acquire(|connection, metadata| {
                Box::pin(async move { Ok(metadata.idle_for < IDLE_PING_THRESHOLD || connection.ping().await.is_ok()) })
            })
            .connect_lazy(url)?;
        Ok(Self { reader: pool.clone(), writer: pool, is_sqlite: false })
    }

    async fn apply_migrations(&self) -> Result<()> {
        let migrations = (1..).zip(MIGRATIONS).map(|(version, text)| {
            Migration::new(version, "schema".into(), MigrationType::Simple, text.into_sql_str(), false)
        });
        match Migrator::with_migrations(migrations.collect()).run(&self.writer).await {
            Err(MigrateError::VersionMissing(_)) => {
                Err(anyhow!("a newer Pathrule has upgraded this database")).with_hint("upgrade Pathrule")
            }
            result => result.context("cannot migrate the database schema"),
        }
    }

    /// Begins a write transaction.
    pub async fn begin_transaction(&self) -> sqlx::Result<Transaction> {
        // SQLite cannot wait for the write lock in a transaction that began with a read.
        self.writer.begin_with(if self.is_sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" }).await
    }

    /// Closes both pools, after waiting for their connections to be released.
    pub async fn close_pools(&self) {
        self.reader.close().await;
        self.writer.close().await;
    }
}

fn create_pool_options() -> AnyPoolOptions {
    AnyPoolOptions::new().acquire_timeout(POOL_ACQUIRE_TIMEOUT).test_before_acquire(false)
}
