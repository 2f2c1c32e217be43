//! Single-use links that register the first owner, add a user to a workspace, or reset a password.
use pathrule_shared::time::get_unix_time_seconds;

use super::members::Role;
use crate::secret::{generate_id, generate_secret, hash_secret};
use crate::team::database::{Database, SECONDS_PER_DAY, Transaction, build_query, build_tuple_query};
use crate::team::error::{HttpError, HttpResult};

/// The action that a single-use link permits.
pub enum Invitation {
    /// Creates the first account and workspace. Valid for one day, and only while no account exists.
    FirstOwner,
    /// Adds the user `email` to `workspace_id` with `role`, and creates the account if necessary. Valid for 7 days.
    Join { email: String, workspace_id: String, role: Role },
    /// Sets a new password for the account `email`. Valid for one day.
    PasswordReset { email: String },
}

/// An unused invitation to a workspace.
pub struct PendingInvitation {
    /// The invitation's id, which is not its secret.
    pub id: String,
    /// The invited email address.
    pub email: String,
    /// The name of the offered role.
    pub role: String,
    /// The Unix time of expiration in seconds.
    pub expires_at: i64,
}

impl Invitation {
    /// Stores the invitation, and returns the URL path of its link.
    ///
    /// Replaces any earlier invitation for the same email address and workspace. `inviter_id` is the inviting user.
    pub async fn issue_link(&self, database: &Database, inviter_id: Option<&str>) -> HttpResult<String> {
        let (purpose, email, workspace_id, role, lifetime_days) = match self {
            Self::FirstOwner => ("first", None, None, None, 1),
            Self::Join { email, workspace_id, role } => ("join", Some(email), Some(workspace_id), Some(role), 7),
            Self::PasswordReset { email } => ("password", Some(email), None, None, 1),
        };
        let secret = generate_secret();
        let mut transaction = database.begin_transaction().await?;
        let statement = "DELETE FROM invitations WHERE email = $1 AND COALESCE(workspace_id, '') = COALESCE($2, '')";
        build_query!(statement, email.cloned(), workspace_id.cloned()).execute(&mut *transaction).await?;
        build_query!(
            "INSERT INTO invitations (id, hash, purpose, email, workspace_id, role, invited_by, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            generate_id(),
            hash_secret(&secret),
            purpose,
            email.cloned(),
            workspace_id.cloned(),
            role.map(Role::to_string),
            inviter_id.map(str::to_owned),
            get_unix_time_seconds() + lifetime_days * SECONDS_PER_DAY,
        )
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(format!("/join/{secret}"))
    }

    /// Loads the invitation of `secret` without consuming it. Fails with 404 if it is unknown or no longer valid.
    pub async fn find_by_secret(database: &Database, secret: &str) -> HttpResult<Self> {
        let row: Option<(Option<String>, Option<String>, Option<String>)> = build_tuple_query!(
            "SELECT email, workspace_id, role FROM invitations
             WHERE hash = $1 AND expires_at > $2 AND (purpose <> 'first' OR NOT EXISTS (SELECT 1 FROM users))",
            hash_secret(secret),
            get_unix_time_seconds(),
        )
        .fetch_optional(&database.reader)
        .await?;
        Ok(match row.ok_or_else(create_invalid_link_error)? {
            (Some(email), Some(workspace_id), Some(role)) => Self::Join { email, workspace_id, role: role.parse()? },
            (Some(email), ..) => Self::PasswordReset { email },
            (None, ..) => Self::FirstOwner,
        })
    }
}

/// Deletes the invitation of `secret`. Fails with 404 if it does not exist.
///
/// Also deletes every first-owner invitation, because each replica has printed its own.
pub async fn consume_invitation(transaction: &mut Transaction, secret: &str) -> HttpResult<()> {
    let hash = hash_secret(secret);
    let deleted_hashes: Vec<(String,)> =
        build_tuple_query!("DELETE FROM invitations WHERE hash = $1 OR purpose = 'first' RETURNING hash", &hash)
            .fetch_all(&mut **transaction)
            .await?;
    if deleted_hashes.contains(&(hash,)) { Ok(()) } else { Err(create_invalid_link_error()) }
}

fn create_invalid_link_error() -> HttpError {
    HttpError::not_found("This link has been used, withdrawn or has expired. Ask for a new one.")
}

/// Lists the unexpired invitations to `workspace_id`, ordered by email address.
pub async fn list_pending_invitations(database: &Database, workspace_id: &str) -> HttpResult<Vec<PendingInvitation>> {
    let rows: Vec<(String, String, String, i64)> = build_tuple_query!(
        "SELECT id, email, role, expires_at FROM invitations WHERE workspace_id = $1 AND expires_at > $2 ORDER BY email",
        workspace_id,
        get_unix_time_seconds(),
    )
    .fetch_all(&database.reader)
    .await?;
    Ok(rows
        .into_iter()
        .map(|(id, email, role, expires_at)| PendingInvitation { id, email, role, expires_at })
        .collect())
}

/// Deletes the invitation `invitation_id`. Does nothing unless it is for `workspace_id`.
pub async fn delete_invitation(database: &Database, workspace_id: &str, invitation_id: &str) -> HttpResult<()> {
    build_query!("DELETE FROM invitations WHERE workspace_id = $1 AND id = $2", workspace_id, invitation_id)
        .execute(&database.writer)
        .await?;
    Ok(())
}
