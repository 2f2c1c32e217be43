//! Grants and their secrets. A grant is the set of permissions that a user gave to a browser session, a token or an
//! OAuth client. A secret is a credential for one grant.

use pathrule_shared::time::get_unix_time_seconds;
use pathrule_shared::word_enum;

use crate::secret::{generate_id, generate_secret, hash_secret};
use crate::team::database::{Database, Transaction, build_query, build_tuple_query};
use crate::team::error::HttpResult;

word_enum! {
    /// An OAuth scope.
    Scope {
        /// Permits reading items, revisions and activity.
        Read = "pathrule:read",
        /// Permits creating, changing, deleting and publishing items.
        Write = "pathrule:write",
        /// Permits logging activity.
        Activity = "pathrule:activity",
    }
}

impl Scope {
    /// Parses a whitespace-separated list. Ignores unknown and duplicate scopes.
    pub fn parse_list(list: &str) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|scope| list.split_whitespace().any(|name| name == scope.as_str())).collect()
    }

    /// Formats `scopes` as a space-separated list.
    pub fn format_list(scopes: &[Self]) -> String {
        scopes.iter().map(|scope| scope.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Returns the label of the scope's checkbox.
    pub fn get_description(self) -> &'static str {
        match self {
            Self::Read => "Read memories, rules and skills",
            Self::Write => "Write, change and delete them",
            Self::Activity => "Log what it did",
        }
    }
}

word_enum! {
    /// The type of a grant's holder.
    GrantKind {
        /// A browser session.
        Session = "session",
        /// A personal access token.
        Token = "token",
        /// An OAuth client.
        Client = "client",
    }
}

word_enum! {
    /// The only credential type as which a secret is accepted.
    SecretPurpose {
        /// A session cookie.
        Cookie = "cookie",
        /// A personal access token or an OAuth access token.
        Bearer = "bearer",
        /// An OAuth refresh token.
        Refresh = "refresh",
        /// An OAuth authorization code.
        Code = "code",
    }
}

/// A grant that is not yet stored.
pub struct NewGrant<'a> {
    /// The user on whose behalf the holder acts.
    pub user_id: &'a str,
    /// The type of the holder.
    pub kind: GrantKind,
    /// The display name of the holder.
    pub name: &'a str,
    /// The permitted scopes.
    pub scopes: &'a [Scope],
    /// The accessible workspaces. Ignored for a session, which can access all of its user's workspaces.
    pub workspace_ids: &'a [String],
    /// The id of the OAuth client. `None` for other grant kinds.
    pub client_id: Option<&'a str>,
    /// The URL of the only resource that accepts the OAuth client's tokens. `None` for other grant kinds.
    pub audience: Option<&'a str>,
    /// The lifetime of the grant and of its first secret.
    pub lifetime_seconds: i64,
}

impl NewGrant<'_> {
    /// Inserts the grant, and returns its first secret.
    pub async fn issue_secret(&self, transaction: &mut Transaction, purpose: SecretPurpose) -> HttpResult<String> {
        let grant_id = generate_id();
        let now = get_unix_time_seconds();
        build_query!(
            "INSERT INTO grants (id, user_id, kind, name, scopes, client_id, audience, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            &grant_id,
            self.user_id,
            self.kind.as_str(),
            self.name,
            Scope::format_list(self.scopes),
            self.client_id.map(str::to_owned),
            self.audience.map(str::to_owned),
            now,
            now + self.lifetime_seconds,
        )
        .execute(&mut **transaction)
        .await?;
        for workspace_id in self.workspace_ids {
            let statement = "INSERT INTO grant_workspaces (grant_id, workspace_id) VALUES ($1, $2)";
            build_query!(statement, &grant_id, workspace_id).execute(&mut **transaction).await?;
        }
        add_secret(transaction, &grant_id, purpose, self.lifetime_seconds).await
    }
}

/// Generates a secret for the grant `grant_id`, stores its hash, and returns the secret.
pub async fn add_secret(
    transaction: &mut Transaction,
    grant_id: &str,
    purpose: SecretPurpose,
    lifetime_seconds: i64,
) -> HttpResult<String> {
    let secret = generate_secret();
    let statement = "INSERT INTO secrets (hash, grant_id, purpose, expires_at) VALUES ($1, $2, $3, $4)";
    build_query!(
        statement,
        hash_secret(&secret),
        grant_id,
        purpose.as_str(),
        get_unix_time_seconds() + lifetime_seconds
    )
    .execute(&mut **transaction)
    .await?;
    Ok(secret)
}

/// The grant of a token or an OAuth client, as displayed to its user.
pub struct GrantSummary {
    /// The grant's id.
    pub id: String,
    /// The display name of the token or client.
    pub name: String,
    /// Whether the holder is an OAuth client.
    pub is_client: bool,
    /// The permitted scopes.
    pub scopes: Vec<Scope>,
    /// The accessible workspaces.
    pub workspace_ids: Vec<String>,
    /// The Unix time of the last use in seconds, accurate to an hour. `None` if it was never used.
    pub used_at: Option<i64>,
    /// The Unix time of expiration in seconds.
    pub expires_at: i64,
}

/// Lists the unexpired grants of `user_id` other than browser sessions, newest first.
pub async fn list_grants(database: &Database, user_id: &str) -> HttpResult<Vec<GrantSummary>> {
    type GrantRow = (String, String, String, String, Option<i64>, i64, Option<String>);
    let rows: Vec<GrantRow> = build_tuple_query!(
        "SELECT id, name, kind, scopes, used_at, expires_at, workspace_id
         FROM grants LEFT JOIN grant_workspaces ON grant_id = id
         WHERE user_id = $1 AND kind <> 'session' AND expires_at > $2 ORDER BY created_at DESC, id, workspace_id",
        user_id,
        get_unix_time_seconds(),
    )
    .fetch_all(&database.reader)
    .await?;
    let mut grants = Vec::new();
    // The join returns one row per workspace, and the rows of one grant are adjacent.
    for grant_rows in rows.chunk_by(|(left_id, ..), (right_id, ..)| left_id == right_id) {
        let (id, name, kind, scopes, used_at, expires_at, _) = grant_rows[0].clone();
        grants.push(GrantSummary {
            id,
            name,
            is_client: kind == GrantKind::Client.as_str(),
            scopes: Scope::parse_list(&scopes),
            workspace_ids: grant_rows.iter().filter_map(|(.., workspace_id)| workspace_id.clone()).collect(),
            used_at,
            expires_at,
        });
    }
    Ok(grants)
}

/// Deletes the grant `grant_id` and its secrets. Does nothing unless it belongs to `user_id`.
pub async fn revoke_grant(database: &Database, user_id: &str, grant_id: &str) -> HttpResult<()> {
    build_query!("DELETE FROM grants WHERE user_id = $1 AND id = $2", user_id, grant_id)
        .execute(&database.writer)
        .await?;
    Ok(())
}
