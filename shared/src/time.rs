//! The wall clock. Each function names its unit, because stored timestamps use both.

/// Returns the milliseconds since the Unix epoch, the unit of revision, activity and sync timestamps.
pub fn get_unix_time_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Returns the seconds since the Unix epoch, the unit of the `at` columns in `sessions.db`, and of the team server's
/// `created_at`, `used_at` and `expires_at` columns.
pub fn get_unix_time_seconds() -> i64 {
    jiff::Timestamp::now().as_second()
}
