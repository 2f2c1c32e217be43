//! The diagnostic that `pathrule doctor` reports for an installation.

/// A condition that prevents an installation from working, or may do so.
pub struct InstallIssue {
    /// What is wrong.
    pub message: String,
    /// How the user can fix it.
    pub hint: String,
}

impl InstallIssue {
    /// Creates an issue from its `message` and `hint`.
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}
