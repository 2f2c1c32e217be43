//! Converts the file changes that were attributed to calls into turn events.

use foldhash::HashMap;
use pathrule_shared::WorkspacePath;

use super::attribution::Attribution;
use super::call_window::CallWindow;
use super::event::TurnEvent;
use super::file_state::{FileVersion, ViolationFingerprint, find_added_fingerprints};
use crate::diff::subtract_multiset;
use crate::rules::Rules;

/// Bounds the events of one kind that one observation stores per agent and rule. A response names far fewer files.
const MAX_EVENTS_PER_KIND: usize = 500;

/// A change to one file that happened during at least one call.
pub struct ObservedChange<'a> {
    pub path: WorkspacePath,
    pub attribution: Attribution<'a>,
    /// The version before the change. Its violations include those of every version that git brought.
    pub old_version: FileVersion,
    pub new_version: FileVersion,
    /// Set if git produced exactly the new content.
    pub is_from_git: bool,
    /// Set if git merges another version into the file.
    pub is_being_merged: bool,
    /// Set if the file existed before the call, and its old content was never observed.
    pub is_old_version_unknown: bool,
}

/// Returns the events for `changes`, each with the key of the agent that it is for.
pub fn collect_change_events(rules: &Rules, changes: &[ObservedChange]) -> Vec<(String, TurnEvent)> {
    // The violations of a deleted file may reappear under its new name.
    let mut orphans: HashMap<u64, Vec<&WorkspacePath>> = HashMap::default();
    for change in changes.iter().filter(|change| change.new_version.is_absent()) {
        for fingerprint in &change.old_version.violations {
            orphans.entry(fingerprint.get_exact_key()).or_default().push(&change.path);
        }
    }
    let mut events = Vec::new();
    let mut event_counts: HashMap<_, usize> = HashMap::default();
    for change in changes.iter().filter(|change| !change.is_from_git) {
        let mut added = find_added_fingerprints(&change.old_version.violations, &change.new_version.violations);
        let mut old_paths = Vec::new();
        added.retain(|fingerprint| {
            let old_path = orphans.get_mut(&fingerprint.get_exact_key()).and_then(Vec::pop);
            old_paths.extend(old_path);
            old_path.is_none()
        });
        old_paths.dedup();
        let mut windows = change.attribution.windows.clone();
        windows.sort_by_key(|window| (&window.agent, std::cmp::Reverse(window.started_at)));
        windows.dedup_by_key(|window| &window.agent);
        for window in windows {
            let moves =
                old_paths.iter().map(|&from| TurnEvent::FileMoved { from: from.clone(), to: change.path.clone() });
            for event in moves.chain(build_events(rules, change, &added, window)) {
                let rule_id =
                    if let TurnEvent::FileChanged { rule, .. } = &event { rule.clone() } else { String::new() };
                let count = event_counts.entry((&window.agent, std::mem::discriminant(&event), rule_id)).or_default();
                *count += 1;
                if *count <= MAX_EVENTS_PER_KIND {
                    events.push((window.agent.clone(), event));
                }
            }
        }
    }
    events
}

/// Builds the events that `change`, which added the violations in `added`, causes for the agent of `window`.
fn build_events(
    rules: &Rules,
    change: &ObservedChange,
    added: &[ViolationFingerprint],
    window: &CallWindow,
) -> Vec<TurnEvent> {
    let ObservedChange { path, attribution, old_version, new_version, .. } = change;
    let is_changed = old_version.hash != new_version.hash;
    let is_generator = |id: &String| attribution.windows.iter().any(|window| window.generator_rule_ids.contains(id));
    let order = match (window.find_operation_position(path), window.ended_at) {
        (Some(position), Some(ended_at)) => (ended_at, position),
        (_, ended_at) => (attribution.changed_at.min(ended_at.unwrap_or(u64::MAX)), 0),
    };
    let mut events = Vec::new();
    let mut is_generated = false;
    for rule in rules.iter().filter(|rule| rule.matches_path(path)) {
        let id = &rule.item.id;
        is_generated |= is_generator(id);
        let is_exempt = is_generator(id) || window.approved_rule_ids.contains(id) || change.is_being_merged;
        let is_checked = is_changed && !is_exempt;
        let violates_read_only = rule.item.checks.read_only && is_checked;
        let violates_forbid_create =
            rule.item.checks.forbid_create && old_version.is_absent() && !change.is_old_version_unknown && is_checked;
        // A generator that rewrites a file, even with the same content, clears an earlier violation.
        if violates_read_only || violates_forbid_create || is_generator(id) || is_changed && rule.has_requirements() {
            events.push(TurnEvent::FileChanged {
                rule: id.clone(),
                path: path.clone(),
                order,
                hashes: Some((old_version.hash, new_version.hash)),
                violates_read_only,
                violates_forbid_create,
                start_commit: if rule.item.checks.require_change.is_empty() { None } else { window.head.clone() },
                is_author_uncertain: attribution.is_author_uncertain(),
            });
        }
    }
    // The agent may not edit a generator's output, so it could not fix a violation there.
    if is_generated || !is_changed {
        return events;
    }
    if new_version.is_unchecked {
        events.push(TurnEvent::FileUnchecked(path.clone()));
    }
    if !added.is_empty() {
        events.push(TurnEvent::ViolationsAdded {
            path: path.clone(),
            existing_violations: subtract_multiset(&new_version.violations, added, ViolationFingerprint::get_exact_key),
            added_violations: added.to_vec(),
            approved: window.approved_rule_ids.clone(),
            is_author_uncertain: attribution.is_author_uncertain() || change.is_old_version_unknown,
        });
    }
    events
}
