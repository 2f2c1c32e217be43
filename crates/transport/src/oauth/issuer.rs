//! The client of an authorization server, built on rmcp: discovery, client registration, PKCE and token refresh.

use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, ensure};
use pathrule_shared::WithHint;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};

use super::browser::{CallbackListener, open_browser};
use super::options::{ClientOptions, SignInPrompt};
use super::store::OAuthGrant;
use crate::http;

/// A client of the authorization server that protects one server URL.
pub struct IssuerClient {
    manager: AuthorizationManager,
    /// The store in which `manager` saves the tokens that it obtains.
    credential_store: InMemoryCredentialStore,
    /// The issuer identifier, in the form of [`rmcp::transport::auth::StoredCredentials::issuer`].
    issuer_id: String,
    server_url: Url,
}

impl IssuerClient {
    /// Discovers the authorization server of `server_url`, starting from the `WWW-Authenticate` value `challenge` if
    /// there is one. Fails if an OAuth endpoint uses plain HTTP and `server_url` does not.
    pub async fn discover_issuer(server_url: &Url, challenge: Option<&str>) -> Result<Self> {
        http::install_crypto_provider();
        // A public server must not be able to direct requests to the user's private network (SSRF).
        let mut manager = if is_on_private_network(server_url).await {
            AuthorizationManager::new_allowing_private_addresses(server_url.clone()).await?
        } else {
            AuthorizationManager::new(server_url.clone()).await?
        };
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
        for endpoint in endpoints.into_iter().chain(&metadata.registration_endpoint) {
            let endpoint = Url::parse(endpoint)?;
            let is_http_allowed = endpoint.scheme() == "http" && server_url.scheme() == "http";
            ensure!(endpoint.scheme() == "https" || is_http_allowed, "the authorization server does not use HTTPS");
        }
        let issuer_id = metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
        let credential_store = InMemoryCredentialStore::new();
        manager.set_metadata(metadata);
        manager.set_credential_store(credential_store.clone());
        Ok(Self { manager, credential_store, issuer_id, server_url: server_url.clone() })
    }

    /// Returns whether this authorization server issued `grant`.
    pub fn is_issuer_of(&self, grant: &OAuthGrant) -> bool {
        grant.credentials.issuer.as_ref() == Some(&self.issuer_id)
    }

    /// Exchanges the refresh token of `grant` for a new grant. Returns `None` if a new sign-in is required. An error
    /// may be transient, and leaves `grant` valid.
    pub async fn refresh_grant(
        &mut self,
        grant: &OAuthGrant,
        client_options: &ClientOptions,
    ) -> Result<Option<OAuthGrant>> {
        let mut config = OAuthClientConfig::new(&grant.credentials.client_id, self.server_url.as_str());
        config.client_secret = grant.client_secret.clone().or_else(|| client_options.get_client_secret());
        self.manager.configure_client(config)?;
        self.credential_store.save(grant.credentials.clone()).await?;
        match self.manager.refresh_token().await {
            Ok(_) => self.build_grant(grant.client_secret.clone(), grant.scopes.clone()).await.map(Some),
            Err(AuthError::TokenRefreshFailed(cause)) if !is_permanent_oauth_error(&cause) => {
                Err(anyhow!("cannot refresh the token: {cause}"))
                    .with_hint("try again, or run the proxy with --sign-in")
            }
            Err(_) => Ok(None),
        }
    }

    /// Runs the authorization code flow in the browser, requesting the server's scopes and `previous_scopes`. `prompt`
    /// receives the sign-in URL.
    pub async fn sign_in(
        &mut self,
        previous_scopes: &[String],
        client_options: &ClientOptions,
        prompt: SignInPrompt,
    ) -> Result<OAuthGrant> {
        let mut scopes = self.manager.select_initial_scopes(&[]).await;
        scopes.retain(|scope| !previous_scopes.contains(scope));
        scopes.extend_from_slice(previous_scopes);
        let scope_names: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let callback = CallbackListener::bind_loopback(client_options.callback_port).await?;
        let registered_secret = if let Some(id) = &client_options.client_id {
            let mut config = OAuthClientConfig::new(id, callback.get_redirect_uri());
            config.client_secret = client_options.get_client_secret();
            self.manager.configure_client(config)?;
            None
        } else {
            // Register on every sign-in. A registration that the server has deleted would fail in the browser, where
            // this process cannot detect it.
            let registration =
                self.manager.register_client("Pathrule", &callback.get_redirect_uri(), &scope_names).await;
            registration
                .with_hint("give a key with --header, or a registered client with --oauth-client")?
                .client_secret
        };
        let authorization_url = self.manager.get_authorization_url(&scope_names).await?.parse()?;
        let start_sign_in = |sign_in_url: &str| {
            prompt(sign_in_url);
            open_browser(sign_in_url);
        };
        let authorization = callback.wait_for_authorization(authorization_url, start_sign_in).await?;
        let issuer = authorization.issuer.as_deref();
        self.manager.exchange_code_for_token_with_issuer(&authorization.code, &authorization.state, issuer).await?;
        self.build_grant(registered_secret, scopes).await
    }

    async fn build_grant(&self, client_secret: Option<String>, scopes: Vec<String>) -> Result<OAuthGrant> {
        Ok(OAuthGrant {
            credentials: self.credential_store.load().await?.context("no token was issued")?,
            client_secret,
            scopes,
        })
    }
}

/// Returns whether `cause` names a permanent OAuth error, such as `invalid_client`. rmcp exposes only the error text.
fn is_permanent_oauth_error(cause: &str) -> bool {
    ["invalid_", "unauthorized", "unsupported_", "access_denied"].iter().any(|code| cause.contains(code))
}

/// Returns whether `server_url` resolves only to private addresses.
async fn is_on_private_network(server_url: &Url) -> bool {
    let server_url = server_url.clone();
    let addresses = tokio::task::spawn_blocking(move || server_url.socket_addrs(|| None)).await;
    let Ok(Ok(addresses)) = addresses else { return false };
    addresses.iter().all(|address| match address.ip() {
        // Mesh VPNs assign addresses in 100.64.0.0/10.
        IpAddr::V4(address) => address.is_private() || matches!(address.octets(), [100, 64..128, ..]),
        IpAddr::V6(address) => address.is_unique_local(),
    })
}
