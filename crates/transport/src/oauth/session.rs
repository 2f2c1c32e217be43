//! Caches the access token of one server, and replaces it by refresh or sign-in when the server rejects it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use pathrule_shared::{StateDirectory, hint};
use reqwest::Url;

use super::challenge::BearerChallenge;
use super::issuer::IssuerClient;
use super::options::{BrowserPolicy, ClientOptions, SignInPrompt};
use super::store::{GrantStore, OAuthGrant};

/// An older token may have expired, so its rejection does not show that the recovery step failed.
const RECOVERY_STAGE_TTL: Duration = Duration::from_secs(60);

/// A token requires an interactive sign-in, but the request specified [`BrowserPolicy::Never`].
#[derive(Debug, thiserror::Error)]
#[error("authorization requires a browser")]
pub struct BrowserRequiredError;

/// The last recovery step taken since the server accepted a token. Each rejection advances one stage.
#[derive(Clone, Copy, Default, PartialEq)]
enum RecoveryStage {
    #[default]
    None,
    Refreshed,
    SignedIn,
}

#[derive(Default)]
struct CachedToken {
    token: Option<Arc<str>>,
    recovery_stage: RecoveryStage,
    cached_at: Option<Instant>,
}

impl CachedToken {
    /// Returns the recovery stage, or [`RecoveryStage::None`] if the token is older than [`RECOVERY_STAGE_TTL`].
    fn get_recent_recovery_stage(&self) -> RecoveryStage {
        if self.cached_at.is_some_and(|cached_at| cached_at.elapsed() < RECOVERY_STAGE_TTL) {
            self.recovery_stage
        } else {
            RecoveryStage::None
        }
    }
}

/// The OAuth state of one server URL: its stored grant and cached access token.
pub struct OAuthSession {
    server_url: Url,
    client_options: ClientOptions,
    grant_store: GrantStore,
    cached_token: Mutex<CachedToken>,
    /// The message of the last failed token replacement. The task that is replacing the token holds this lock.
    last_failure: tokio::sync::Mutex<String>,
    failure_count: AtomicU64,
}

impl OAuthSession {
    /// Creates the session of `server_url`, and loads its stored token if there is one. Sends no request.
    pub fn load_session(state_directory: &StateDirectory, server_url: Url, client_options: ClientOptions) -> Self {
        let grant_store = GrantStore::new(state_directory, &server_url);
        let session = Self {
            server_url,
            client_options,
            grant_store,
            cached_token: Mutex::default(),
            last_failure: tokio::sync::Mutex::default(),
            failure_count: AtomicU64::new(0),
        };
        if let Some(grant) = session.load_stored_grant() {
            session.cache_token(&grant, RecoveryStage::None);
        }
        session
    }

    /// Returns the cached bearer token, which must be sent only to this session's server.
    pub(crate) fn get_access_token(&self) -> Option<Arc<str>> {
        self.cached_token.lock().token.clone()
    }

    /// Resets the recovery stage. Call this when a request with `token` gets any status other than 401.
    pub(crate) fn record_token_accepted(&self, token: Option<&str>) {
        let mut cached_token = self.cached_token.lock();
        if cached_token.token.as_deref() == token {
            cached_token.recovery_stage = RecoveryStage::None;
        }
    }

    /// Replaces `rejected_token`. The work continues in its own task if the caller is cancelled, because the user may
    /// be signing in, or a single-use refresh token may already have been sent.
    pub(crate) async fn handle_challenge(
        self: &Arc<Self>,
        challenge: BearerChallenge,
        rejected_token: Option<Arc<str>>,
        browser_policy: BrowserPolicy,
    ) -> Result<()> {
        let session = self.clone();
        tokio::spawn(async move {
            session.replace_token_single_flight(&challenge, rejected_token.as_deref(), browser_policy).await
        })
        .await?
    }

    /// Replaces the token once for all requests that were rejected concurrently. They share the result of the first.
    async fn replace_token_single_flight(
        &self,
        challenge: &BearerChallenge,
        rejected_token: Option<&str>,
        browser_policy: BrowserPolicy,
    ) -> Result<()> {
        let initial_failure_count = self.failure_count.load(Ordering::Relaxed);
        let mut last_failure = self.last_failure.lock().await;
        if self.get_access_token().as_deref() != rejected_token {
            return Ok(());
        }
        ensure!(self.failure_count.load(Ordering::Relaxed) == initial_failure_count, "{last_failure}");
        let result = self.replace_token(challenge, rejected_token, browser_policy).await;
        if let Err(error) = &result
            && matches!(browser_policy, BrowserPolicy::IfNeeded(_))
        {
            *last_failure = hint::split_message_and_hint(error).0;
            self.failure_count.fetch_add(1, Ordering::Relaxed);
        }
        result
    }

    async fn replace_token(
        &self,
        challenge: &BearerChallenge,
        rejected_token: Option<&str>,
        browser_policy: BrowserPolicy,
    ) -> Result<()> {
        let _lock = self.lock_store().await?;
        let stored_grant = self.load_stored_grant();
        if let Some(grant) = stored_grant.as_ref().filter(|grant| grant.get_access_token() != rejected_token) {
            // Another process has already replaced the token.
            self.cache_token(grant, RecoveryStage::None);
            return Ok(());
        }
        let recovery_stage = self.cached_token.lock().get_recent_recovery_stage();
        ensure!(
            recovery_stage != RecoveryStage::SignedIn,
            "the server refuses the token that its authorization server just issued"
        );
        if let (Some(missing_scopes), Some(grant)) = (&challenge.missing_scopes, &stored_grant)
            && missing_scopes.split_whitespace().all(|scope| grant.scopes.iter().any(|requested| requested == scope))
        {
            bail!("this account was not granted the scope {missing_scopes:?}");
        }
        let may_refresh = recovery_stage == RecoveryStage::None && challenge.missing_scopes.is_none();
        if matches!(browser_policy, BrowserPolicy::Never) && !(may_refresh && stored_grant.is_some()) {
            return Err(BrowserRequiredError.into());
        }

        let mut issuer = IssuerClient::discover_issuer(&self.server_url, challenge.header.as_deref()).await?;
        let has_issuer_changed = stored_grant.as_ref().is_some_and(|grant| !issuer.is_issuer_of(grant));
        ensure!(
            !has_issuer_changed || self.client_options.client_id.as_ref().is_none_or(|id| id.starts_with("https://")),
            "the server now names another authorization server than the one that registered this client; to trust it, use --sign-out"
        );
        let stored_grant = if has_issuer_changed { None } else { stored_grant };
        if may_refresh
            && let Some(grant) = &stored_grant
            && let Some(refreshed_grant) = issuer.refresh_grant(grant, &self.client_options).await?
        {
            return self.store_grant(&refreshed_grant, RecoveryStage::Refreshed);
        }
        let BrowserPolicy::IfNeeded(prompt) = browser_policy else { return Err(BrowserRequiredError.into()) };
        let previous_scopes = stored_grant.map(|grant| grant.scopes).unwrap_or_default();
        self.store_grant(
            &issuer.sign_in(&previous_scopes, &self.client_options, prompt).await?,
            RecoveryStage::SignedIn,
        )
    }

    /// Signs in through the browser, and replaces any stored grant. `prompt` receives the sign-in URL. Fails if
    /// discovery, registration or authorization fails, or if the grant cannot be stored.
    pub async fn sign_in(&self, prompt: SignInPrompt) -> Result<()> {
        let _lock = self.lock_store().await?;
        let grant = IssuerClient::discover_issuer(&self.server_url, None)
            .await?
            .sign_in(&[], &self.client_options, prompt)
            .await?;
        self.store_grant(&grant, RecoveryStage::SignedIn)
    }

    /// Removes the cached and stored tokens. Returns whether a grant was stored, and fails if it cannot be deleted.
    pub fn sign_out(&self) -> Result<bool> {
        *self.cached_token.lock() = CachedToken::default();
        self.grant_store.remove_grant().context("cannot remove the stored tokens")
    }

    async fn lock_store(&self) -> Result<std::fs::File> {
        self.grant_store.acquire_lock().await.context("cannot lock the token store in the state directory")
    }

    fn load_stored_grant(&self) -> Option<OAuthGrant> {
        self.grant_store
            .load_grant()
            .filter(|grant| self.client_options.client_id.as_ref().is_none_or(|id| *id == grant.credentials.client_id))
    }

    fn store_grant(&self, grant: &OAuthGrant, recovery_stage: RecoveryStage) -> Result<()> {
        self.cache_token(grant, recovery_stage);
        self.grant_store.save_grant(grant).context("cannot store the tokens")
    }

    fn cache_token(&self, grant: &OAuthGrant, recovery_stage: RecoveryStage) {
        *self.cached_token.lock() = CachedToken {
            token: grant.get_access_token().map(Arc::from),
            recovery_stage,
            cached_at: Some(Instant::now()),
        };
    }
}
