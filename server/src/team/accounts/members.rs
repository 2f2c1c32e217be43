//! Workspaces, their members and the members' roles.

use pathrule_shared::word_enum;

use super::names::validate_name;
use crate::team::database::{Database, Transaction, build_query, build_tuple_query};
use crate::team::error::{HttpError, HttpResult};

word_enum! {
    /// A member's role. Each variant includes the permissions of the preceding ones.
    Role {
        /// Reads items, and logs activity.
        Viewer = "viewer",
        /// Writes and reviews items.
        Editor = "editor",
        /// Manages members and invitations.
        Owner = "owner",
    }
}

/// A member of a workspace.
pub struct Member {
    /// The user's id.
    pub user_id: String,
    /// The user's display name.
    pub name: String,
    /// The user's email address.
    pub email: String,
    /// The user's role in the workspace.
    pub role: Role,
}

/// Creates a workspace that `owner_id` owns. Fails with 400 if `name` is invalid.
///
/// Returns the workspace's id: a slug of `name`, with a numeric suffix if that slug is in use.
pub async fn create_workspace(transaction: &mut Transaction, name: &str, owner_id: &str) -> HttpResult<String> {
    let name = validate_name(name)?;
    let slug = create_slug(name);
    let mut workspace_id = slug.clone();
    for suffix in 2.. {
        let statement = "INSERT INTO workspaces (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        if build_query!(statement, &workspace_id, name).execute(&mut **transaction).await?.rows_affected() == 1 {
            break;
        }
        workspace_id = format!("{slug}-{suffix}");
    }
    add_member(transaction, &workspace_id, owner_id, Role::Owner).await?;
    Ok(workspace_id)
}

/// Joins the lowercase ASCII words of `name` with hyphens. Returns `workspace` if there are none.
fn create_slug(name: &str) -> String {
    let name = name.to_lowercase();
    let words: Vec<_> =
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "workspace".into() } else { words.join("-") }
}

/// Adds `user_id` to `workspace_id` with `role`. The role of an existing member is not changed.
pub async fn add_member(
    transaction: &mut Transaction,
    workspace_id: &str,
    user_id: &str,
    role: Role,
) -> HttpResult<()> {
    let statement = "INSERT INTO members (workspace_id, user_id, role) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    build_query!(statement, workspace_id, user_id, role.as_str()).execute(&mut **transaction).await?;
    Ok(())
}

/// Returns whether `user_id` is a member of `workspace_id`, regardless of any grant.
pub async fn is_member(database: &Database, workspace_id: &str, user_id: &str) -> HttpResult<bool> {
    let query =
        build_query!("SELECT role FROM members WHERE workspace_id = $1 AND user_id = $2", workspace_id, user_id);
    Ok(query.fetch_optional(&database.reader).await?.is_some())
}

/// Lists the members of `workspace_id`, ordered by email address.
pub async fn list_members(database: &Database, workspace_id: &str) -> HttpResult<Vec<Member>> {
    let rows: Vec<(String, String, String, String)> = build_tuple_query!(
        "SELECT id, name, email, role FROM members JOIN users ON id = user_id WHERE workspace_id = $1 ORDER BY email",
        workspace_id,
    )
    .fetch_all(&database.reader)
    .await?;
    rows.into_iter()
        .map(|(user_id, name, email, role)| Ok(Member { user_id, name, email, role: role.parse()? }))
        .collect()
}

/// Sets the role of `user_id`, or removes the member if `role` is `None`. Fails with 400 if no owner would remain.
pub async fn set_role(database: &Database, workspace_id: &str, user_id: &str, role: Option<Role>) -> HttpResult<()> {
    let mut transaction = database.begin_transaction().await?;
    // Lock the workspace's row, so that two owners cannot remove each other concurrently.
    build_query!("UPDATE workspaces SET name = name WHERE id = $1", workspace_id).execute(&mut *transaction).await?;
    if let Some(role) = role {
        let statement = "UPDATE members SET role = $3 WHERE workspace_id = $1 AND user_id = $2";
        build_query!(statement, workspace_id, user_id, role.as_str()).execute(&mut *transaction).await?;
    } else {
        let statement = "DELETE FROM members WHERE workspace_id = $1 AND user_id = $2";
        build_query!(statement, workspace_id, user_id).execute(&mut *transaction).await?;
        // The user's existing tokens must not regain access if the user is invited again.
        let statement = "DELETE FROM grant_workspaces
                      WHERE workspace_id = $1 AND grant_id IN (SELECT id FROM grants WHERE user_id = $2)";
        build_query!(statement, workspace_id, user_id).execute(&mut *transaction).await?;
    }
    if role != Some(Role::Owner) {
        // A former owner knows the invitation links that they created, and could use one to regain access.
        let statement = "DELETE FROM invitations WHERE workspace_id = $1 AND invited_by = $2";
        build_query!(statement, workspace_id, user_id).execute(&mut *transaction).await?;
    }
    let statement = "SELECT user_id FROM members WHERE workspace_id = $1 AND role = 'owner' LIMIT 1";
    if build_query!(statement, workspace_id).fetch_optional(&mut *transaction).await?.is_none() {
        return Err(HttpError::bad_request("A workspace needs an owner. Make another member an owner first."));
    }
    Ok(transaction.commit().await?)
}
