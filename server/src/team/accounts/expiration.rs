//! Deletes expired credentials, invitations, client registrations and rate-limit counters.

use pathrule_shared::time::get_unix_time_seconds;

use crate::team::database::{Database, build_query};

/// Deletes every row whose `expires_at` has passed. This only reclaims space: expired rows grant no access.
pub async fn delete_expired_rows(database: &Database) -> sqlx::Result<()> {
    for statement in [
        "DELETE FROM attempts WHERE expires_at < $1",
        "DELETE FROM invitations WHERE expires_at < $1",
        "DELETE FROM secrets WHERE expires_at < $1",
        "DELETE FROM grants WHERE expires_at < $1",
        "DELETE FROM clients WHERE expires_at < $1",
    ] {
        build_query!(statement, get_unix_time_seconds()).execute(&database.writer).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::team::accounts::caller::Caller;
    use crate::team::accounts::grants::{self, GrantKind, NewGrant, Scope, SecretPurpose};
    use crate::team::accounts::invitations::Invitation;
    use crate::team::accounts::{rate_limit, users};
    use crate::team::database::{SECONDS_PER_DAY, SECONDS_PER_HOUR, build_tuple_query};

    #[tokio::test]
    async fn expiration_times_are_stored_and_compared_in_seconds() {
        let directory = tempfile::tempdir().unwrap();
        let url = Database::build_sqlite_url(&directory.path().join("team.db")).unwrap();
        let database = Database::open_url(&url).await.unwrap();
        let mut transaction = database.begin_transaction().await.unwrap();
        let user_id = &users::create_user(&mut transaction, "ada@example.com", "Ada", "").await.unwrap();
        let create_grant = |lifetime_seconds| NewGrant {
            user_id,
            kind: GrantKind::Token,
            name: "CI",
            scopes: Scope::ALL,
            workspace_ids: &[],
            client_id: None,
            audience: None,
            lifetime_seconds,
        };
        let purpose = SecretPurpose::Bearer;
        let valid_token = create_grant(SECONDS_PER_HOUR).issue_secret(&mut transaction, purpose).await.unwrap();
        let expired_token = create_grant(-SECONDS_PER_HOUR).issue_secret(&mut transaction, purpose).await.unwrap();
        transaction.commit().await.unwrap();
        Invitation::PasswordReset { email: "ada@example.com".into() }.issue_link(&database, None).await.unwrap();
        rate_limit::record_attempt(&database, "subject", 1).await.unwrap();

        assert!(Caller::authenticate_secret(&database, purpose, &expired_token).await.unwrap().is_none());
        delete_expired_rows(&database).await.unwrap();
        assert!(Caller::authenticate_secret(&database, purpose, &valid_token).await.unwrap().is_some());
        assert_eq!(grants::list_grants(&database, user_id).await.unwrap().len(), 1);
        assert!(rate_limit::record_attempt(&database, "subject", 1).await.is_err());
        let (expires_at,): (i64,) =
            build_tuple_query!("SELECT expires_at FROM invitations").fetch_one(&database.reader).await.unwrap();
        let now = get_unix_time_seconds();
        assert!((now..=now + SECONDS_PER_DAY).contains(&expires_at), "{expires_at}");
    }
}
