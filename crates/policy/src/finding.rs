//! The result of evaluating a rule: which check was violated, and where.

use std::fmt;
use std::sync::Arc;

use pathrule_shared::item::Enforcement;
use pathrule_shared::{Item, WorkspacePath, word_enum};
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;

word_enum! {
    /// The check that produced a finding.
    Check {
        /// The text matches a forbidden regex.
        ForbidText = "forbid_text",
        /// The code matches a forbidden syntax pattern.
        ForbidCode = "forbid_code",
        /// The text does not match a required regex.
        RequireText = "require_text",
        /// A read-only file is changed or removed.
        ReadOnly = "read_only",
        /// A file is created or staged where none may be.
        ForbidCreate = "forbid_create",
        /// The content of a protected file is shown.
        ForbidRead = "forbid_read",
        /// A file grows beyond its maximum number of lines.
        MaxLines = "max_lines",
        /// A file changed, and no file that must change with it did.
        RequireChange = "require_change",
        /// A change adds a match of `when_text`. It enables the rule's other findings, and is never reported.
        WhenText = "when_text",
        /// A forbidden command is run.
        ForbidCommand = "forbid_command",
        /// A required command has not succeeded since the last change.
        RequireCommand = "require_command",
        /// A commit message or a pull request's text matches a forbidden regex.
        ForbidMessage = "forbid_message",
        /// A commit message or a pull request's text does not match a required regex.
        RequireMessage = "require_message",
        /// A forbidden MCP tool is called.
        ForbidTool = "forbid_tool",
        /// A file is written in the scope of an enforced rule without checks, which the agent must receive first.
        MustRead = "must_read",
        /// An enforced rule is weakened or disabled.
        Weakening = "weakening",
        /// The input exceeds a limit, so it cannot be checked.
        Limit = "limit",
    }
}

/// One violation of a rule by a tool call or a change.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The violated rule.
    pub rule: Arc<Item>,
    /// The violated check.
    pub check: Check,
    /// The file, or the working directory of a command.
    pub path: WorkspacePath,
    /// The 1-based line number, if the violation is on a specific line.
    pub line: Option<usize>,
    /// A verb phrase that describes the violation, such as "changes a read-only file".
    pub message: String,
}

impl Finding {
    /// Returns the rule's enforcement level, except that weakening a rule always requires confirmation.
    pub fn get_enforcement(&self) -> Enforcement {
        if self.check == Check::Weakening { Enforcement::Confirm } else { self.rule.enforcement }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = self.path.as_relative_str().replace(UNKNOWN_PLACEHOLDER, "*");
        if path.is_empty() {
            write!(f, "this call {}", self.message)
        } else if matches!(self.check, Check::ForbidCommand | Check::ForbidMessage | Check::RequireMessage) {
            write!(f, "in {path}/, this call {}", self.message)
        } else if let Some(line) = self.line {
            write!(f, "{path}:{line}: {}", self.message)
        } else {
            write!(f, "{path}: {}", self.message)
        }
    }
}
