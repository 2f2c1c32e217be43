//! The checks, conditions and examples of a rule, as written in its front matter.

use serde::{Deserialize, Serialize};

/// The source text of a rule's checks and conditions. Each has been validated, and the policy crate compiles it on
/// first use. A field has the name of its front-matter key.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Checks {
    /// Regexes that a change must not add a match of.
    pub forbid_text: Vec<String>,
    /// Syntax patterns that a change must not add a match of.
    pub forbid_code: Vec<String>,
    /// Regexes that each file in scope must match.
    pub require_text: Vec<String>,
    /// Whether files in scope must not be created, changed or removed.
    pub read_only: bool,
    /// Patterns of commands that must not run in scope.
    pub forbid_command: Vec<String>,
    /// Patterns of commands that must succeed after a file in scope has changed.
    pub require_command: Vec<String>,
    /// Set with `read_only` by `read_only: existing`: only the files that exist at the base are read-only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only_existing: bool,
    /// Whether a file in scope that git does not ignore must not be created.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbid_create: bool,
    /// Whether the content of a file in scope must not be shown to the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbid_read: bool,
    /// Globs from the workspace root, one of which must match a changed file whenever a file in scope has changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_change: Vec<String>,
    /// The number of lines beyond which a file in scope must not grow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_lines: Option<usize>,
    /// Regexes that a commit message or a pull request's text must not match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbid_message: Vec<String>,
    /// Regexes that a commit message or a pull request's text must match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_message: Vec<String>,
    /// `SERVER/TOOL` patterns of MCP tools that must not be called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbid_tool: Vec<String>,
    /// Regexes, one of which a change must add a match of for the file checks to apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when_text: Vec<String>,
    /// Globs of the branches on which the rule applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when_branch: Vec<String>,
    /// Whether the rule applies only while the working tree has uncommitted changes or untracked files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when_dirty: bool,
    /// Patterns of commands that are exempt from `forbid_command`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub except_command: Vec<String>,
    /// Patterns of the commands before which `require_command` and `require_change` fall due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before_command: Vec<String>,
    /// Patterns of the commands that may change `read_only` files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated_by: Vec<String>,
    /// Samples that must violate the rule: file contents, commands or messages, according to its checks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub invalid_examples: Vec<String>,
    /// Samples that must not violate the rule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub valid_examples: Vec<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Checks {
    /// Returns whether no check is set. Conditions and examples are not checks.
    pub fn is_empty(&self) -> bool {
        let lists = [
            &self.forbid_text,
            &self.forbid_code,
            &self.require_text,
            &self.forbid_command,
            &self.require_command,
            &self.require_change,
            &self.forbid_message,
            &self.require_message,
            &self.forbid_tool,
        ];
        let has_flag = self.read_only || self.forbid_create || self.forbid_read;
        !has_flag && self.max_lines.is_none() && lists.iter().all(|list| list.is_empty())
    }
}
