//! The rules that can produce findings, and their evaluation against one file change.

mod path_checks;

use std::cell::LazyCell;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use pathrule_shared::item::ContentHash;
use pathrule_shared::scope::Glob;
use pathrule_shared::{Deadline, Item, Kind, Scope, WorkspacePath, files, memory};
use pathrule_shell::command::SimpleCommand;
use pathrule_shell::command_pattern::CommandPattern;
use pathrule_shell::text_expression::TextTooLargeError;
use pathrule_workspace::discovery;
use xxhash_rust::xxh3::Xxh3Default;

use crate::content::FileContent;
use crate::diff::find_new_violations;
use crate::finding::{Check, Finding};
use crate::matcher::{ContentMatcher, Violation};
use crate::message_check::MessageMatcher;

/// The number of violations that a hook reports per pattern and file. A response names far fewer.
const MAX_HOOK_VIOLATIONS: usize = 1000;
/// The message of a finding for a file that was not checked before the deadline.
pub(crate) const TIMEOUT_MESSAGE: &str = "cannot be checked before the hook's deadline; change fewer or smaller files \
    in one call, or ask the user to raise PATHRULE_HOOK_TIMEOUT_MS";
const SIZE_LIMIT_MESSAGE: &str = "is too large to check (the limits are 64 MiB per file, 16 MiB per computed edit and \
    200,000 matches); make a smaller change, or ask the user to exclude the file from this rule";

/// The classes of file checks, cheapest first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CheckCost {
    /// The check needs only the path.
    Path,
    /// The check searches the text.
    Text,
    /// The check parses the text.
    Syntax,
    /// The check needs all changes, so the caller must remove a finding that another file's change satisfies.
    Changeset,
}

impl CheckCost {
    /// Returns the class of `matcher`.
    pub(crate) fn from_matcher(matcher: &ContentMatcher) -> Self {
        if matcher.check == Check::ForbidCode { Self::Syntax } else { Self::Text }
    }
}

/// The rules that are enforced or have checks, sorted strictest first and then by id.
#[derive(Default)]
pub struct Rules {
    rules: Vec<Rule>,
    enforced_hash: ContentHash,
    observation_hash: u64,
}

/// A rule with its compiled checks.
pub struct Rule {
    /// The item that defines the rule.
    pub item: Arc<Item>,
    /// One matcher per content check pattern.
    pub(crate) matchers: Vec<ContentMatcher>,
    /// One matcher per `when_text` pattern.
    pub(crate) text_conditions: Vec<ContentMatcher>,
    /// The files that `require_change` selects.
    required_change_scope: Scope,
    /// The source and the parsed form of each `forbid_command` pattern.
    forbidden_commands: Vec<(String, CommandPattern)>,
    /// The source and the parsed form of each `require_command` pattern. `a && b` counts as two.
    pub required_commands: Vec<(String, CommandPattern)>,
    /// The source and the parsed form of each `except_command` pattern.
    pub(crate) excepted_commands: Vec<(String, CommandPattern)>,
    /// The source and the parsed form of each `before_command` pattern.
    pub(crate) gated_commands: Vec<(String, CommandPattern)>,
    /// One matcher per message check pattern.
    pub(crate) message_matchers: Vec<MessageMatcher>,
    generator_commands: Vec<CommandPattern>,
    resolved_path: OnceLock<PathBuf>,
}

/// A change to one file. Its texts are read only if a check needs them.
pub(crate) struct FileChange<'a> {
    /// The path after the change.
    pub path: &'a WorkspacePath,
    /// The path before the change: `path`, unless the file was moved. `None` if it came from outside the workspace.
    pub old_path: Option<&'a WorkspacePath>,
    /// Returns the text before the change, or `None` if the file did not exist.
    pub read_old_text: &'a dyn Fn() -> Option<Result<String, TextTooLargeError>>,
    /// Returns the text after the change, or `None` if the file does not exist.
    pub read_new_text: &'a dyn Fn() -> Option<Result<String, TextTooLargeError>>,
    /// Whether the change deletes the file.
    pub is_deleted: bool,
    /// Whether no file existed at `path` before the change.
    pub is_created: bool,
}

impl Rules {
    /// Returns whether `item` is a rule that is enforced or has checks.
    pub fn is_policy_rule(item: &Item) -> bool {
        item.kind == Kind::Rule && (item.is_enforced() || !item.checks.is_empty())
    }

    /// Collects the policy rules among `items`.
    pub fn from_items<'a>(items: impl IntoIterator<Item = &'a Arc<Item>>) -> Self {
        let mut rules: Vec<_> = items.into_iter().filter(|item| Self::is_policy_rule(item)).map(Rule::new).collect();
        rules.sort_by(|a, b| (a.item.enforcement, &a.item.id).cmp(&(b.item.enforcement, &b.item.id)));
        let (mut enforced_hasher, mut observation_hasher) = (Xxh3Default::new(), Xxh3Default::new());
        for Rule { item, .. } in rules.iter().filter(|rule| rule.item.is_enforced()) {
            (&item.id, item.version).hash(&mut enforced_hasher);
        }
        for Rule { item, .. } in rules.iter().filter(|rule| rule.is_checked_at_turn_end()) {
            (&item.id, &item.scope, &item.checks).hash(&mut observation_hasher);
        }
        Self {
            rules,
            enforced_hash: ContentHash(enforced_hasher.digest()),
            observation_hash: observation_hasher.digest(),
        }
    }

    /// Returns a hash that changes whenever the file of a `strict` or `confirm` rule does.
    pub fn get_enforced_hash(&self) -> ContentHash {
        self.enforced_hash
    }

    /// Returns a hash of the checks and scopes that the end-of-turn check applies. Rewording a rule does not change it.
    pub fn get_observation_hash(&self) -> u64 {
        self.observation_hash
    }

    /// Iterates over the rules, strictest first.
    pub fn iter(&self) -> std::slice::Iter<'_, Rule> {
        self.rules.iter()
    }

    /// Returns the rule with this `id`.
    pub fn get_rule(&self, id: &str) -> Option<&Rule> {
        self.iter().find(|rule| rule.item.id == id)
    }

    /// Iterates over the `strict` and `confirm` rules, strictest first.
    pub fn iter_enforced(&self) -> impl Iterator<Item = &Rule> {
        self.iter().take_while(|rule| rule.item.is_enforced())
    }

    /// Returns the violations that `change` adds, at most one per pattern and line.
    pub(crate) fn evaluate_file_change(&self, change: &FileChange) -> Vec<Finding> {
        self.evaluate_file_checks(
            change,
            &[CheckCost::Path, CheckCost::Text, CheckCost::Syntax, CheckCost::Changeset],
            Deadline::NEVER,
        )
    }

    /// Like [`Self::evaluate_file_change`], but runs only the checks of the classes in `costs`. A check that has not
    /// completed by `deadline` gives a [`Check::Limit`] finding.
    pub(crate) fn evaluate_file_checks(
        &self,
        change: &FileChange,
        costs: &[CheckCost],
        deadline: Deadline,
    ) -> Vec<Finding> {
        let path = change.path;
        let old_content =
            LazyCell::new(|| Some(FileContent::new(change.old_path?, (change.read_old_text)()?.ok()?, deadline)));
        let new_content =
            LazyCell::new(|| Some((change.read_new_text)()?.map(|text| FileContent::new(path, text, deadline))));
        let mut findings = Vec::new();
        for rule in self.iter().filter(|rule| rule.has_file_checks() && rule.matches_path(path)) {
            let first_index = findings.len();
            findings.extend(rule.evaluate_path_checks(change, costs));
            // Every violation in a file that moves into scope is new.
            let was_in_scope = change.old_path.is_some_and(|old_path| old_path == path || rule.matches_path(old_path));
            let get_old_content = || if was_in_scope { old_content.as_ref() } else { None };
            for matcher in rule.matchers.iter().filter(|matcher| costs.contains(&CheckCost::from_matcher(matcher))) {
                let Some(new_content) = new_content.as_ref() else { break };
                // A change that satisfies `when_text` needs the required text even if the file lacked it before.
                let ignores_old_content = matcher.check == Check::RequireText && rule.has_text_condition();
                let get_old_content = || if ignores_old_content { None } else { get_old_content() };
                if let Ok(new_content) = new_content
                    && let Ok(mut violations) = find_new_violations(matcher, get_old_content, new_content)
                {
                    violations.dedup_by_key(|violation| violation.line_range.start);
                    if memory::is_memory_limited() {
                        violations.truncate(MAX_HOOK_VIOLATIONS);
                    }
                    for violation in violations {
                        findings.push(rule.create_content_finding(matcher, path, new_content, &violation));
                    }
                } else {
                    let message = if deadline.has_expired() { TIMEOUT_MESSAGE } else { SIZE_LIMIT_MESSAGE };
                    findings.push(rule.create_finding(Check::Limit, path, message.into()));
                    break;
                }
            }
            if findings.len() > first_index && rule.has_text_condition() {
                let is_satisfied = new_content.as_ref().is_some_and(|new_content| {
                    rule.satisfies_text_condition(get_old_content, || new_content.as_ref().ok())
                });
                if !is_satisfied {
                    findings.truncate(first_index);
                }
            }
        }
        findings
    }
}

impl Rule {
    fn new(item: &Arc<Item>) -> Self {
        let checks = &item.checks;
        let content_checks = [
            (Check::ForbidText, &checks.forbid_text),
            (Check::ForbidCode, &checks.forbid_code),
            (Check::RequireText, &checks.require_text),
        ];
        let parse_command_pattern =
            |source: &str| Some((source.trim().to_owned(), CommandPattern::parse_pattern(source).ok()?));
        Self {
            item: item.clone(),
            matchers: content_checks
                .iter()
                .flat_map(|(check, patterns)| patterns.iter().map(|pattern| ContentMatcher::new(*check, pattern)))
                .chain(checks.max_lines.map(|line_count| ContentMatcher::new(Check::MaxLines, &line_count.to_string())))
                .collect(),
            text_conditions: checks
                .when_text
                .iter()
                .map(|pattern| ContentMatcher::new(Check::WhenText, pattern))
                .collect(),
            required_change_scope: Scope {
                globs: checks.require_change.iter().flat_map(|source| Glob::parse_pattern(source)).collect(),
                ..Scope::default()
            },
            forbidden_commands: checks
                .forbid_command
                .iter()
                .filter_map(|source| parse_command_pattern(source))
                .collect(),
            required_commands: checks
                .require_command
                .iter()
                .flat_map(|source| source.split("&&"))
                .filter_map(parse_command_pattern)
                .collect(),
            excepted_commands: checks
                .except_command
                .iter()
                .filter_map(|source| parse_command_pattern(source))
                .collect(),
            gated_commands: checks.before_command.iter().filter_map(|source| parse_command_pattern(source)).collect(),
            message_matchers: MessageMatcher::list_from_checks(checks),
            generator_commands: checks
                .generated_by
                .iter()
                .flat_map(|source| CommandPattern::parse_pattern(source))
                .collect(),
            resolved_path: OnceLock::new(),
        }
    }

    /// Returns whether the rule depends on what a script or an unknown tool does to the files in scope.
    pub fn is_checked_at_turn_end(&self) -> bool {
        self.has_file_checks() || !self.required_commands.is_empty()
    }

    /// Returns whether `command` matches the rule's `generated_by`, and so may change its `read_only` files.
    pub fn is_generator(&self, command: &SimpleCommand) -> bool {
        self.generator_commands.iter().any(|pattern| pattern.matches_command(command))
    }

    /// Returns whether the rule has a check that a change to a file can violate.
    pub(crate) fn has_file_checks(&self) -> bool {
        self.has_path_checks() || self.has_content_checks()
    }

    /// Returns whether the rule has a check or a condition that depends on a file's text.
    pub(crate) fn has_content_checks(&self) -> bool {
        !self.matchers.is_empty() || self.has_text_condition()
    }

    /// Returns whether the rule has a `forbid_command` check.
    pub fn has_forbidden_commands(&self) -> bool {
        !self.forbidden_commands.is_empty()
    }

    /// Returns whether `require_command` and `require_change` fall due before a command, and not when a turn ends.
    pub fn has_deferred_requirements(&self) -> bool {
        !self.gated_commands.is_empty()
    }

    /// Returns whether a check of the rule can deny a command.
    pub fn has_command_checks(&self) -> bool {
        self.has_forbidden_commands() || self.has_deferred_requirements() || !self.message_matchers.is_empty()
    }

    /// Returns the first `forbid_command` pattern that `command` matches, regardless of its working directory.
    pub fn find_forbidden_pattern(&self, command: &SimpleCommand) -> Option<&str> {
        // A rule that forbids a bare `python` is intended to require `uv run python`, so it must allow that.
        let is_violated = |pattern: &CommandPattern| {
            pattern.matches_command(command) && !(command.is_in_project_environment && pattern.is_program_only())
        };
        self.forbidden_commands.iter().find(|(_, pattern)| is_violated(pattern)).map(|(source, _)| source.as_str())
    }

    /// Returns whether the rule has no checks. Such a rule is enforced by delivering it before the first write in its
    /// scope.
    pub(crate) fn must_be_read(&self) -> bool {
        self.item.checks.is_empty()
    }

    /// Returns whether `path` is in scope. `.git/` never is. Rule files quote the text that they forbid, so
    /// `.pathrule/` is in scope only if one of the rule's paths is inside it.
    pub fn matches_path(&self, path: &WorkspacePath) -> bool {
        let is_pathrule_path =
            |path: &WorkspacePath| path.iter_components().next() == Some(discovery::PATHRULE_DIRECTORY);
        self.item.scope.matches_path(path)
            && path.iter_components().next() != Some(".git")
            && (!is_pathrule_path(path) || self.item.scope.paths.iter().any(is_pathrule_path))
    }

    /// Returns whether a direct child of `directory` could be in scope, by testing a sample file name for each glob.
    pub(crate) fn matches_directory(&self, directory: &WorkspacePath) -> bool {
        let globs = self.item.scope.globs.iter().filter(|glob| !glob.is_negated());
        let file_patterns =
            globs.filter_map(|glob| glob.as_str().rsplit('/').next()).filter(|name| name.contains(['*', '.']));
        let sample_names = file_patterns
            .map(|name| name.split(',').next().unwrap_or(name).replace(['{', '}'], "").replace(['*', '?'], "x"));
        let mut files = sample_names
            .chain(["x".into()])
            .filter_map(|name| WorkspacePath::parse_path(&format!("{directory}/{name}")).ok());
        files.any(|file| self.item.scope.matches_path(&file))
    }

    /// Returns whether the scope may include `path` or one of its descendants.
    pub(crate) fn overlaps_path(&self, path: &WorkspacePath) -> bool {
        self.item.scope.paths.iter().any(|scope_path| scope_path.contains_path(path) || path.contains_path(scope_path))
    }

    /// Returns the path of the rule's file in the workspace at `root`, with symlinks resolved. The result is cached.
    pub(crate) fn get_resolved_path(&self, root: &Path) -> &Path {
        self.resolved_path.get_or_init(|| files::resolve_path(&root.join(&self.item.file)))
    }

    /// Creates a finding for this rule, without a line number.
    pub(crate) fn create_finding(&self, check: Check, path: &WorkspacePath, message: String) -> Finding {
        Finding { rule: self.item.clone(), check, path: path.clone(), line: None, message }
    }

    /// Creates a finding for a `violation` of `matcher`. The message never quotes the matched text,
    /// which may be a secret.
    pub(crate) fn create_content_finding(
        &self,
        matcher: &ContentMatcher,
        path: &WorkspacePath,
        content: &FileContent,
        violation: &Violation,
    ) -> Finding {
        let (message, has_line_number) = match matcher.check {
            _ if violation.is_unverified => {
                let message = format!(
                    "has a new or changed use of `{}`, and is too large or too deeply nested to parse for `{}`; \
                     put that code in a smaller file, or ask the user to make the change",
                    matcher.get_required_word(),
                    matcher.pattern
                );
                (message, content.has_file_line_numbers())
            }
            Check::MaxLines => (
                format!("has {} lines, and may not grow beyond {}", violation.line_range.end, matcher.pattern),
                content.has_file_line_numbers(),
            ),
            Check::RequireText => (format!("lacks the required `{}`", matcher.pattern), false),
            _ => (format!("matches the forbidden `{}`", matcher.pattern), content.has_file_line_numbers()),
        };
        let check = if violation.is_unverified { Check::Limit } else { matcher.check };
        Finding {
            line: has_line_number.then_some(violation.line_range.start + 1),
            ..self.create_finding(check, path, message)
        }
    }
}
