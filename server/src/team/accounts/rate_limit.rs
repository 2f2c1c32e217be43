//! Fixed-window rate limits. The counters are in the database, so adding replicas does not raise a limit.

use axum::http::StatusCode;
use pathrule_shared::time::get_unix_time_seconds;

use crate::secret::hash_secret;
use crate::team::database::{Database, SECONDS_PER_MINUTE, build_query, build_tuple_query};
use crate::team::error::{HttpError, HttpResult};

const WINDOW_MINUTES: i64 = 15;

/// Increments the counter of `subject`. Fails with 429 if it exceeds `max_attempts` in the current window.
///
/// Call this before the limited operation, so that concurrent attempts cannot exceed the limit.
pub async fn record_attempt(database: &Database, subject: &str, max_attempts: i64) -> HttpResult<()> {
    let now = get_unix_time_seconds();
    let (attempt_count, expires_at): (i64, i64) = build_tuple_query!(
        "INSERT INTO attempts (subject, made, expires_at) VALUES ($1, 1, $2) ON CONFLICT (subject) DO UPDATE SET
             made = CASE WHEN attempts.expires_at > $3 THEN attempts.made + 1 ELSE 1 END,
             expires_at = CASE WHEN attempts.expires_at > $3 THEN attempts.expires_at ELSE $2 END
         RETURNING made, expires_at",
        hash_secret(subject),
        now + WINDOW_MINUTES * SECONDS_PER_MINUTE,
        now,
    )
    .fetch_one(&database.writer)
    .await?;
    if attempt_count > max_attempts {
        let remaining_minutes = ((expires_at - now) / SECONDS_PER_MINUTE + 1).min(WINDOW_MINUTES);
        let message = format!("Too many attempts. Try again in {remaining_minutes} min.");
        return Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, message));
    }
    Ok(())
}

/// Decrements the counter of `subject`, so that a successful attempt does not count toward the limit.
pub async fn refund_attempt(database: &Database, subject: &str) -> HttpResult<()> {
    build_query!("UPDATE attempts SET made = made - 1 WHERE subject = $1 AND made > 0", hash_secret(subject))
        .execute(&database.writer)
        .await?;
    Ok(())
}
