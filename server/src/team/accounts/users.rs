//! User accounts, and the hashing and verification of their passwords.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use axum::http::StatusCode;
use tokio::sync::Semaphore;

use super::names::validate_name;
use super::rate_limit;
use crate::secret::generate_id;
use crate::team::database::{Database, Transaction, build_query, build_tuple_query};
use crate::team::error::{HttpError, HttpResult};

/// The permitted password lengths, in characters.
const PASSWORD_LENGTH_RANGE: RangeInclusive<usize> = 10..=256;
const MAX_EMAIL_BYTES: usize = 254;
/// The limit of failed sign-ins to one account from one address. The per-address and per-account limits are higher, so
/// that an attacker needs many addresses to lock a user out.
const MAX_ATTEMPTS_PER_ACCOUNT_AND_ADDRESS: i64 = 10;
const MAX_ATTEMPTS_PER_ADDRESS: i64 = 100;
const MAX_ATTEMPTS_PER_ACCOUNT: i64 = 100;

/// Limits concurrent Argon2 computations, each of which uses 19 MiB and one core.
static HASHING_PERMITS: Semaphore = Semaphore::const_new(2);

/// Returns `input` trimmed and in lowercase. Fails with 400 unless it is a single email address.
pub fn normalize_email(input: &str) -> HttpResult<String> {
    let email = input.trim().to_lowercase();
    let has_both_parts =
        email.split_once('@').is_some_and(|(local_part, domain)| !local_part.is_empty() && !domain.is_empty());
    let has_invalid_character = email.contains(|character: char| character.is_whitespace() || character.is_control());
    if !has_both_parts || has_invalid_character || email.len() > MAX_EMAIL_BYTES {
        return Err(HttpError::bad_request("Enter one email address, such as name@example.com."));
    }
    Ok(email)
}

/// Returns the Argon2 hash of `password` in PHC format. Fails with 400 if its length is not permitted.
pub async fn hash_password(password: &str) -> HttpResult<String> {
    if !PASSWORD_LENGTH_RANGE.contains(&password.chars().count()) {
        let (min_length, max_length) = PASSWORD_LENGTH_RANGE.into_inner();
        return Err(HttpError::bad_request(format!("A password must have {min_length} to {max_length} characters.")));
    }
    let password = password.to_owned();
    Ok(run_with_hasher(move |hasher| hasher.hash_password(password.as_bytes())).await??.to_string())
}

/// Runs `operation` on the blocking thread pool, after acquiring one of [`HASHING_PERMITS`].
async fn run_with_hasher<T: Send + 'static>(operation: impl FnOnce(Argon2) -> T + Send + 'static) -> HttpResult<T> {
    let permit = HASHING_PERMITS.acquire().await?;
    let task = tokio::task::spawn_blocking(move || {
        // The task owns the permit, because it continues to run if the client disconnects.
        let _permit = permit;
        operation(Argon2::default())
    });
    Ok(task.await?)
}

/// Returns the id of the user with the normalized address `email`.
pub async fn find_user_id(database: &Database, email: &str) -> HttpResult<Option<String>> {
    let row =
        build_tuple_query!("SELECT id FROM users WHERE email = $1", email).fetch_optional(&database.reader).await?;
    Ok(row.map(|(user_id,)| user_id))
}

/// Creates an account, and returns its id. Fails with 400 if `name` is invalid or the normalized `email` is in use.
pub async fn create_user(
    transaction: &mut Transaction,
    email: &str,
    name: &str,
    password_hash: &str,
) -> HttpResult<String> {
    let user_id = generate_id();
    let query = build_query!(
        "INSERT INTO users (id, email, name, password_hash) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        &user_id,
        email,
        validate_name(name)?,
        password_hash,
    );
    if query.execute(&mut **transaction).await?.rows_affected() == 0 {
        return Err(HttpError::bad_request("That email address has an account already."));
    }
    Ok(user_id)
}

/// Sets the password of `user_id`, and revokes the user's browser sessions.
pub async fn set_password(transaction: &mut Transaction, user_id: &str, password_hash: &str) -> HttpResult<()> {
    build_query!("UPDATE users SET password_hash = $2 WHERE id = $1", user_id, password_hash)
        .execute(&mut **transaction)
        .await?;
    build_query!("DELETE FROM grants WHERE user_id = $1 AND kind = 'session'", user_id)
        .execute(&mut **transaction)
        .await?;
    Ok(())
}

/// Sets the password of `user_id`, and revokes everything that an attacker with the old password could have created:
/// sessions, tokens, OAuth grants and invitations.
pub async fn reset_password(transaction: &mut Transaction, user_id: &str, password_hash: &str) -> HttpResult<()> {
    build_query!("DELETE FROM grants WHERE user_id = $1", user_id).execute(&mut **transaction).await?;
    build_query!("DELETE FROM invitations WHERE invited_by = $1", user_id).execute(&mut **transaction).await?;
    set_password(transaction, user_id, password_hash).await
}

/// Returns the id of the user with `email` and `password`.
///
/// Fails with 400 for a malformed `email`, with 401 for an unknown account or an incorrect password, and with 429 after
/// too many failures for the account or from `client_address`.
pub async fn verify_password(
    database: &Database,
    client_address: IpAddr,
    email: &str,
    password: &str,
) -> HttpResult<String> {
    let email = normalize_email(email)?;
    let rate_limits = [
        (format!("sign-in {client_address}"), MAX_ATTEMPTS_PER_ADDRESS),
        (format!("sign-in {client_address} {email}"), MAX_ATTEMPTS_PER_ACCOUNT_AND_ADDRESS),
        (format!("sign-in {email}"), MAX_ATTEMPTS_PER_ACCOUNT),
    ];
    for (subject, max_attempts) in &rate_limits {
        rate_limit::record_attempt(database, subject, *max_attempts).await?;
    }
    let row: Option<(String, String)> =
        build_tuple_query!("SELECT id, password_hash FROM users WHERE email = $1", &email)
            .fetch_optional(&database.reader)
            .await?;
    let password = password.to_owned();
    let verification = run_with_hasher(move |hasher| {
        let Some((user_id, password_hash)) = row else {
            // Hash anyway, so that the response time does not reveal whether the account exists.
            _ = hasher.hash_password(password.as_bytes());
            return None;
        };
        hasher.verify_password(password.as_bytes(), &PasswordHash::new(&password_hash).ok()?).ok()?;
        Some(user_id)
    });
    let Some(user_id) = verification.await? else {
        return Err(HttpError::new(StatusCode::UNAUTHORIZED, "That email address and password do not match."));
    };
    for (subject, _) in &rate_limits {
        rate_limit::refund_attempt(database, subject).await?;
    }
    Ok(user_id)
}
