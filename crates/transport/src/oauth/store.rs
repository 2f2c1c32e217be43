//! Stores the OAuth grant of one server in a file that only the current user can read.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use oauth2::TokenResponse;
use pathrule_shared::StateDirectory;
use pathrule_shared::files::{self, FilePermissions, ReplaceOptions};
use reqwest::Url;
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The stored result of a sign-in.
#[derive(Serialize, Deserialize)]
pub struct OAuthGrant {
    /// The client id, issuer and tokens.
    pub credentials: StoredCredentials,
    /// The secret from dynamic client registration. A secret that the user supplies is never stored.
    pub client_secret: Option<String>,
    /// The requested scopes, which may be a superset of the granted scopes.
    pub scopes: Vec<String>,
}

impl OAuthGrant {
    /// Returns the access token, if the grant has one.
    pub fn get_access_token(&self) -> Option<&str> {
        Some(self.credentials.token_response.as_ref()?.access_token().secret())
    }
}

/// The grant file of one server URL, under `oauth/` in the state directory.
pub struct GrantStore {
    directory: PathBuf,
    file: PathBuf,
}

impl GrantStore {
    /// Locates the grant file of `server_url`. Its name is a hash of the full URL, so its tokens are never used for
    /// another server.
    pub fn new(state_directory: &StateDirectory, server_url: &Url) -> Self {
        let directory = state_directory.get_root().join("oauth");
        let name = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(server_url.as_str()));
        Self { file: directory.join(name + ".json"), directory }
    }

    /// Reads the grant. Returns `None` if the file is missing or corrupt, which only requires a new sign-in.
    pub fn load_grant(&self) -> Option<OAuthGrant> {
        serde_json::from_slice(&fs::read(&self.file).ok()?).ok()
    }

    /// Replaces the grant file atomically. The directory must exist; [`Self::acquire_lock`] creates it.
    pub fn save_grant(&self, grant: &OAuthGrant) -> io::Result<()> {
        let permissions = FilePermissions::UnixMode(0o600);
        let options = ReplaceOptions { temporary_directory: &self.directory, permissions, should_sync: true };
        files::replace_file(&self.file, &serde_json::to_vec(grant)?, options)
    }

    /// Deletes the grant file, and returns whether it existed.
    pub fn remove_grant(&self) -> io::Result<bool> {
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Waits for the lock that prevents other processes from using the same refresh token or opening a second browser
    /// tab. Dropping the returned file releases it.
    pub async fn acquire_lock(&self) -> io::Result<File> {
        files::create_private_directory(&self.directory)?;
        let lock_file = self.file.with_extension("lock");
        // The holder can be waiting for a user to sign in, so the wait is asynchronous, which makes it cancellable.
        loop {
            match files::acquire_file_lock(&lock_file, Duration::ZERO) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                result => return result,
            }
        }
    }
}
