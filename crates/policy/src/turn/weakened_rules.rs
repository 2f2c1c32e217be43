//! Finds the rules that were weakened during a call, other than by a branch switch or with the user's approval.

use std::path::Path;
use std::sync::Arc;

use pathrule_shared::layer::Layer;
use pathrule_shared::{Deadline, Item, WorkspacePath};
use pathrule_workspace::discovery::CONFIG_FILE;
use pathrule_workspace::git::{BlobContent, Git};

use super::call_window::CallWindow;
use super::file_state::{ABSENT_HASH, hash_content, hash_file};
use super::incoming::list_incoming_commits;
use crate::rules::Rules;
use crate::weakening::describe_weakening;

/// Returns each of `old_rules` that is weaker in `rules`, with a description. `old_rules` are the enforced rules at
/// the start of `window`. Git runs until `deadline`; after that, a change is not attributed to it.
pub fn find_weakened_rules(
    root: &Path,
    rules: &Rules,
    old_rules: &[Arc<Item>],
    window: &CallWindow,
    deadline: Deadline,
) -> Vec<(Arc<Item>, String)> {
    let mut weakened = Vec::new();
    for rule in old_rules {
        let is_approved = window.approved_rule_ids.contains(&rule.id) || window.reviewed_rule_ids.contains(&rule.id);
        // Team rules change through the server, which applies its own permissions.
        if !is_approved && !rule.id.starts_with(Layer::Team.get_id_prefix()) {
            weakened
                .extend(describe_current_weakening(root, rules, rule).map(|description| (rule.clone(), description)));
        }
    }
    if weakened.is_empty() {
        return weakened;
    }
    let git = Git::from_root(root).with_deadline(deadline.ensure_grace_period());
    let incoming = list_incoming_commits(
        &git,
        window.head.as_deref(),
        git.read_settled_head().as_deref(),
        std::slice::from_ref(window),
    );
    let is_from_git = |file: &str| {
        let Some(path) = WorkspacePath::from_absolute_path(root, &root.join(file)) else { return false };
        let revisions = window.head.iter().chain(incoming.iter().map(|commit| &commit.id));
        let requests: Vec<_> = revisions.map(|revision| (revision.as_str(), &path)).collect();
        let hash_blob =
            |_, blob| if let BlobContent::Bytes(bytes) = blob { hash_content(&bytes[..]).ok() } else { None };
        let mut hashes = git.map_files_at_revisions(&requests, hash_blob).unwrap_or_default().into_iter();
        let (base_hash, current_hash) = (hashes.next().flatten(), hash_file(&root.join(file)));
        hashes.any(|hash| hash != base_hash && hash.unwrap_or(ABSENT_HASH) == current_hash)
    };
    if !root.join(CONFIG_FILE).exists() && is_from_git(CONFIG_FILE) {
        return Vec::new();
    }
    weakened.retain(|(rule, _)| !is_from_git(&rule.file));
    weakened
}

/// Describes how `old_rule` is weaker in `rules`. Without `config.toml` there is no workspace, and no rule applies.
pub fn describe_current_weakening(root: &Path, rules: &Rules, old_rule: &Item) -> Option<String> {
    if !root.join(CONFIG_FILE).exists() {
        return describe_weakening(old_rule, None);
    }
    let description = describe_weakening(old_rule, rules.get_rule(&old_rule.id).map(|rule| &*rule.item))?;
    let is_renamed = rules.iter_enforced().any(|rule| describe_weakening(old_rule, Some(&rule.item)).is_none());
    (!is_renamed).then_some(description)
}
