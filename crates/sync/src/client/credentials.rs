//! `team/logins.json`, the list of team servers to which the user has signed in. The client contacts no other server.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use pathrule_shared::time::get_unix_time_ms;
use pathrule_shared::{StateDirectory, WithHint, files};
use pathrule_transport::http::is_loopback;
use pathrule_workspace::database::quarantine_database;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::replica::{Replica, TEAM_DIRECTORY, TeamLink, read_json};

const CREDENTIALS_LOCK_TIMEOUT: Duration = Duration::from_secs(20);

/// The user's credentials for one team server.
#[derive(Clone, Serialize, Deserialize)]
pub struct TeamCredentials {
    /// The origin of the server.
    pub server: String,
    /// An access token created in the server's web pages. If `None`, the tokens in the OAuth store are used.
    pub token: Option<String>,
}

/// Returns the origin of the server URL `input`, which may omit the scheme or include a path. The default scheme is
/// HTTP for a loopback host, and HTTPS otherwise.
///
/// Fails if `input` is not a valid URL, or if its scheme is neither HTTPS nor HTTP with a loopback host.
pub fn parse_server_origin(input: &str) -> Result<String> {
    let input = input.trim();
    let url = if input.contains("://") {
        Url::parse(input)
    } else {
        match Url::parse(&format!("http://{input}")) {
            Ok(url) if !is_loopback(&url) => Url::parse(&format!("https://{input}")),
            result => result,
        }
    };
    let url = url.context("the server's URL is not valid").with_hint("write it as in https://rules.example.com")?;
    let is_secure = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url));
    if !is_secure {
        return Err(anyhow!("a server that is not on a loopback address must be reached by HTTPS"))
            .with_hint("give its https:// URL");
    }
    Ok(url.origin().ascii_serialization())
}

impl TeamCredentials {
    /// Returns the credentials for the origin `server`, or the most recently saved ones if `server` is `None`. Fails if
    /// there are none.
    pub fn find_for_server(state_directory: &StateDirectory, server: Option<&str>) -> Result<Self> {
        let entries: Vec<Self> = read_json(&get_credentials_path(state_directory)).unwrap_or_default();
        entries.into_iter().rfind(|entry| server.is_none_or(|server| entry.server == server)).with_context(|| {
            let (server_name, url) = (server.unwrap_or("a team server"), server.unwrap_or("URL"));
            format!("you are not signed in to {server_name}; run `pathrule login {url}`")
        })
    }

    /// Stores these credentials in `state_directory`, replacing any for the same server.
    pub fn save_to_disk(&self, state_directory: &StateDirectory) -> Result<()> {
        replace_stored_entry(state_directory, &self.server, Some(self))?;
        renew_links(state_directory, &self.server)
    }

    /// Removes the credentials for this server from `state_directory`.
    pub fn remove_from_disk(&self, state_directory: &StateDirectory) -> Result<()> {
        replace_stored_entry(state_directory, &self.server, None)?;
        renew_links(state_directory, &self.server)
    }
}

fn get_credentials_path(state_directory: &StateDirectory) -> PathBuf {
    state_directory.get_root().join(TEAM_DIRECTORY).join("logins.json")
}

/// Removes the stored entry for `server`, and appends `replacement` if it is set.
fn replace_stored_entry(
    state_directory: &StateDirectory,
    server: &str,
    replacement: Option<&TeamCredentials>,
) -> Result<()> {
    // The lock covers the read and the write, so that concurrent sign-ins do not overwrite each other's entries.
    let lock_file = state_directory.create_private_directory(TEAM_DIRECTORY)?.join("logins.lock");
    let _lock = files::acquire_file_lock(&lock_file, CREDENTIALS_LOCK_TIMEOUT)
        .with_context(|| format!("cannot lock {}", lock_file.display()))?;
    let file = get_credentials_path(state_directory);
    let mut entries = read_entries_for_update(&file)?;
    entries.retain(|entry| entry.server != server);
    entries.extend(replacement.cloned());
    files::write_atomically(&file, &serde_json::to_vec(&entries)?)
        .with_context(|| format!("cannot store the credentials in {}", file.display()))
}

/// Reads the entries of `file`, which the caller is about to replace. A corrupt file is renamed to `NAME.damaged-TIME`,
/// so that its tokens can be recovered. Fails if `file` exists and cannot be read.
fn read_entries_for_update(file: &Path) -> Result<Vec<TeamCredentials>> {
    let bytes = match fs::read(file) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", file.display())),
    };
    if let Ok(entries) = serde_json::from_slice(&bytes) {
        return Ok(entries);
    }
    // The parse error is not logged, because it can quote a token.
    quarantine_database(file).with_context(|| format!("cannot quarantine the corrupt file {}", file.display()))?;
    tracing::warn!("quarantined the corrupt file {}", file.display());
    Ok(Vec::new())
}

/// Updates `signed_in_at` in every link to `server`, which makes running processes reload their credentials.
fn renew_links(state_directory: &StateDirectory, server: &str) -> Result<()> {
    for (replica, link) in Replica::list_linked_replicas(state_directory) {
        if link.server == server {
            replica.set_link(Some(&TeamLink { signed_in_at: get_unix_time_ms(), ..link }))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    fn build_credentials(index: usize) -> TeamCredentials {
        TeamCredentials { server: format!("https://server-{index}.example"), token: Some(format!("token-{index}")) }
    }

    #[test]
    fn concurrent_saves_retain_every_entry() {
        const THREAD_COUNT: usize = 8;
        let temporary_directory = tempfile::tempdir().unwrap();
        let state_directory = &StateDirectory::from_root(temporary_directory.path().into(), "test");
        let barrier = &Barrier::new(THREAD_COUNT);
        thread::scope(|scope| {
            for index in 0..THREAD_COUNT {
                scope.spawn(move || {
                    barrier.wait();
                    build_credentials(index).save_to_disk(state_directory).unwrap();
                });
            }
        });
        for expected in (0..THREAD_COUNT).map(build_credentials) {
            let stored = TeamCredentials::find_for_server(state_directory, Some(&expected.server)).unwrap();
            assert_eq!(stored.token, expected.token);
        }
    }

    #[test]
    fn save_quarantines_corrupt_file() {
        const TRUNCATED_JSON: &str = r#"[{"server":"https://old.example","token":"old-token""#;
        let temporary_directory = tempfile::tempdir().unwrap();
        let state_directory = StateDirectory::from_root(temporary_directory.path().into(), "test");
        let team_directory = state_directory.create_private_directory(TEAM_DIRECTORY).unwrap();
        fs::write(get_credentials_path(&state_directory), TRUNCATED_JSON).unwrap();

        build_credentials(0).save_to_disk(&state_directory).unwrap();

        let quarantined_texts: Vec<_> = fs::read_dir(team_directory)
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.file_name().to_string_lossy().starts_with("logins.json.damaged-"))
            .map(|entry| fs::read_to_string(entry.path()).unwrap())
            .collect();
        assert_eq!(quarantined_texts, [TRUNCATED_JSON]);
        assert_eq!(TeamCredentials::find_for_server(&state_directory, None).unwrap().token, build_credentials(0).token);
    }
}
