//! Finds and creates workspaces: directories that contain `.pathrule/config.toml`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pathrule_shared::{Deadline, Kind, OutsideWorkspaceError, WithHint, WorkspacePath, files};

use crate::git::Git;
use crate::layout::{self, FileRole};
pub(crate) use crate::repository::find_main_worktree;
use crate::repository::{check_path_exists, is_repository_root, read_git_pointer_file};
pub use crate::repository::{find_git_directory, find_repository_root, find_worktree_git_directory};

/// The directory in the workspace root that contains the items and the configuration.
pub const PATHRULE_DIRECTORY: &str = ".pathrule";
/// The configuration file, relative to the workspace root. Its presence marks a workspace.
pub const CONFIG_FILE: &str = ".pathrule/config.toml";

/// The fix for item files that a sparse checkout omits.
pub const SPARSE_CHECKOUT_HINT: &str = "run `git sparse-checkout add .pathrule`";

const SPARSE_QUERY_TIMEOUT: Duration = Duration::from_millis(250);
const CONFIG_TEMPLATE: &str = "\
# The version of this directory's format.
version = 1

# How many characters one hook reply may add to an agent's context.
# budget = 4000

# Other tools' rule files are read where they are. These turn some off.
# skip_formats = [\"windsurf\"]
# skip_paths = [\"examples/**\"]
";

/// Returns the nearest ancestor of the resolved `path` that is a workspace root, without leaving its repository. Fails
/// if an ancestor cannot be read.
pub fn find_workspace_root(path: &Path) -> io::Result<Option<&Path>> {
    for directory in path.ancestors() {
        if check_path_exists(&directory.join(CONFIG_FILE))? {
            return Ok(Some(directory));
        }
        if is_repository_root(directory) {
            break;
        }
    }
    Ok(None)
}

/// Returns the resolved root of the workspace that contains `directory`. Fails, with a hint, if there is none.
pub fn require_workspace_root(directory: &Path) -> Result<PathBuf> {
    let directory = files::resolve_path(directory);
    match find_workspace_root(&directory)
        .with_context(|| format!("cannot look for a workspace above {}", directory.display()))?
    {
        Some(root) => Ok(root.into()),
        None => match describe_sparse_workspace(&directory) {
            Some(message) => Err(anyhow!(message)).with_hint(SPARSE_CHECKOUT_HINT),
            None => Err(anyhow!("{} is not in a workspace", directory.display()))
                .with_hint("run `pathrule init` in the repository's root directory"),
        },
    }
}

/// Describes the rules that a sparse checkout omits together with the workspace that would contain `directory`. Returns
/// `None` if there is no such workspace. Runs git only if the repository has sparse-checkout patterns.
pub fn describe_sparse_workspace(directory: &Path) -> Option<String> {
    const MAX_LISTED_RULES: usize = 10;
    let repository_root = find_repository_root(directory)?;
    if !find_worktree_git_directory(repository_root).join("info/sparse-checkout").exists() {
        return None;
    }
    for root in directory.ancestors().take_while(|root| root.starts_with(repository_root)) {
        let git = Git::from_root(root).with_deadline(Deadline::from_timeout(SPARSE_QUERY_TIMEOUT));
        let entries = git.list_index_entries(PATHRULE_DIRECTORY).ok()?;
        let files: Vec<_> =
            entries.iter().filter(|entry| entry.is_sparse).map(|entry| entry.path.as_relative_str()).collect();
        if files.contains(&CONFIG_FILE) {
            let rule_ids = files.iter().filter_map(|file| {
                match layout::classify_file(file.strip_prefix(PATHRULE_DIRECTORY)?.strip_prefix('/')?) {
                    FileRole::Item(Kind::Rule, id) => Some(format!(" `{id}`")),
                    _ => None,
                }
            });
            let rule_ids: String = rule_ids.take(MAX_LISTED_RULES).collect();
            return Some(format!("the sparse checkout omits {PATHRULE_DIRECTORY}/, so no rule is enforced:{rule_ids}"));
        }
    }
    None
}

/// Returns whether `.gitmodules` of the enclosing repository declares a submodule at `directory`.
pub fn is_declared_submodule(directory: &Path) -> bool {
    let Some(repository_root) = directory.parent().and_then(find_repository_root) else { return false };
    let text = read_git_pointer_file(&repository_root.join(".gitmodules")).unwrap_or_default();
    let mut settings = text.lines().filter_map(|line| line.split_once('='));
    settings
        .any(|(key, value)| key.trim() == "path" && repository_root.join(value.trim().trim_matches('"')) == directory)
}

/// Returns the roots of the workspaces under `directory` that git does not ignore, as suggestions for a user who is
/// outside any workspace. Returns none if git fails.
pub fn find_descendant_workspaces(directory: &Path) -> Vec<PathBuf> {
    let pattern = format!(":(glob)**/{CONFIG_FILE}");
    let files = Git::from_root(directory).run_for_fields(&[
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        &pattern,
    ]);
    let roots = files.iter().flatten().filter_map(|file| file.strip_suffix(CONFIG_FILE));
    roots.map(|root| directory.join(root.trim_end_matches('/'))).collect()
}

/// Resolves a path that a user entered in `cwd`. `input` can be an absolute path inside `root`, a path relative to
/// `cwd`, or a workspace path with a leading slash. Fails if it is outside the workspace.
pub fn resolve_input_path(root: &Path, cwd: &Path, input: &str) -> Result<WorkspacePath, OutsideWorkspaceError> {
    if WorkspacePath::has_tilde_prefix(input) {
        return Err(OutsideWorkspaceError(input.into()));
    }
    let normalized = input.trim().replace('\\', "/");
    if let Some(path) = WorkspacePath::from_absolute_path(root, &files::resolve_path(&cwd.join(&normalized))) {
        return Ok(path);
    }
    if normalized.starts_with('/')
        && let Ok(path) = WorkspacePath::parse_path(input)
        && !is_path_outside_workspace(root, &path)
    {
        return Ok(path);
    }
    Err(OutsideWorkspaceError(input.into()))
}

/// Returns whether `path`, interpreted as an absolute path, traverses directories that exist on the file system but not
/// under `root`. A single existing component, such as `/lib` or `/tmp`, is not sufficient evidence.
fn is_path_outside_workspace(root: &Path, path: &WorkspacePath) -> bool {
    let existing = Path::new(path.as_str()).ancestors().find(|ancestor| ancestor.exists());
    let parent = existing.and_then(|existing| existing.parent()?.strip_prefix("/").ok());
    parent.is_some_and(|parent| !root.join(parent).exists())
}

/// Splits `input` at commas, as in front matter, unless `is_single_path`. Trims each path.
pub fn split_path_list(input: &str, is_single_path: bool) -> impl Iterator<Item = &str> {
    input.splitn(if is_single_path { 1 } else { usize::MAX }, ',').map(str::trim)
}

/// Returns whether `directory` is the root of a workspace or a repository. The items of an enclosing workspace do not
/// apply inside it.
pub fn is_workspace_boundary(directory: &Path) -> bool {
    check_path_exists(&directory.join(CONFIG_FILE)).unwrap_or(false) || is_repository_root(directory)
}

/// Returns whether `path` belongs to the workspace at `root` rather than to a nested workspace or repository.
pub fn belongs_to_workspace(root: &Path, path: &Path) -> bool {
    !path.ancestors().take_while(|directory| *directory != root).any(is_workspace_boundary)
}

/// Writes the default `config.toml` under `root`. Returns false, without writing, if it already exists.
pub fn create_workspace(root: &Path) -> Result<bool> {
    let config = root.join(CONFIG_FILE);
    if check_path_exists(&config)? {
        return Ok(false);
    }
    files::write_atomically(&config, CONFIG_TEMPLATE.as_bytes())
        .with_context(|| format!("cannot write {}", config.display()))?;
    Ok(true)
}
