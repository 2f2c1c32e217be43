//! The target of an installation: one project, or the current user's configuration.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use pathrule_shared::{WithHint, env, files};
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;

/// The name of the hook executable.
pub const HOOK_PROGRAM: &str = "pathrule-hook";

/// The directories that an installation reads and writes.
pub struct InstallTarget {
    /// `None` for a user-level installation, which serves every workspace.
    pub(crate) project: Option<ProjectPaths>,
    /// The user's home directory, with symlinks resolved.
    pub(crate) home_directory: PathBuf,
    /// The directory in which desktop applications store their settings.
    pub(crate) app_config_directory: PathBuf,
    /// The directory that contains `pathrule` and `pathrule-hook`.
    executable_directory: PathBuf,
}

/// The directories of a project-level installation.
pub(crate) struct ProjectPaths {
    /// The directory that contains `.pathrule/`, or will contain it.
    pub workspace_root: PathBuf,
    /// The directory in which clients look for their files: the repository root, or else the workspace root.
    pub root: PathBuf,
    /// The main worktree. Equal to `root` unless that is a linked worktree.
    pub main_checkout: PathBuf,
    /// The git directory that all worktrees share. `None` outside a repository.
    pub git_common_directory: Option<PathBuf>,
}

impl InstallTarget {
    /// Creates the user-level target. Fails if the home directory or the current executable cannot be located.
    pub fn from_current_user() -> Result<Self> {
        let home_directory = files::resolve_path(&dirs::home_dir().context("this user has no home directory")?);
        let app_config_directory = dirs::config_dir().unwrap_or_else(|| home_directory.join(".config"));
        Ok(Self {
            project: None,
            home_directory,
            app_config_directory,
            executable_directory: find_executable_directory()?,
        })
    }

    /// Creates the target for the workspace at `workspace_root`, which need not exist yet. Both paths must have their
    /// symlinks resolved. Fails if `workspace_root` is the home directory.
    pub fn from_project(workspace_root: &Path, repository_root: Option<&Path>) -> Result<Self> {
        let target = Self::from_current_user()?;
        if workspace_root == target.home_directory {
            return Err(anyhow!("your home directory is not a project"))
                .with_hint("run this in a repository, or pass --user for every workspace");
        }
        Ok(Self { project: Some(ProjectPaths::from_roots(workspace_root, repository_root)), ..target })
    }

    /// Returns whether this target is the user's configuration instead of a project.
    pub fn is_user_level(&self) -> bool {
        self.project.is_none()
    }

    /// Returns a client's directory: the value of the environment `variable`, or else `default` in the home directory.
    pub(crate) fn resolve_client_directory(&self, variable: &str, default: &str) -> PathBuf {
        env::get_variable(variable).map_or_else(|| self.home_directory.join(default), PathBuf::from)
    }

    /// Returns whether one of `files` exists in the project root. Always false for a user-level target.
    pub(crate) fn has_any_project_path(&self, files: &[&str]) -> bool {
        self.project.as_ref().is_some_and(|project| files.iter().any(|file| project.root.join(file).exists()))
    }

    /// Returns how a configuration file refers to the executable `name`. A version-controlled file uses the bare name,
    /// which each teammate's `PATH` resolves. Any other file uses the absolute path.
    pub(crate) fn get_program_path(&self, name: &str, is_version_controlled: bool) -> String {
        if is_version_controlled {
            return name.into();
        }
        let file = self.executable_directory.join(name).with_extension(std::env::consts::EXE_EXTENSION);
        file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// Returns a hint if this is a project and the executables that its files name are not on `PATH`.
    pub fn get_search_path_hint(&self) -> Option<String> {
        if self.is_user_level() || (is_on_search_path("pathrule") && is_on_search_path(HOOK_PROGRAM)) {
            return None;
        }
        let directory = self.executable_directory.display();
        Some(format!("Add {directory} to PATH: files meant for commit call Pathrule by name."))
    }

    /// Formats `file` for the user: relative to the project root, else relative to `~`, else unchanged.
    pub fn format_path(&self, file: &Path) -> String {
        if let Some(project) = &self.project
            && let Ok(relative_path) = file.strip_prefix(&project.root)
        {
            return relative_path.display().to_string();
        }
        match file.strip_prefix(&self.home_directory) {
            Ok(relative_path) => Path::new("~").join(relative_path).display().to_string(),
            Err(_) => file.display().to_string(),
        }
    }
}

impl ProjectPaths {
    fn from_roots(workspace_root: &Path, repository_root: Option<&Path>) -> Self {
        let root = repository_root.unwrap_or(workspace_root).to_path_buf();
        let git_common_directory = repository_root.and_then(find_valid_git_directory);
        let git_parent =
            git_common_directory.as_deref().filter(|directory| directory.ends_with(".git")).and_then(Path::parent);
        let main_checkout = git_parent.unwrap_or(&root).into();
        Self { workspace_root: workspace_root.into(), root, main_checkout, git_common_directory }
    }

    /// Returns whether the file at `relative_path` in the main checkout exists and is tracked. Returns `false` if git
    /// fails.
    pub fn is_tracked_file(&self, relative_path: &str) -> bool {
        if !self.main_checkout.join(relative_path).exists() {
            return false;
        }
        let output = Git::from_root(&self.main_checkout).run_for_text(&["ls-files", "--", relative_path]);
        output.is_ok_and(|output| !output.is_empty())
    }

    /// Returns whether a write to `path`, which resolves to `resolved_path`, stays inside this project. A repository's
    /// symlinks are untrusted, so they may not lead into the git directory either.
    pub fn contains_write_target(&self, path: &Path, resolved_path: &Path) -> bool {
        match &self.git_common_directory {
            Some(git_directory) if path.starts_with(git_directory) => true,
            Some(git_directory) if resolved_path.starts_with(git_directory) => false,
            _ => resolved_path.starts_with(&self.root) || resolved_path.starts_with(&self.main_checkout),
        }
    }
}

/// Returns whether `program` is an executable on `PATH`.
pub(crate) fn is_on_search_path(program: &str) -> bool {
    which::which(program).is_ok()
}

/// Returns the directory of this executable. A directory on `PATH` with a symlink to it is preferred, because a package
/// manager's installation directory changes with each upgrade.
fn find_executable_directory() -> Result<PathBuf> {
    let executable = files::resolve_path(&std::env::current_exe().context("cannot find this executable")?);
    let symlink = which::which("pathrule").ok().filter(|symlink| {
        symlink.is_absolute()
            && files::resolve_path(symlink) == executable
            && symlink.with_file_name(HOOK_PROGRAM).with_extension(std::env::consts::EXE_EXTENSION).exists()
    });
    Ok(symlink.unwrap_or(executable).parent().context("the path of this executable has no parent directory")?.into())
}

/// Returns the common git directory of `repository_root`, with symlinks resolved, or `None` if there is none.
fn find_valid_git_directory(repository_root: &Path) -> Option<PathBuf> {
    let directory = files::resolve_path(&discovery::find_git_directory(repository_root));
    // A `.git` file can name any directory, and an installation writes to `info/exclude` in the result.
    let is_valid = repository_root.join(".git").is_dir() || directory.join("HEAD").is_file();
    is_valid.then_some(directory)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    fn create_directory_with_files(contents: &[(&str, &str)]) -> (TempDir, PathBuf) {
        let directory = TempDir::new().unwrap();
        let root = files::resolve_path(directory.path());
        for (relative_path, text) in contents {
            let file = root.join(relative_path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        (directory, root)
    }

    #[test]
    fn linked_worktree_resolves_main_checkout_without_running_git() {
        // Git rejects this repository, because it has no object database.
        let (_directory, root) = create_directory_with_files(&[
            ("main/.git/HEAD", "ref: refs/heads/main\n"),
            ("main/.git/worktrees/feature/commondir", "../..\n"),
            ("feature/.git", "gitdir: ../main/.git/worktrees/feature\n"),
        ]);
        let worktree = root.join("feature");
        let project = ProjectPaths::from_roots(&worktree, Some(&worktree));
        assert_eq!(project.git_common_directory, Some(root.join("main/.git")));
        assert_eq!(project.main_checkout, root.join("main"));
    }

    #[test]
    fn git_file_that_names_ordinary_directory_is_ignored() {
        let (_directory, root) =
            create_directory_with_files(&[("notes/todo.md", ""), ("project/.git", "gitdir: ../notes\n")]);
        let repository_root = root.join("project");
        let project = ProjectPaths::from_roots(&repository_root, Some(&repository_root));
        assert_eq!(project.git_common_directory, None);
        assert_eq!(project.main_checkout, repository_root);
    }
}
