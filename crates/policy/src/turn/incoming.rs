//! Finds the commits whose content git has brought into the working tree, and that the agent did not write.

use pathrule_workspace::git::Git;

use super::call_window::CallWindow;

const MAX_REFLOG_ENTRIES: &str = "200";
const MAX_INCOMING_COMMITS: usize = 8;
const PENDING_MERGE_REFERENCES: [&str; 3] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"];

/// A commit whose content is not the agent's work.
pub struct IncomingCommit {
    pub id: String,
    pub source: IncomingSource,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IncomingSource {
    /// `HEAD` moved to the commit, or a finished merge has it as a parent.
    Checkout,
    /// The commit is being merged, so a file may hold a combination of two versions.
    PendingMerge,
    /// A stash, or the commit that holds its untracked files.
    Stash,
}

/// Lists the commits that came in since `old_head` was at `HEAD`, newest first. `windows` are the calls since then.
pub fn list_incoming_commits(
    git: &Git,
    old_head: Option<&str>,
    new_head: Option<&str>,
    windows: &[CallWindow],
) -> Vec<IncomingCommit> {
    let mut revisions = Vec::new();
    if let Some(old_head) = old_head.filter(|old_head| Some(*old_head) != new_head) {
        let arguments = ["reflog", "-n", MAX_REFLOG_ENTRIES, "--no-show-signature", "--format=%H %gs"];
        let reflog = git.run_for_text(&arguments).unwrap_or_default();
        let mut checkouts = list_checked_out_revisions(&reflog, old_head);
        if reflog.is_empty() {
            // Without a reflog, the agent's commits cannot be told from others.
            checkouts.extend(new_head.map(String::from));
        }
        revisions.extend(checkouts.into_iter().rev().map(|revision| (revision, IncomingSource::Checkout)));
    }
    revisions.truncate(MAX_INCOMING_COMMITS);
    let merged = windows.iter().flat_map(|window| window.merged_revisions.clone());
    let pending = PENDING_MERGE_REFERENCES.map(String::from).into_iter().chain(merged);
    revisions.extend(pending.map(|revision| (revision, IncomingSource::PendingMerge)));
    for stash in windows.iter().flat_map(|window| &window.applied_stashes) {
        revisions.extend([stash.clone(), format!("{stash}^3")].map(|revision| (revision, IncomingSource::Stash)));
    }
    let ids = git.resolve_commits(revisions.iter().map(|(revision, _)| revision.as_str())).unwrap_or_default();
    ids.into_iter().zip(revisions).filter_map(|(id, (_, source))| Some(IncomingCommit { id: id?, source })).collect()
}

/// Lists, oldest first, the revisions that `HEAD` took content from after it was last at `old_head`. A commit made
/// since then is the agent's, and so is every commit that a rebase, merge or cherry-pick derives from one.
fn list_checked_out_revisions(reflog: &str, old_head: &str) -> Vec<String> {
    let entries = reflog.lines().filter_map(|line| line.split_once(' ')).take_while(|(id, _)| *id != old_head);
    let mut own_commits = Vec::new();
    let mut revisions = Vec::new();
    for (id, message) in entries.collect::<Vec<_>>().into_iter().rev() {
        let action = message.split(':').next().unwrap_or_default();
        let is_merge_commit = action == "commit (merge)" || message.contains(": Merge made by");
        let is_move =
            matches!(action, "checkout" | "reset") || action.ends_with("(start)") || message.ends_with("Fast-forward");
        if is_merge_commit {
            revisions.push(format!("{id}^2"));
        }
        if action.starts_with("commit") || !is_move && !own_commits.is_empty() {
            own_commits.push(id);
        } else if !own_commits.contains(&id) {
            revisions.push(id.into());
        }
    }
    revisions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excludes_commits_made_or_derived_since_old_head() {
        for (newest_first, expected) in [
            ("b checkout: moving from main to f", vec!["b"]),
            ("b checkout: moving from main to f\nb commit: x", vec![]),
            ("m merge f: Merge made by the 'ort' strategy.", vec!["m^2", "m"]),
            ("m pull: Merge made by the 'ort' strategy.\nb commit: x", vec!["m^2"]),
            ("m commit (merge): x", vec!["m^2"]),
            (
                "d rebase (finish): returning\nd rebase (pick): x\nc rebase (start): checkout main\nb commit: x",
                vec!["c"],
            ),
            ("c commit (amend): x\nb pull: Fast-forward", vec!["b"]),
        ] {
            let reflog = format!("{newest_first}\na commit: old\nz checkout: older");
            assert_eq!(list_checked_out_revisions(&reflog, "a"), expected, "{newest_first}");
        }
    }
}
