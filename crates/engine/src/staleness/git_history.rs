//! Infers baselines from git: the state of each tracked file in the commit that last changed the item.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use pathrule_shared::item::{ContentHash, FileState};
use pathrule_shared::layer::Layer;
use pathrule_shared::{Item, WorkspacePath};
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;

use super::baseline::{self, Baseline, MAX_FILE_BYTES, compute_digest};

const ITEM_DIRECTORY_PREFIX: &str = ".pathrule/";
/// The number of blobs that one git process reads, which bounds the memory for its output.
const BLOB_BATCH_SIZE: usize = 256;

/// The baseline entries for the tracked files that an item's `baseline` key omits.
pub struct InferredBaseline {
    pub entries: Baseline,
    /// Whether git failed, so that `entries` is only an estimate from modification times and must be inferred again.
    pub is_provisional: bool,
}

/// Infers the baseline of each of `items`, in order.
pub fn infer_baselines(root: &Path, items: &[&Item]) -> Vec<InferredBaseline> {
    let requests: Vec<_> = items.iter().map(|&item| (item, find_unrecorded_paths(item))).collect();
    let (history, has_git_failed) = match ItemHistory::load_from_git(root, &requests) {
        Ok(history) => (history, false),
        // Outside a repository there is no history, so modification times are the final result.
        Err(_) if discovery::find_repository_root(root).is_none() => (ItemHistory::default(), false),
        Err(error) => {
            tracing::debug!("cannot infer baselines from the git history of {}: {error:#}", root.display());
            (ItemHistory::default(), true)
        }
    };
    requests
        .into_iter()
        .map(|(item, paths)| InferredBaseline {
            is_provisional: has_git_failed && !paths.is_empty(),
            entries: history.infer_baseline(root, item, paths),
        })
        .collect()
}

/// Returns the tracked files of `item` that its `baseline` key omits and that can be inferred.
///
/// There are none for an external item, which cannot be confirmed, or for an item that several workspaces share.
fn find_unrecorded_paths(item: &Item) -> Vec<WorkspacePath> {
    let mut paths = if item.file.starts_with(ITEM_DIRECTORY_PREFIX) {
        baseline::collect_tracked_paths(item)
    } else if item.id.starts_with(Layer::Personal.get_id_prefix()) {
        baseline::iter_sources(item).cloned().collect()
    } else {
        Vec::new()
    };
    // A newline would split a request to `git cat-file`.
    paths.retain(|path| item.baseline.iter().all(|(recorded, _)| recorded != path) && !path.as_str().contains('\n'));
    paths
}

/// The git data from which the baselines of a set of items are inferred.
#[derive(Default)]
struct ItemHistory {
    /// The id of the last commit that changed each item file.
    last_commits: HashMap<String, String>,
    /// The state of each requested object that exists, by object name.
    object_states: HashMap<String, FileState>,
}

impl ItemHistory {
    /// Loads the data for `requests`, each an item and its unrecorded paths. Runs no git command if there is no path.
    fn load_from_git(root: &Path, requests: &[(&Item, Vec<WorkspacePath>)]) -> Result<Self> {
        let requests: Vec<_> = requests.iter().filter(|(_, paths)| !paths.is_empty()).collect();
        let single_file = match requests[..] {
            [] => return Ok(Self::default()),
            [(item, _)] if item.file.starts_with(ITEM_DIRECTORY_PREFIX) => Some(item.file.as_str()),
            _ => None,
        };
        let git = Git::from_root(root);
        let last_commits = find_last_commits(&git, single_file)?;
        let mut requested_objects = HashMap::default();
        for (item, paths) in requests {
            for path in paths {
                requested_objects.entry(format_object_name("HEAD", path.as_relative_str())).or_insert(false);
            }
            let Some(commit) = last_commits.get(&item.file) else { continue };
            requested_objects.insert(format_object_name(commit, &item.file), true);
            for path in paths {
                let needs_digest =
                    requested_objects.entry(format_object_name(commit, path.as_relative_str())).or_default();
                *needs_digest |= item.sources.contains(path);
            }
        }
        Ok(Self { last_commits, object_states: read_object_states(&git, &requested_objects)? })
    }

    fn get_object_state(&self, revision: &str, file: &str) -> Option<FileState> {
        self.object_states.get(&format_object_name(revision, file)).copied()
    }

    /// Returns the last commit of the file of `item`, unless that file has uncommitted changes.
    fn find_matching_commit(&self, root: &Path, item: &Item) -> Option<&str> {
        let commit = self.last_commits.get(&item.file)?;
        let content = std::fs::read(root.join(&item.file)).unwrap_or_default();
        let current_state = FileState::Hashed(compute_digest(&content));
        (self.get_object_state(commit, &item.file) == Some(current_state)).then_some(commit)
    }

    /// Returns the state of each of `paths` that existed when `item` was written.
    fn infer_baseline(&self, root: &Path, item: &Item, paths: Vec<WorkspacePath>) -> Baseline {
        let mut baseline = Baseline::new();
        if paths.is_empty() {
            return baseline;
        }
        let commit = self.find_matching_commit(root, item);
        for path in paths {
            let committed_state = self.get_object_state(commit.unwrap_or("HEAD"), path.as_relative_str());
            let state = if commit.is_none() {
                infer_state_from_mtime(root, item, &path).or(committed_state.map(|_| FileState::Present))
            } else if committed_state.is_some() && path.to_absolute_path(root).is_symlink() {
                // Git stores a symlink's target path, not the target's content.
                Some(FileState::Present)
            } else {
                committed_state
            };
            if let Some(state) = state {
                baseline.push((path, state));
            }
        }
        baseline
    }
}

/// Formats the git object name of `file`, which is relative to the workspace root, in `revision`.
fn format_object_name(revision: &str, file: &str) -> String {
    format!("{revision}:./{file}")
}

/// Infers the state of `path` by comparing its modification time with that of the item's file.
///
/// This is valid only for an uncommitted item, whose modification time is when it was written and not when it was
/// cloned. A newer source gets a digest that matches no content. Returns `None` if either file is missing.
fn infer_state_from_mtime(root: &Path, item: &Item, path: &WorkspacePath) -> Option<FileState> {
    let read_mtime = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_newer = read_mtime(&path.to_absolute_path(root))? > read_mtime(&root.join(&item.file))?;
    if !item.sources.contains(path) {
        return Some(FileState::Present);
    }
    Some(match baseline::read_file_state(root, path) {
        FileState::Hashed(_) if is_newer => FileState::Hashed(ContentHash::default()),
        state => state,
    })
}

/// Returns the id of the last commit that changed `single_file` or, if that is `None`, each file in `.pathrule/`.
fn find_last_commits(git: &Git, single_file: Option<&str>) -> Result<HashMap<String, String>> {
    let (count_option, pathspec) = match single_file {
        Some(file) => ("--max-count=1", file),
        None => ("--max-count=-1", ITEM_DIRECTORY_PREFIX),
    };
    let command = ["--literal-pathspecs", "log", "-z", "--format=/%H", "--name-only", "--relative", "--no-renames"];
    // With `--ignore-missing`, a branch without commits has an empty log instead of failing.
    let selection =
        ["--root", "--no-show-signature", "--no-follow", count_option, "--ignore-missing", "HEAD", "--", pathspec];
    let mut last_commits = HashMap::default();
    let mut current_commit = String::new();
    for field in git.run_for_fields(&[&command[..], &selection].concat())? {
        // The format prefixes a commit id with `/`, which cannot start a relative path.
        if let Some(commit) = field.strip_prefix('/') {
            current_commit = commit.into();
        } else {
            last_commits.entry(field.trim_start_matches('\n').into()).or_insert_with(|| current_commit.clone());
        }
    }
    Ok(last_commits)
}

/// Returns the state of each existing object in `requested_objects`, which maps a name to whether it needs a digest.
fn read_object_states(git: &Git, requested_objects: &HashMap<String, bool>) -> Result<HashMap<String, FileState>> {
    let names: Vec<_> = requested_objects.keys().collect();
    let input: String = names.iter().flat_map(|name| [name, "\n"]).collect();
    let headers = git.run_command(&["cat-file", "--batch-check=%(objecttype) %(objectsize)"], input.as_bytes())?;
    let mut states = HashMap::default();
    let mut blob_names = Vec::new();
    for (&name, header) in names.iter().zip(headers.lines().map_while(Result::ok)) {
        // The header of a missing object has no size.
        let Some((object_type, size)) = header.split_once(' ') else { continue };
        let Ok(size) = size.parse::<u64>() else { continue };
        states.insert(name.clone(), FileState::Present);
        if requested_objects[name] && object_type == "blob" && size <= MAX_FILE_BYTES {
            blob_names.push(name.as_str());
        }
    }
    for names in blob_names.chunks(BLOB_BATCH_SIZE) {
        for (&name, content) in names.iter().zip(git.read_blobs(names)?) {
            states.insert(name.into(), FileState::Hashed(compute_digest(&content)));
        }
    }
    Ok(states)
}
