//! The last observed state of a checkout, and the observation that updates it.
//!
//! A file that equals its git blob needs no record, so nothing is read ahead of a call. Only dirty files have one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::Path;

use anyhow::Result;
use pathrule_shared::WorkspacePath;
use pathrule_workspace::file_stamp::FileStamp;
use pathrule_workspace::git::Git;
use serde::{Deserialize, Serialize};

use super::attribution::{Attribution, attribute_change};
use super::call_window::CallWindow;
use super::checkout_status::{self, CheckoutStatus};
use super::clock::{FileSystemTime, get_change_time, to_micros};
use super::event::TurnEvent;
use super::file_state::{FileVersion, compute_hash};
use super::incoming::{IncomingCommit, IncomingSource, list_incoming_commits};
use super::observed_change::{ObservedChange, collect_change_events};
use crate::rules::Rules;

/// The number of files whose blobs are resolved by one git process.
const BLOB_BATCH_SIZE: usize = 64;
/// An observation is repeated if `HEAD` moves during it, since it may have read a partly switched tree.
const MAX_ATTEMPTS: usize = 4;

/// The state of the observed files at the last observation. It is a cache: without it, git's blobs stand in.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// Identifies the patterns and scopes that `records` were evaluated with.
    rules_hash: u64,
    /// The commit that describes every file without a record.
    head: Option<String>,
    records: BTreeMap<WorkspacePath, FileRecord>,
    /// The start of the last observation, on the file system's clock.
    observed_at: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct FileRecord {
    /// The hash of the file's stamp. `None` if the file is absent, or a further write could leave the stamp unchanged.
    stamp: Option<u64>,
    version: FileVersion,
}

/// The result of comparing a checkout with its baseline.
pub struct Observation {
    /// The new baseline.
    pub baseline: Baseline,
    /// The new events, each with the key of the agent that it is for.
    pub events: Vec<(String, TurnEvent)>,
    /// Every change of a call that ended by this time has been observed.
    pub started_at: u64,
}

/// A file whose stamp differs from the baseline.
struct Candidate {
    path: WorkspacePath,
    metadata: Option<Metadata>,
    /// `None` if the file equals its blob at `HEAD`.
    dirty_version: Option<FileVersion>,
}

impl Baseline {
    /// Returns whether storing `self` in place of `other` would record a different state of the files.
    pub fn differs_from(&self, other: &Self) -> bool {
        (self.rules_hash, &self.head, &self.records) != (other.rules_hash, &other.head, &other.records)
    }

    /// Compares the checkout at `root` with this baseline. `load_windows` returns the calls that are running or not yet
    /// observed. It is called again after the files are read, so that the result includes every call that changed one.
    pub fn observe_checkout(
        &self,
        root: &Path,
        rules: &Rules,
        load_windows: impl Fn() -> Result<Vec<CallWindow>>,
    ) -> Result<Observation> {
        let git = Git::from_root(root);
        let mut attempt_count = 0;
        loop {
            let observation = self.attempt_observation(root, rules, &load_windows)?;
            attempt_count += 1;
            let head = &observation.baseline.head;
            let is_consistent = observation.events.is_empty() || head.is_none() || git.read_settled_head() == *head;
            if is_consistent || attempt_count == MAX_ATTEMPTS {
                return Ok(observation);
            }
        }
    }

    fn attempt_observation(
        &self,
        root: &Path,
        rules: &Rules,
        load_windows: &dyn Fn() -> Result<Vec<CallWindow>>,
    ) -> Result<Observation> {
        let (git, started_at) = (Git::from_root(root), FileSystemTime::read_clock(root).earliest_future);
        let rules_hash = rules.get_observation_hash();
        let status = checkout_status::read_checkout_status(root, rules);
        let (old_head, mut paths) = self.list_committed_changes(&git, &status, &load_windows()?);
        paths.retain(|path| checkout_status::is_observed(rules, path));
        paths.extend(self.records.keys().chain(&status.dirty_paths).cloned());

        let mut next = Self { rules_hash, head: status.head.clone(), observed_at: Some(started_at), ..Self::default() };
        let candidates = self.read_candidates(root, rules, paths, &status, &mut next);
        let windows = load_windows()?;
        // After a change of rules, a file can be new to the baseline without having changed.
        let is_complete = self.rules_hash == rules_hash && self.head == old_head;
        let observed_at = if is_complete { self.observed_at } else { None };
        let mut attributed = Vec::new();
        for candidate in candidates {
            let Candidate { path, metadata, .. } = &candidate;
            if let Some(attribution) = attribute_change(root, path, metadata.as_ref(), &windows, observed_at)
                && !checkout_status::is_in_nested_workspace(root, path)
            {
                attributed.push((candidate, attribution));
            }
        }

        let mut changes = Vec::new();
        if !attributed.is_empty() {
            let incoming = list_incoming_commits(&git, old_head.as_deref(), status.head.as_deref(), &windows);
            let comparison = Comparison { baseline: self, rules, git: &git, old_head, head: status.head, incoming };
            while !attributed.is_empty() {
                let batch = attributed.split_off(attributed.len().saturating_sub(BLOB_BATCH_SIZE));
                changes.extend(comparison.compare_batch(batch)?);
            }
        }
        for change in changes.iter().filter(|change| change.attribution.has_running_call()) {
            self.retain_state_before_call(change, &mut next);
        }
        changes.extend(self.list_stashed_changes(&git, rules, &windows)?);
        Ok(Observation { baseline: next, events: collect_change_events(rules, &changes), started_at })
    }

    /// Returns the commit to compare with, and the files that differ between it and `HEAD`. That commit is the
    /// baseline's if git still has it, or else the one at which the earliest call started.
    fn list_committed_changes(
        &self,
        git: &Git,
        status: &CheckoutStatus,
        windows: &[CallWindow],
    ) -> (Option<String>, BTreeSet<WorkspacePath>) {
        let Some(head) = &status.head else { return Default::default() };
        let earliest_window = windows.iter().min_by_key(|window| window.started_at);
        if self.head.is_none() && self.observed_at.is_some() {
            // The repository has received its first commit.
            let files = git.list_commit_files(head).unwrap_or_default();
            return (None, files.into_iter().map(|(path, _)| path).collect());
        }
        for old_head in self.head.iter().chain(earliest_window.and_then(|window| window.head.as_ref())) {
            if old_head == head {
                break;
            }
            if let Ok(paths) = git.list_paths_between(old_head, head) {
                return (Some(old_head.clone()), paths.into_iter().collect());
            }
        }
        (Some(head.clone()), BTreeSet::new())
    }

    /// Returns those of `paths` that may have changed, and adds a record for each dirty file to `next`.
    fn read_candidates(
        &self,
        root: &Path,
        rules: &Rules,
        paths: BTreeSet<WorkspacePath>,
        status: &CheckoutStatus,
        next: &mut Self,
    ) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for path in paths {
            let metadata = path.to_absolute_path(root).symlink_metadata().ok().filter(|metadata| !metadata.is_dir());
            let stamp = metadata.as_ref().map(|metadata| compute_hash(FileStamp::from_metadata(metadata)));
            let is_dirty = status.dirty_paths.contains(&path);
            let record = self
                .records
                .get(&path)
                .filter(|record| record.stamp == stamp && record.version.is_absent() == stamp.is_none());
            if let Some(record) = record.filter(|_| self.rules_hash == next.rules_hash) {
                if is_dirty {
                    next.records.insert(path, record.clone());
                }
                continue;
            }
            let dirty_version = is_dirty.then(|| FileVersion::read_from_disk(root, rules, &path));
            if let Some(version) = dirty_version.clone() {
                let is_stable =
                    metadata.as_ref().is_some_and(|metadata| Some(get_change_time(metadata)) < next.observed_at);
                next.records.insert(path.clone(), FileRecord { stamp: if is_stable { stamp } else { None }, version });
            }
            if record.is_none() {
                candidates.push(Candidate { path, metadata, dirty_version });
            }
        }
        candidates
    }

    /// A running call may have stashed or truncated a file that it is about to restore. Its old violations must not
    /// count as new then, so the record in `next` keeps them.
    fn retain_state_before_call(&self, change: &ObservedChange, next: &mut Self) {
        let Some(old_record) = self.records.get(&change.path) else { return };
        match next.records.get_mut(&change.path) {
            Some(record) if !change.is_from_git => record.version.merge_violations(&old_record.version.violations),
            _ => _ = next.records.insert(change.path.clone(), old_record.clone()),
        }
    }

    /// Returns what a script changed before its call stashed it. The violations count if the stash is applied later.
    fn list_stashed_changes<'a>(
        &self,
        git: &Git,
        rules: &Rules,
        windows: &'a [CallWindow],
    ) -> Result<Vec<ObservedChange<'a>>> {
        let mut changes = Vec::new();
        let Some(window) = windows.iter().rfind(|window| window.previous_stash.is_some() && window.has_unknown_writes)
        else {
            return Ok(changes);
        };
        let stash = git.resolve_commit("refs/stash").ok().filter(|stash| Some(stash) != window.previous_stash.as_ref());
        let Some(stash) = stash else { return Ok(changes) };
        let parent = format!("{stash}^");
        for path in git.list_paths_between(&parent, &stash)? {
            if !checkout_status::is_observed(rules, &path) {
                continue;
            }
            let mut versions = read_versions(git, rules, &[(&stash, &path), (&parent, &path)])?.into_iter();
            let (new_version, mut old_version) = versions.next().zip(versions.next()).unwrap_or_default();
            if let Some(record) = self.records.get(&path) {
                old_version.hash = record.version.hash;
                old_version.merge_violations(&record.version.violations);
            }
            changes.push(ObservedChange {
                path,
                attribution: Attribution { windows: vec![window], changed_at: window.started_at },
                old_version,
                new_version,
                is_from_git: false,
                is_being_merged: false,
                is_old_version_unknown: false,
            });
        }
        Ok(changes)
    }
}

/// The versions that a changed file is compared with.
struct Comparison<'a> {
    baseline: &'a Baseline,
    rules: &'a Rules,
    git: &'a Git<'a>,
    old_head: Option<String>,
    head: Option<String>,
    incoming: Vec<IncomingCommit>,
}

impl Comparison<'_> {
    /// Reads the blobs of `batch` with one git process, and compares each file with them.
    fn compare_batch<'w>(&self, mut batch: Vec<(Candidate, Attribution<'w>)>) -> Result<Vec<ObservedChange<'w>>> {
        // A branch switch can change thousands of files. Those that are clean and had no record need no reading.
        if self.incoming.iter().any(|commit| Some(&commit.id) == self.head.as_ref()) {
            batch.retain(|(file, _)| file.dirty_version.is_some() || self.baseline.records.contains_key(&file.path));
        }
        let mut requests = Vec::new();
        for (candidate, attribution) in &batch {
            let base = attribution.windows[0].head.as_ref().or(self.old_head.as_ref());
            let current = if candidate.dirty_version.is_none() { self.head.as_ref() } else { None };
            let revisions = [base, current].map(|revision| revision.map_or("", String::as_str));
            let incoming = self.incoming.iter().map(|commit| commit.id.as_str());
            requests.extend(revisions.into_iter().chain(incoming).map(|revision| (revision, &candidate.path)));
        }
        let versions = read_versions(self.git, self.rules, &requests)?;
        let pairs = batch.into_iter().zip(versions.chunks(2 + self.incoming.len()));
        Ok(pairs
            .map(|((candidate, attribution), versions)| self.compare_file(candidate, attribution, versions))
            .collect())
    }

    /// `versions` holds the file at the start of the call, at `HEAD` if it is clean, and in each incoming commit.
    fn compare_file<'w>(
        &self,
        candidate: Candidate,
        attribution: Attribution<'w>,
        versions: &[FileVersion],
    ) -> ObservedChange<'w> {
        let (base_version, incoming_versions) = (&versions[0], &versions[2..]);
        let new_version = candidate.dirty_version.unwrap_or_else(|| versions[1].clone());
        let record = self.baseline.records.get(&candidate.path);
        let mut old_version = record.map_or(base_version, |record| &record.version).clone();
        old_version.merge_violations(&base_version.violations);

        let creates_stash = attribution.windows.iter().any(|window| window.previous_stash.is_some());
        let mut is_from_git = new_version.hash == base_version.hash && (creates_stash || !new_version.is_absent());
        let mut is_being_merged = false;
        for (commit, version) in self.incoming.iter().zip(incoming_versions) {
            old_version.merge_violations(&version.violations);
            let is_deletion = version.is_absent();
            let can_delete = !base_version.is_absent() && commit.source != IncomingSource::Stash;
            is_from_git |= version.hash == new_version.hash && (!is_deletion || can_delete);
            let may_combine_versions = match commit.source {
                IncomingSource::PendingMerge => true,
                IncomingSource::Stash => !is_deletion,
                // Git updates a modified file only by merging, as with `--autostash`.
                IncomingSource::Checkout => record.is_some(),
            };
            is_being_merged |= may_combine_versions && version.hash != base_version.hash;
        }
        let created_at = candidate.metadata.and_then(|metadata| metadata.created().ok()).map(to_micros);
        let existed_before_call = created_at.is_some_and(|created_at| created_at < attribution.windows[0].started_at);
        ObservedChange {
            path: candidate.path,
            is_old_version_unknown: record.is_none() && base_version.is_absent() && existed_before_call,
            attribution,
            old_version,
            new_version,
            is_from_git,
            is_being_merged,
        }
    }
}

/// Evaluates each pair of a revision and a path. An empty revision, or a missing file, gives an absent version.
fn read_versions(git: &Git, rules: &Rules, requests: &[(&str, &WorkspacePath)]) -> Result<Vec<FileVersion>> {
    git.map_files_at_revisions(requests, |index, blob| FileVersion::from_blob(rules, requests[index].1, blob))
}
