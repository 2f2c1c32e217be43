//! The time by which a request must be decided.

use std::time::{Duration, Instant, SystemTime};

use crate::env;

/// The default time from the start of a hook process to its deadline. The rest of a second is left for the reply.
const HOOK_TIMEOUT: Duration = Duration::from_millis(750);
/// The maximum value of `PATHRULE_HOOK_TIMEOUT_MS`.
const MAX_HOOK_TIMEOUT: Duration = Duration::from_secs(60);
/// The time that a small step gets even if the deadline has expired.
const GRACE_PERIOD: Duration = Duration::from_millis(150);

/// The instant at which the work for one request stops. The default never expires.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// The deadline of work that no hook waits for, such as `pathrule check`.
    pub const NEVER: Self = Self(None);

    /// Creates a deadline that expires after `timeout`.
    pub fn from_timeout(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    /// Creates the deadline of a hook that starts now: 750 ms, or the value of `PATHRULE_HOOK_TIMEOUT_MS`.
    pub fn start_hook_timeout() -> Self {
        let milliseconds = env::get_string_variable(env::PATHRULE_HOOK_TIMEOUT_MS).and_then(|value| value.parse().ok());
        Self::from_timeout(milliseconds.map_or(HOOK_TIMEOUT, Duration::from_millis).min(MAX_HOOK_TIMEOUT))
    }

    /// Returns whether the deadline has been reached.
    pub fn has_expired(self) -> bool {
        self.0.is_some_and(|instant| Instant::now() >= instant)
    }

    /// Returns the time until the deadline, which is zero after it and [`Duration::MAX`] for [`Self::NEVER`].
    pub fn get_remaining_time(self) -> Duration {
        self.0.map_or(Duration::MAX, |instant| instant.saturating_duration_since(Instant::now()))
    }

    /// Returns the deadline of a step that may use `1 / divisor` of the remaining time.
    pub fn divide_remaining_time(self, divisor: u32) -> Self {
        if self == Self::NEVER { self } else { Self::from_timeout(self.get_remaining_time() / divisor) }
    }

    /// Returns a deadline that is at least the grace period from now, for a small step that must not be skipped.
    pub fn ensure_grace_period(self) -> Self {
        Self(self.0.map(|instant| instant.max(Instant::now() + GRACE_PERIOD)))
    }

    /// Encodes the deadline for another process, as microseconds since the Unix epoch.
    pub(crate) fn to_bytes(self) -> [u8; 8] {
        let since_epoch = get_time_since_epoch().saturating_add(self.get_remaining_time());
        u64::try_from(since_epoch.as_micros()).unwrap_or(u64::MAX).to_le_bytes()
    }

    /// Decodes the result of [`Self::to_bytes`]. The remaining time is bounded, in case the clock was set back.
    pub(crate) fn from_bytes(bytes: [u8; 8]) -> Self {
        let since_epoch = Duration::from_micros(u64::from_le_bytes(bytes));
        Self::from_timeout(since_epoch.saturating_sub(get_time_since_epoch()).min(MAX_HOOK_TIMEOUT))
    }
}

fn get_time_since_epoch() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expiry_is_preserved_by_encoding_and_division() {
        let (expired, distant) = (Deadline::from_timeout(Duration::ZERO), Deadline::from_timeout(MAX_HOOK_TIMEOUT));
        for (deadline, expected) in [(expired, true), (distant, false), (Deadline::NEVER, false)] {
            assert_eq!(Deadline::from_bytes(deadline.to_bytes()).has_expired(), expected);
            assert_eq!(deadline.divide_remaining_time(2).has_expired(), expected);
        }
        assert!(distant.divide_remaining_time(4).get_remaining_time() <= MAX_HOOK_TIMEOUT / 4);
    }
}
