//! The output of every doctor check.

use std::time::SystemTime;

use serde::Serialize;

/// One result of a check.
#[derive(Serialize)]
pub struct Finding {
    /// The severity.
    pub level: FindingLevel,
    /// What was checked. If the check leaves it empty, it is set to the check's name.
    pub subject: &'static str,
    /// The observed state.
    pub message: String,
    /// The suggested action. `None` for [`FindingLevel::Ok`].
    pub fix: Option<String>,
}

/// The severity of a [`Finding`].
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingLevel {
    /// The check passed.
    Ok,
    /// The state may be intentional, so it does not affect the exit status.
    Warning,
    /// The check failed, so the exit status is 1.
    #[serde(rename = "problem")]
    Error,
}

impl Finding {
    /// Creates a finding at [`FindingLevel::Ok`].
    pub fn new_ok(message: impl Into<String>) -> Self {
        Self { level: FindingLevel::Ok, subject: "", message: message.into(), fix: None }
    }

    /// Creates a finding at [`FindingLevel::Warning`].
    pub fn new_warning(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: FindingLevel::Warning, fix: Some(fix.into()), ..Self::new_ok(message) }
    }

    /// Creates a finding at [`FindingLevel::Error`].
    pub fn new_error(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: FindingLevel::Error, ..Self::new_warning(message, fix) }
    }
}

/// Formats the time since `time` for a finding's message, as in `5 minutes ago`.
pub fn format_elapsed_time(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() / 60 {
        0..2 => "just now".into(),
        minutes @ 2..120 => format!("{minutes} minutes ago"),
        minutes @ 120..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
