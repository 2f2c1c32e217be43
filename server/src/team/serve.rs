//! The server's lifecycle: start-up, periodic maintenance, and graceful shutdown on a signal.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use pathrule_shared::{StateDirectory, WithHint};
use pathrule_transport::signals::ShutdownSignals;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::accounts::invitations::Invitation;
use super::accounts::{expiration, users};
use super::database::{Database, build_query};
use super::error::HttpError;
use super::metrics::Metrics;
use super::origin::PublicOrigin;
use super::router::build_router;
use super::state::{ServerState, SharedState};
use super::storage::snapshot_cache::WorkspaceCache;
use super::telemetry;

/// The time that in-flight requests have to finish at shutdown. Container runtimes kill the process after 10 seconds.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(8);
const DATABASE_CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// The time that a new connection has to send its first request.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAINTENANCE_INTERVAL: Duration = Duration::from_hours(1);

/// The configuration of a team server.
pub struct TeamServerOptions {
    /// The address to bind, as `HOST:PORT`.
    pub listen_address: String,
    /// A `postgres://` or `sqlite:` URL. Defaults to a SQLite database in the state directory.
    pub database_url: Option<String>,
    /// The origin at which clients reach the server. Defaults to the listen address.
    pub public_url: Option<String>,
    /// The paths of the PEM certificate chain and of its private key. If set, the server terminates TLS.
    pub tls_files: Option<(PathBuf, PathBuf)>,
}

/// A server that has bound its port and migrated its database.
pub struct TeamServer {
    state: SharedState,
    listener: TcpListener,
    certificate: Option<TlsCertificate>,
    signals: ShutdownSignals,
    runtime: Runtime,
}

/// A TLS configuration, and the PEM files from which it is reloaded.
struct TlsCertificate {
    config: RustlsConfig,
    chain_path: PathBuf,
    key_path: PathBuf,
}

impl TeamServerOptions {
    /// Creates a single-use URL that sets a new password for the account `email`. The server may be running.
    ///
    /// Fails if the options are invalid, the database cannot be opened, or the account does not exist.
    pub fn create_password_reset_url(&self, state_directory: &StateDirectory, email: &str) -> Result<String> {
        let origin = self.build_origin(self.resolve_listen_address()?)?;
        Runtime::new()?.block_on(async {
            let database = self.open_database(state_directory).await?;
            let email = users::normalize_email(email).map_err(convert_http_error)?;
            let user_id = users::find_user_id(&database, &email).await.map_err(convert_http_error)?;
            user_id.with_context(|| format!("{email} has no account"))?;
            let invitation = Invitation::PasswordReset { email };
            Ok(origin.build_url(&invitation.issue_link(&database, None).await.map_err(convert_http_error)?))
        })
    }

    async fn open_database(&self, state_directory: &StateDirectory) -> Result<Database> {
        if let Some(url) = &self.database_url {
            return Database::open_url(url).await;
        }
        let path = state_directory.create_private_directory("server")?.join("team.db");
        Database::open_url(&Database::build_sqlite_url(&path)?).await
    }

    fn build_origin(&self, listen_address: SocketAddr) -> Result<PublicOrigin> {
        let public_url = self.public_url.as_deref().map(Url::parse).transpose();
        let public_url =
            public_url.context("the public URL is not valid").with_hint("write it as in https://rules.example.com")?;
        PublicOrigin::new(listen_address, self.tls_files.is_some(), public_url.as_ref())
    }

    /// Resolves `listen_address` to its lowest socket address, which prefers IPv4.
    fn resolve_listen_address(&self) -> Result<SocketAddr> {
        let address = self.listen_address.to_socket_addrs().ok().and_then(Iterator::min);
        address
            .with_context(|| format!("cannot listen on `{}`", self.listen_address))
            .with_hint("write it as in 127.0.0.1:7420")
    }
}

fn convert_http_error(error: HttpError) -> anyhow::Error {
    anyhow!(error.message)
}

impl TlsCertificate {
    async fn load_pem_files(chain_path: PathBuf, key_path: PathBuf) -> Result<Self> {
        pathrule_transport::http::install_crypto_provider();
        let config = RustlsConfig::from_pem_file(&chain_path, &key_path)
            .await
            .context("cannot load the TLS certificate and its key")
            .with_hint("give the chain and its private key as PEM files")?;
        Ok(Self { config, chain_path, key_path })
    }
}

impl TeamServer {
    /// Initializes logging, binds the listen address, loads the certificate, and opens and migrates the database.
    ///
    /// Fails if any step fails, or if `options` would expose credentials to the network without TLS.
    pub fn bind_listener(options: TeamServerOptions, state_directory: &StateDirectory) -> Result<Self> {
        telemetry::initialize_logging();
        let address = options.resolve_listen_address()?;
        // Validate the options before binding. The origin is built again below, when the port is known.
        options.build_origin(address)?;
        let listener = TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}"))
            .with_hint("choose another address with --listen")?;
        let runtime = Runtime::new()?;
        let certificate = match options.tls_files.clone() {
            Some((chain_path, key_path)) => {
                Some(runtime.block_on(TlsCertificate::load_pem_files(chain_path, key_path))?)
            }
            None => None,
        };
        let state = Arc::new(ServerState {
            origin: options.build_origin(listener.local_addr()?)?,
            database: runtime.block_on(options.open_database(state_directory))?,
            workspace_cache: WorkspaceCache::new(),
            metrics: Metrics::new(),
            shutdown_token: CancellationToken::new(),
        });
        let signals = runtime.block_on(async { ShutdownSignals::register_handlers() })?;
        Ok(Self { state, listener, certificate, signals, runtime })
    }

    /// Returns the origin at which clients reach the server, without a trailing slash.
    pub fn get_public_url(&self) -> &str {
        &self.state.origin.url
    }

    /// Returns the bound socket address.
    pub fn get_local_address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Creates a single-use URL that registers the first owner. Returns `None` if an account already exists.
    pub fn create_first_owner_url(&self) -> Result<Option<String>> {
        let ServerState { database, origin, .. } = &*self.state;
        self.runtime.block_on(async {
            if build_query!("SELECT id FROM users LIMIT 1").fetch_optional(&database.reader).await?.is_some() {
                return Ok(None);
            }
            let path = Invitation::FirstOwner.issue_link(database, None).await.map_err(convert_http_error)?;
            Ok(Some(origin.build_url(&path)))
        })
    }

    /// Serves requests until a shutdown signal arrives, then waits up to 8 seconds for in-flight requests.
    pub fn serve_until_shutdown(self) -> Result<()> {
        let Self { state, listener, certificate, mut signals, runtime } = self;
        runtime.block_on(async {
            tracing::info!(address = %listener.local_addr()?, url = state.origin.url, "listening");
            let handle = Handle::new();
            let service = build_router(&state).into_make_service_with_connect_info::<SocketAddr>();
            let server = axum_server::from_tcp(listener)?
                .acceptor(NoDelayAcceptor::new())
                .handle(handle.clone())
                .first_request_timeout(FIRST_REQUEST_TIMEOUT);
            let serve_requests = async {
                match &certificate {
                    Some(TlsCertificate { config, .. }) => {
                        server
                            .map(|acceptor| RustlsAcceptor::new(config.clone()).acceptor(acceptor))
                            .serve(service)
                            .await
                    }
                    None => server.serve(service).await,
                }
            };
            let handle_shutdown_signal = async {
                signals.wait_for_signal().await;
                tracing::info!("stopping");
                state.shutdown_token.cancel();
                handle.graceful_shutdown(Some(SHUTDOWN_GRACE_PERIOD));
            };
            let background_tasks = async {
                tokio::join!(
                    handle_shutdown_signal,
                    state.workspace_cache.poll_for_changes(&state.database),
                    run_maintenance_loop(&state.database, certificate.as_ref()),
                )
            };
            tokio::select! {
                result = serve_requests => result?,
                _ = background_tasks => {}
            }
            _ = tokio::time::timeout(DATABASE_CLOSE_TIMEOUT, state.database.close_pools()).await;
            anyhow::Ok(())
        })?;
        runtime.shutdown_background();
        Ok(())
    }
}

/// Periodically deletes expired rows and reloads `certificate`, so that a renewal requires no restart. Never returns.
async fn run_maintenance_loop(database: &Database, certificate: Option<&TlsCertificate>) {
    loop {
        if let Err(error) = expiration::delete_expired_rows(database).await {
            tracing::warn!("cannot remove expired rows: {error}");
        }
        tokio::time::sleep(MAINTENANCE_INTERVAL).await;
        if let Some(TlsCertificate { config, chain_path, key_path }) = certificate
            && let Err(error) = config.reload_from_pem_file(chain_path, key_path).await
        {
            tracing::warn!("cannot reload the TLS certificate {}: {error}", chain_path.display());
        }
    }
}
