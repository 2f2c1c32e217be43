//! Authenticates a request's credential, and authorizes its access to workspaces. Every permission check is here.

use pathrule_service::protocol::{MembershipSummary, UserIdentity};
use pathrule_shared::time::get_unix_time_seconds;
use sqlx::Row;

use super::grants::{GrantKind, Scope, SecretPurpose};
use super::members::Role;
use crate::secret::hash_secret;
use crate::team::database::{Database, SECONDS_PER_HOUR, build_query};
use crate::team::error::{HttpError, HttpResult};

/// An authenticated user, and the grant that the request's credential belongs to.
pub struct Caller {
    /// The user's id.
    pub user_id: String,
    /// The user's display name.
    pub user_name: String,
    /// The user's normalized email address.
    pub email: String,
    /// The grant's id.
    pub grant_id: String,
    /// Whether the grant is a browser session, a token or an OAuth client's.
    pub grant_kind: GrantKind,
    /// The display name of the token or OAuth client.
    pub grant_name: String,
    /// The URL of the only resource that accepts this OAuth token. `None` for other grant kinds.
    pub audience: Option<String>,
    /// The grant's scopes.
    pub scopes: Vec<Scope>,
    /// The user's memberships that the grant includes, ordered by workspace id.
    pub memberships: Vec<WorkspaceMembership>,
}

/// A user's membership in one workspace.
pub struct WorkspaceMembership {
    /// The workspace's id.
    pub workspace_id: String,
    /// The workspace's display name.
    pub workspace_name: String,
    /// The user's role.
    pub role: Role,
    /// The number of the workspace's latest change. It is read with the credential, so that validating the cached
    /// snapshot needs no separate query.
    pub last_change: i64,
}

impl Caller {
    /// Looks up the grant of `secret`, and updates its `used_at` at most hourly. Returns `None` if `secret` is unknown,
    /// has expired or has another `purpose`.
    ///
    /// The result is never cached, so a revocation or removal takes effect with the next request, on every replica.
    pub async fn authenticate_secret(
        database: &Database,
        purpose: SecretPurpose,
        secret: &str,
    ) -> HttpResult<Option<Self>> {
        let rows = build_query!(
            "SELECT u.id, u.name, u.email, g.id, g.kind, g.name, g.audience, g.scopes, g.used_at,
                    w.id, w.name, m.role, w.last_change
             FROM secrets s JOIN grants g ON g.id = s.grant_id JOIN users u ON u.id = g.user_id
             LEFT JOIN members m ON m.user_id = u.id AND (g.kind = 'session' OR EXISTS
                 (SELECT 1 FROM grant_workspaces x WHERE x.grant_id = g.id AND x.workspace_id = m.workspace_id))
             LEFT JOIN workspaces w ON w.id = m.workspace_id
             WHERE s.hash = $1 AND s.purpose = $2 AND s.expires_at > $3 ORDER BY w.id",
            hash_secret(secret),
            purpose.as_str(),
            get_unix_time_seconds(),
        )
        .fetch_all(&database.reader)
        .await?;
        let Some(first_row) = rows.first() else { return Ok(None) };
        let mut caller = Self {
            user_id: first_row.try_get(0)?,
            user_name: first_row.try_get(1)?,
            email: first_row.try_get(2)?,
            grant_id: first_row.try_get(3)?,
            grant_kind: first_row.try_get::<String, _>(4)?.parse()?,
            grant_name: first_row.try_get(5)?,
            audience: first_row.try_get(6)?,
            scopes: Scope::parse_list(&first_row.try_get::<String, _>(7)?),
            memberships: Vec::new(),
        };
        for row in &rows {
            if let Some(workspace_id) = row.try_get(9)? {
                caller.memberships.push(WorkspaceMembership {
                    workspace_id,
                    workspace_name: row.try_get(10)?,
                    role: row.try_get::<String, _>(11)?.parse()?,
                    last_change: row.try_get(12)?,
                });
            }
        }
        let used_at: Option<i64> = first_row.try_get(8)?;
        let now = get_unix_time_seconds();
        if used_at.is_none_or(|used_at| used_at < now - SECONDS_PER_HOUR) {
            build_query!("UPDATE grants SET used_at = $2 WHERE id = $1", &caller.grant_id, now)
                .execute(&database.writer)
                .await?;
        }
        Ok(Some(caller))
    }

    /// Returns the membership in `workspace_id` (case-insensitive). Fails with 403 if its role is below `minimum_role`.
    ///
    /// Fails with the same 404 error for an inaccessible workspace as for a nonexistent one.
    pub fn require_role(&self, workspace_id: &str, minimum_role: Role) -> HttpResult<&WorkspaceMembership> {
        let membership = self
            .memberships
            .iter()
            .find(|membership| membership.workspace_id.eq_ignore_ascii_case(workspace_id))
            .ok_or_else(|| HttpError::not_found("You have no access to a workspace of that id."))?;
        if membership.role < minimum_role {
            let message = format!("This action requires the role {minimum_role}, and yours is {}.", membership.role);
            return Err(HttpError::permission_denied(message));
        }
        Ok(membership)
    }

    /// Fails with 403 unless the grant has `scope`.
    pub fn require_scope(&self, scope: Scope) -> HttpResult<()> {
        if !self.scopes.contains(&scope) {
            return Err(HttpError::permission_denied(format!("This token lacks the scope {scope}.")));
        }
        Ok(())
    }

    /// Returns the membership in `workspace_id`. Fails unless both the grant and the user's role permit `scope`.
    pub fn authorize_access(&self, workspace_id: &str, scope: Scope) -> HttpResult<&WorkspaceMembership> {
        self.require_scope(scope)?;
        self.require_role(workspace_id, if scope == Scope::Write { Role::Editor } else { Role::Viewer })
    }

    /// Converts the caller to its representation in the sync protocol.
    pub fn to_identity(&self) -> UserIdentity {
        let workspaces = self.memberships.iter().map(|membership| MembershipSummary {
            id: membership.workspace_id.clone(),
            name: membership.workspace_name.clone(),
            role: membership.role.to_string(),
        });
        UserIdentity {
            name: self.user_name.clone(),
            email: self.email.clone(),
            shares_activity: self.scopes.contains(&Scope::Activity),
            workspaces: workspaces.collect(),
        }
    }
}
