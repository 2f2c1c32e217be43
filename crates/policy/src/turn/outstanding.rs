//! Checks a turn's events against the current files, and returns what the agent has not yet fixed or run.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashSet;
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_shell::effects::Effects;
use pathrule_workspace::git::Git;

use super::event::{TurnEvent, TurnPosition};
use super::file_state::{self, ABSENT_HASH, ViolationFingerprint, find_added_fingerprints};
use super::weakened_rules::describe_current_weakening;
use crate::base::{self, ChangeRequirement};
use crate::budget::WorkBudget;
use crate::conditions::{CallPosition, CheckoutState};
use crate::content;
use crate::diff::subtract_multiset;
use crate::finding::{Check, Finding};
use crate::rules::{Rule, Rules};

/// Far more than a response can name.
const MAX_FINDINGS: usize = 200;
const UNCERTAIN_AUTHOR_NOTE: &str = " (this may be someone else's change)";

/// A violation that remains at the end of a turn.
pub struct OutstandingFinding {
    /// The violation.
    pub finding: Finding,
    /// Set if the change happened during the agent's call, but someone else may have made it.
    pub is_author_uncertain: bool,
}

/// The changes to one file in the scope of one rule.
#[derive(Default)]
struct FileHistory {
    /// Each change with the content hashes around it, oldest first.
    changes: Vec<(TurnPosition, Option<(ContentHash, ContentHash)>)>,
    /// The content before the first change that violated `read_only`.
    read_only_hash: Option<ContentHash>,
    /// Whether a change violated `forbid_create`.
    is_forbidden_creation: bool,
    /// The commit at `HEAD` before the first change, if the rule has `require_change`.
    start_commit: Option<String>,
    has_certain_author: bool,
}

/// Returns the violations in `events` that the files still have. After `deadline`, a file is reported as unchecked.
pub fn find_outstanding_violations(
    root: &Path,
    rules: &Rules,
    events: &[&TurnEvent],
    deadline: Deadline,
) -> Vec<OutstandingFinding> {
    let mut findings = Vec::new();
    for event in events {
        if let TurnEvent::RuleWeakened(rule) = event
            && let Some(description) = describe_current_weakening(root, rules, rule)
        {
            let message = format!("a change during your command {description}. Undo it, unless the user wants it");
            let path = WorkspacePath::parse_path(&rule.file).unwrap_or_default();
            findings.push((Finding { rule: rule.clone(), check: Check::Weakening, path, line: None, message }, false));
        }
    }
    findings.extend(apply_text_conditions(find_content_violations(root, rules, events, deadline)));
    for rule in rules.iter().filter(|rule| rule.has_path_checks() || rule.has_requirements()) {
        let mut rule_findings = find_change_violations(root, rule, events, deadline);
        if !rule.item.checks.before_command.is_empty() {
            rule_findings.retain(|(finding, _)| finding.check != Check::RequireCommand);
        }
        findings.extend(rule_findings);
    }
    let (checkout, effects) = (CheckoutState::new(Some(root), deadline), Effects::default());
    findings.retain(|(finding, _)| checkout.is_finding_applicable(finding, &effects));
    // An observation can be repeated, and the certain finding sorts first.
    findings.sort_by(|(a, is_a_uncertain), (b, is_b_uncertain)| {
        (&a.path, a.line, &a.rule.id, &a.message, is_a_uncertain).cmp(&(
            &b.path,
            b.line,
            &b.rule.id,
            &b.message,
            is_b_uncertain,
        ))
    });
    findings.dedup_by(|(a, _), (b, _)| {
        (&a.path, a.line, &a.rule.id, &a.message) == (&b.path, b.line, &b.rule.id, &b.message)
    });
    let annotate = |(mut finding, is_author_uncertain): (Finding, bool)| {
        if is_author_uncertain {
            finding.message.push_str(UNCERTAIN_AUTHOR_NOTE);
        }
        OutstandingFinding { finding, is_author_uncertain }
    };
    findings.into_iter().map(annotate).collect()
}

/// Removes from `findings` the matches of `when_text`, and the findings of a rule with `when_text` in a file without one.
fn apply_text_conditions(mut findings: Vec<(Finding, bool)>) -> Vec<(Finding, bool)> {
    let get_key = |finding: &Finding| (finding.rule.id.clone(), finding.path.clone());
    let matches = findings.extract_if(.., |(finding, _)| finding.check == Check::WhenText);
    let matched_files: HashSet<_> = matches.map(|(finding, _)| get_key(&finding)).collect();
    findings.retain(|(finding, _)| {
        finding.rule.checks.when_text.is_empty()
            || finding.check == Check::Limit
            || matched_files.contains(&get_key(finding))
    });
    findings
}

/// Returns the added matches of content checks that remain, each with whether its author is uncertain.
fn find_content_violations(
    root: &Path,
    rules: &Rules,
    events: &[&TurnEvent],
    deadline: Deadline,
) -> Vec<(Finding, bool)> {
    let mut findings = Vec::new();
    let budget = WorkBudget::default();
    let mut unchecked_paths = HashSet::default();
    for (index, event) in events.iter().enumerate() {
        let (TurnEvent::ViolationsAdded { path, .. } | TurnEvent::FileUnchecked(path)) = event else { continue };
        let path = follow_moves(path, &events[index..]);
        let file = path.to_absolute_path(root);
        if !file.exists() {
            continue;
        }
        let size = content::get_file_size(&file);
        let deadline = budget.charge_file(size, deadline);
        let is_late = !content::reserve_for_text(size, deadline);
        if findings.len() >= MAX_FINDINGS || is_late && !findings.is_empty() {
            break;
        }
        let text = if is_late || std::fs::File::open(&file).is_err() { None } else { content::read_file_text(&file) };
        let current = text.and_then(Result::ok).and_then(|text| {
            file_state::fingerprint_violations(rules, path, text, deadline, |fingerprint, create_finding| {
                (fingerprint, create_finding())
            })
        });
        match (current, event) {
            (
                Some(current),
                TurnEvent::ViolationsAdded {
                    existing_violations, added_violations, approved, is_author_uncertain, ..
                },
            ) => {
                let remaining = select_remaining(current, existing_violations, added_violations);
                let unapproved = remaining.filter(|finding| !approved.contains(&finding.rule.id));
                findings.extend(unapproved.map(|finding| (finding, *is_author_uncertain)));
                // One finding per file and rule represents all excess lines, or all matches of `when_text`.
                findings.dedup_by(|(a, _), (b, _)| {
                    matches!(a.check, Check::MaxLines | Check::WhenText)
                        && (a.check, &a.path, &a.rule.id) == (b.check, &b.path, &b.rule.id)
                });
            }
            (Some(_), _) => {}
            (None, _) => {
                let rule = rules.iter().find(|rule| rule.has_content_checks() && rule.matches_path(path));
                if let Some(rule) = rule.filter(|_| unchecked_paths.insert(path)) {
                    let message =
                        "changed during your call, and is unreadable or too large to check. Check it yourself";
                    findings.push((rule.create_finding(Check::Limit, path, message.into()), false));
                }
            }
        }
    }
    findings
}

/// Returns the path that the file at `path` has after the moves in `events`.
fn follow_moves<'a>(mut path: &'a WorkspacePath, events: &[&'a TurnEvent]) -> &'a WorkspacePath {
    for event in events {
        if let TurnEvent::FileMoved { from, to } = event
            && from == path
        {
            path = to;
        }
    }
    path
}

/// Selects from a file's `current` violations those that are among `added`. Any others existed, or came later.
fn select_remaining(
    current: Vec<(ViolationFingerprint, Finding)>,
    existing: &[ViolationFingerprint],
    added: &[ViolationFingerprint],
) -> impl Iterator<Item = Finding> + use<> {
    let fingerprints: Vec<_> = current.iter().map(|(fingerprint, _)| *fingerprint).collect();
    let not_existing = find_added_fingerprints(existing, &fingerprints);
    let added_later = find_added_fingerprints(added, &not_existing);
    let mut remaining = subtract_multiset(&not_existing, &added_later, ViolationFingerprint::get_exact_key);
    remaining.truncate(MAX_FINDINGS);
    current.into_iter().rev().filter_map(move |(fingerprint, finding)| {
        remaining.swap_remove(remaining.iter().position(|other| *other == fingerprint)?);
        Some(finding)
    })
}

/// Returns the violations of the path checks and the `require_command` checks of `rule`.
fn find_change_violations(root: &Path, rule: &Rule, events: &[&TurnEvent], deadline: Deadline) -> Vec<(Finding, bool)> {
    let mut findings = Vec::new();
    let mut changed_files = Vec::new();
    let mut histories = collect_histories(root, rule, events, deadline);
    if rule.has_text_condition() && !histories.is_empty() {
        let matches = find_content_violations(root, &Rules::from_items([&rule.item]), events, deadline);
        histories.retain(|path, _| {
            matches
                .iter()
                .any(|(finding, _)| finding.path == **path && matches!(finding.check, Check::WhenText | Check::Limit))
        });
    }
    let (mut path_findings, mut uncertain_paths) = (Vec::new(), HashSet::default());
    for (path, history) in histories {
        if !history.has_certain_author {
            uncertain_paths.insert(path);
        }
        let current_hash = file_state::hash_file(&path.to_absolute_path(root));
        if rule.item.checks.forbid_create && history.is_forbidden_creation && current_hash != ABSENT_HASH {
            let message = "was created during your call, where no file may be created. Remove it";
            path_findings.push(rule.create_finding(Check::ForbidCreate, path, message.into()));
        }
        let is_created = history.read_only_hash == Some(ABSENT_HASH);
        if rule.item.checks.read_only
            && history.read_only_hash.is_some_and(|hash| hash != current_hash)
            && !(rule.item.checks.read_only_existing && is_created)
        {
            let message = match (is_created, current_hash == ABSENT_HASH) {
                (true, _) => "is read-only, and was created during your call. Remove it",
                (_, true) => "is read-only, and was removed during your call. Restore it",
                _ => "is read-only, and was changed during your call. Restore it",
            };
            let message = match rule.item.checks.generated_by.first() {
                Some(generator) => format!("{message}, or regenerate it with `{generator}` in a call of its own"),
                None => message.into(),
            };
            path_findings.push(rule.create_finding(Check::ReadOnly, path, message));
        }
        if history.find_hash_at((0, 0)) != Some(current_hash) {
            changed_files.push((path, history, current_hash));
        }
    }
    base::retain_confirmed_findings(root, &mut path_findings, deadline);
    if !changed_files.is_empty() && rule.item.checks.before_command.is_empty() {
        let is_changed = |path: &WorkspacePath| changed_files.iter().any(|(changed_path, ..)| *changed_path == path);
        let mut requirement = base::evaluate_change_requirement(root, rule, "HEAD", &is_changed, deadline);
        // A commit on the default branch moves the base past the turn's changes.
        if let ChangeRequirement::NotDue = requirement
            && let Some((_, history, _)) = changed_files.iter().min_by_key(|(_, history, _)| history.changes[0].0)
            && let Some(start_commit) = &history.start_commit
        {
            requirement = base::evaluate_change_requirement(root, rule, start_commit, &is_changed, deadline);
        }
        if let ChangeRequirement::Unmet(finding) = requirement {
            path_findings.push(finding);
        }
    }
    for finding in path_findings {
        let is_author_uncertain = uncertain_paths.contains(&finding.path);
        findings.push((finding, is_author_uncertain));
    }
    let Some((last_path, last_history, _)) =
        changed_files.iter().max_by_key(|(_, history, _)| history.get_last_position())
    else {
        return findings;
    };
    for (raw_pattern, _) in &rule.required_commands {
        let last_failure = events.iter().rposition(|event| {
            matches!(event, TurnEvent::CommandFailed { rule: id, command } if *id == rule.item.id && command == raw_pattern)
        });
        // A run counts if none has failed since, and every file has the content that it had then.
        let is_satisfied = events[last_failure.unwrap_or(0)..].iter().any(|event| match event {
            TurnEvent::CommandSucceeded { rule: id, command, order }
                if *id == rule.item.id && command == raw_pattern =>
            {
                changed_files.iter().all(|(_, history, current_hash)| {
                    *order >= history.get_last_position() || history.find_hash_at(*order) == Some(*current_hash)
                })
            }
            _ => false,
        });
        if !is_satisfied {
            findings.push((
                rule.create_finding(Check::RequireCommand, last_path, describe_due_command(raw_pattern)),
                !last_history.has_certain_author,
            ));
        }
    }
    findings
}

/// Returns whether `events` leave the `require_command` pattern `raw_pattern` of `rule` due at the end of the turn.
pub fn is_command_due(root: &Path, rule: &Rule, raw_pattern: &str, events: &[&TurnEvent], deadline: Deadline) -> bool {
    !rule.has_deferred_requirements()
        && find_due_file(root, rule, raw_pattern, events, deadline).is_some()
        && CheckoutState::new(Some(root), deadline).meets_conditions(&rule.item.checks, CallPosition::default())
}

/// Returns the last changed file, if `events` leave the `require_command` pattern `raw_pattern` of `rule` unsatisfied.
pub(super) fn find_due_file(
    root: &Path,
    rule: &Rule,
    raw_pattern: &str,
    events: &[&TurnEvent],
    deadline: Deadline,
) -> Option<WorkspacePath> {
    let message = describe_due_command(raw_pattern);
    let mut findings = find_change_violations(root, rule, events, deadline).into_iter();
    findings.find(|(finding, _)| finding.message == message).map(|(finding, _)| finding.path)
}

fn describe_due_command(raw_pattern: &str) -> String {
    format!("was changed, and `{raw_pattern}` has not run with success since")
}

/// Groups the `FileChanged` events of `rule` by path, without files that git ignores.
fn collect_histories<'a>(
    root: &Path,
    rule: &Rule,
    events: &[&'a TurnEvent],
    deadline: Deadline,
) -> BTreeMap<&'a WorkspacePath, FileHistory> {
    let mut histories: BTreeMap<_, FileHistory> = BTreeMap::new();
    for event in events {
        if let TurnEvent::FileChanged {
            rule: id,
            path,
            order,
            hashes,
            violates_read_only,
            violates_forbid_create,
            start_commit,
            is_author_uncertain,
        } = event
            && *id == rule.item.id
        {
            let history = histories.entry(path).or_default();
            history.changes.push((*order, *hashes));
            history.changes.sort_by_key(|(order, _)| *order);
            history.has_certain_author |= !is_author_uncertain;
            history.is_forbidden_creation |= violates_forbid_create;
            history.start_commit = history.start_commit.take().or_else(|| start_commit.clone());
            if *violates_read_only {
                history.read_only_hash = history.read_only_hash.or(hashes.map(|(old_hash, _)| old_hash));
            } else {
                // A generator has replaced the content.
                history.read_only_hash = None;
            }
        }
    }
    // An observation omits ignored files, so git is needed only for changes that none saw.
    let unobserved = histories.iter().filter(|(_, history)| history.changes.iter().all(|(_, hashes)| hashes.is_none()));
    for path in Git::from_root(root)
        .with_deadline(deadline.ensure_grace_period())
        .find_ignored_paths(unobserved.map(|(path, _)| *path))
    {
        histories.remove(&path);
    }
    histories
}

impl FileHistory {
    fn get_last_position(&self) -> TurnPosition {
        self.changes.last().map(|(position, _)| *position).unwrap_or_default()
    }

    /// Returns the hash of the file's content at `position`, if it was observed.
    fn find_hash_at(&self, position: TurnPosition) -> Option<ContentHash> {
        match self.changes.iter().rfind(|(order, _)| *order <= position) {
            Some((_, hashes)) => hashes.map(|(_, new_hash)| new_hash),
            None => self.changes.first()?.1.map(|(old_hash, _)| old_hash),
        }
    }
}
