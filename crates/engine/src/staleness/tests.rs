//! Tests which inferred baselines are cached, against temporary git repositories.

use std::fs;
use std::ops::Deref;

use pathrule_workspace::git::Git;

use super::*;
use crate::query::{RefreshScope, SnapshotProvider, dispatch_query};
use crate::snapshot::Snapshot;
use crate::snapshot::update::SnapshotUpdate;

const ITEM_FILE: &str = ".pathrule/memories/schema.md";
const SOURCE_FILE: &str = "schema.sql";

/// Writes a source file and an item that has no stored baseline for it.
fn create_item_with_source(root: &Path) -> Arc<Item> {
    fs::create_dir_all(root.join(".pathrule/memories")).unwrap();
    fs::write(root.join(SOURCE_FILE), "original").unwrap();
    fs::write(root.join(ITEM_FILE), "Text").unwrap();
    let sources = vec![WorkspacePath::parse_path(SOURCE_FILE).unwrap()];
    let scope = pathrule_shared::Scope::from_path(WorkspacePath::new_root());
    Arc::new(Item { id: "schema".into(), file: ITEM_FILE.into(), scope, sources, ..Item::default() })
}

fn run_git(root: &Path, arguments: &[&str]) {
    let config = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    Git::from_root(root).run_for_text(&[&config, arguments].concat()).unwrap();
}

/// Replaces the corrupt git configuration when the snapshot is unlocked, and corrupts it again when it is locked, so
/// that git succeeds only if it runs without the lock.
struct GitBlockingProvider {
    snapshot: Snapshot,
    valid_config: Vec<u8>,
}

struct GitBlockingGuard<'a>(&'a GitBlockingProvider);

impl SnapshotProvider for GitBlockingProvider {
    fn get_snapshot(&self) -> Box<dyn Deref<Target = Snapshot> + '_> {
        fs::write(self.snapshot.get_root().join(".git/config"), "[invalid").unwrap();
        Box::new(GitBlockingGuard(self))
    }

    fn refresh_snapshot(&self, _: RefreshScope) -> bool {
        false
    }
}

impl Deref for GitBlockingGuard<'_> {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.0.snapshot
    }
}

impl Drop for GitBlockingGuard<'_> {
    fn drop(&mut self) {
        fs::write(self.get_root().join(".git/config"), &self.0.valid_config).unwrap();
    }
}

#[test]
fn queries_resolve_baselines_while_snapshot_is_unlocked() {
    let directory = tempfile::tempdir().unwrap();
    let root = &pathrule_shared::files::resolve_path(directory.path());
    let item = create_item_with_source(root);
    run_git(root, &["init"]);
    run_git(root, &["add", "--force", "."]);
    run_git(root, &["commit", "--no-verify", "--message=Add the item"]);
    // The item file is newer than the changed source, so only git shows the change.
    fs::write(root.join(SOURCE_FILE), "changed").unwrap();
    fs::write(root.join(ITEM_FILE), "Text").unwrap();
    for (name, json, expected) in [
        ("IsStaleQuery", r#"{"id":"schema"}"#, "true"),
        ("StaleItemsQuery", r#"{"skip":0,"limit":0}"#, r#""total":1"#),
        ("VerifyQuery", r#"{"id":"schema"}"#, r#""doubts":[{"#),
        ("ListItemsQuery", "null", r#""stale":true"#),
        ("ItemsForPathQuery", r#"{"place":"/"}"#, r#""stale":true"#),
        ("OutlineQuery", r#"{"node":"/","skip_own":0,"skip_inherited":0,"limit":1}"#, r#""stale":true"#),
    ] {
        let mut snapshot = Snapshot::with_checkout(root);
        snapshot.apply_updates(vec![SnapshotUpdate {
            file: ITEM_FILE.into(),
            old_item: None,
            new_item: Some(item.clone()),
            config: None,
            diagnostics: Vec::new(),
        }]);
        let provider = GitBlockingProvider { snapshot, valid_config: fs::read(root.join(".git/config")).unwrap() };
        let output = String::from_utf8(dispatch_query(name, json, &provider).unwrap()).unwrap();
        assert!(output.contains(expected), "{name}: {output}");
    }
}

#[test]
fn resolve_git_baselines_retries_after_git_failure() {
    let directory = tempfile::tempdir().unwrap();
    let root = &pathrule_shared::files::resolve_path(directory.path());
    let item = create_item_with_source(root);
    run_git(root, &["init"]);
    run_git(root, &["add", "--force", "."]);
    run_git(root, &["commit", "--no-verify", "--message=Add the item"]);
    // The item file is newer than the changed source, as it can be in a clone, so only git shows the change.
    fs::write(root.join(SOURCE_FILE), "changed").unwrap();
    fs::write(root.join(ITEM_FILE), "Text").unwrap();
    let tracker = StalenessTracker::new(root);
    assert!(tracker.take_synchronization_request());

    let config_path = root.join(".git/config");
    let valid_config = fs::read(&config_path).unwrap();
    fs::write(&config_path, "[invalid").unwrap();
    tracker.resolve_git_baselines([&item]);
    assert_eq!(tracker.find_stale_reasons(&item), []);
    assert!(!tracker.take_synchronization_request(), "the background retry must wait for its delay");
    *tracker.retry_at.lock().as_mut().expect("a failure must schedule a retry") = Instant::now();
    assert!(tracker.take_synchronization_request());

    fs::write(&config_path, valid_config).unwrap();
    tracker.resolve_git_baselines([&item]);
    let expected = StaleReason { file: item.sources[0].clone(), change_kind: FileChangeKind::Changed };
    assert_eq!(tracker.find_stale_reasons(&item), [expected]);
}

#[test]
fn resolve_git_baselines_caches_result_without_repository_or_commits() {
    for has_repository in [false, true] {
        let directory = tempfile::tempdir().unwrap();
        let item = create_item_with_source(directory.path());
        if has_repository {
            run_git(directory.path(), &["init"]);
        }
        let tracker = StalenessTracker::new(directory.path());
        tracker.resolve_git_baselines([&item]);
        assert!(tracker.is_baseline_resolved(&item), "has_repository: {has_repository}");
    }
}
