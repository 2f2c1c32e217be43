//! The table of the front-matter keys that only a rule has. The parser and every front end derive theirs from it.

use pathrule_shared::item::Checks;

/// One check, condition or list of examples.
pub struct RuleKey {
    /// The front-matter key.
    pub name: &'static str,
    /// What the key is for.
    pub role: KeyRole,
    /// The type of its value, with the field that holds it.
    pub value: KeyValue,
    /// A one-line definition, for help texts and forms.
    pub summary: &'static str,
}

/// What a [`RuleKey`] is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyRole {
    /// It defines a violation.
    Check,
    /// It narrows when a check applies.
    Condition,
    /// It tests the rule.
    Example,
}

/// The type of a key's value. A variant's functions borrow the field of [`Checks`] that holds the value.
#[derive(Clone, Copy)]
pub enum KeyValue {
    /// One string or a list of strings.
    List(ListSyntax, fn(&Checks) -> &Vec<String>, fn(&mut Checks) -> &mut Vec<String>),
    /// `true` or `false`.
    Flag(fn(&Checks) -> &bool, fn(&mut Checks) -> &mut bool),
    /// `true`, `false` or `existing`, held in `read_only` and `read_only_existing`.
    ReadOnly,
    /// A whole number above zero, held in `max_lines`.
    LineCount,
}

/// The syntax of each string in a list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListSyntax {
    /// A regex of the `regex` crate.
    Regex,
    /// An ast-grep pattern.
    Code,
    /// One command pattern.
    Command,
    /// Command patterns joined by `&&`.
    Commands,
    /// A glob.
    Glob,
    /// `SERVER/TOOL`, with `*` as a wildcard.
    Tool,
    /// Any text.
    Text,
}

macro_rules! define_key {
    ($role:ident $name:ident: Flag, $summary:literal) => {
        define_key!(@ $role $name, KeyValue::Flag(|checks| &checks.$name, |checks| &mut checks.$name), $summary)
    };
    ($role:ident $name:ident: [$syntax:ident], $summary:literal) => {
        define_key!(
            @ $role $name,
            KeyValue::List(ListSyntax::$syntax, |checks| &checks.$name, |checks| &mut checks.$name),
            $summary
        )
    };
    ($role:ident $name:ident: $value:ident, $summary:literal) => {
        define_key!(@ $role $name, KeyValue::$value, $summary)
    };
    (@ $role:ident $name:ident, $value:expr, $summary:literal) => {
        RuleKey { name: stringify!($name), role: KeyRole::$role, value: $value, summary: $summary }
    };
}

/// Every key that only a rule has, in the order in which front ends show them.
pub const RULE_KEYS: &[RuleKey] = &[
    define_key!(Check forbid_text: [Regex], "A regex that a change must not add a match of"),
    define_key!(Check forbid_code: [Code], "An ast-grep pattern or rule object that a change must not add a match of"),
    define_key!(Check require_text: [Regex], "A regex that each new or changed file must match"),
    define_key!(Check read_only: ReadOnly, "Files must not change; with `existing`, new files are allowed"),
    define_key!(Check forbid_create: Flag, "No file may be created"),
    define_key!(Check forbid_read: Flag, "The content of the files must not be shown to the agent"),
    define_key!(Check max_lines: LineCount, "The number of lines beyond which a file must not grow"),
    define_key!(Check require_change: [Glob], "A glob from the workspace root of files that must change too"),
    define_key!(Check forbid_command: [Command], "A command that must not run"),
    define_key!(Check require_command: [Commands], "A command that must succeed after a change"),
    define_key!(Check forbid_message: [Regex], "A regex that a commit message or pull request text must not match"),
    define_key!(Check require_message: [Regex], "A regex that a commit message or pull request text must match"),
    define_key!(Check forbid_tool: [Tool], "An MCP tool that must not be called, as SERVER/TOOL"),
    define_key!(Condition when_text: [Regex], "File checks apply only where a change adds a match of this regex"),
    define_key!(Condition when_branch: [Glob], "The rule applies only on a branch that matches this glob"),
    define_key!(Condition when_dirty: Flag, "The rule applies only while there are uncommitted changes"),
    define_key!(Condition except_command: [Command], "A command that is exempt from forbid_command"),
    define_key!(Condition before_command: [Command], "A command that is denied until the requirements are met"),
    define_key!(Condition generated_by: [Command], "A command that may change read_only files"),
    define_key!(Example invalid_examples: [Text], "A file content, command or message that must violate the rule"),
    define_key!(Example valid_examples: [Text], "A file content, command or message that must pass"),
];

/// Returns the rule key that is spelled `name`.
pub fn find_rule_key(name: &str) -> Option<&'static RuleKey> {
    RULE_KEYS.iter().find(|key| key.name == name)
}

impl RuleKey {
    /// Returns the key's values in `checks` as they are written in front matter. Empty if the key is not set.
    pub fn list_values(&self, checks: &Checks) -> Vec<String> {
        match self.value {
            KeyValue::List(_, get_list, _) => get_list(checks).clone(),
            KeyValue::Flag(get_flag, _) if *get_flag(checks) => vec!["true".into()],
            KeyValue::ReadOnly if checks.read_only_existing => vec!["existing".into()],
            KeyValue::ReadOnly if checks.read_only => vec!["true".into()],
            KeyValue::LineCount => checks.max_lines.iter().map(usize::to_string).collect(),
            KeyValue::Flag(..) | KeyValue::ReadOnly => Vec::new(),
        }
    }
}
