//! Locates a client's project, user and managed settings.

use std::path::{Path, PathBuf};

use pathrule_shared::env;

use crate::target::InstallTarget;

/// The settings files of one client. Each list is in descending order of precedence.
#[derive(Default)]
pub struct SettingsFiles {
    /// The administrator's files, which override all others.
    pub managed: Vec<PathBuf>,
    /// The project's files, the user's files, and the machine's defaults.
    pub unmanaged: Vec<PathBuf>,
}

/// Returns the machine-wide settings directory: `linux_name` in `/etc`, or `name` in the platform's directory for
/// applications.
pub(crate) fn get_managed_directory(linux_name: &str, name: &str) -> PathBuf {
    if cfg!(windows) {
        Path::new(r"C:\Program Files").join(name)
    } else if cfg!(target_os = "macos") {
        Path::new("/Library/Application Support").join(name)
    } else {
        Path::new("/etc").join(linux_name)
    }
}

/// Lists the JSON files in `managed-settings.d` in `directory`, last name first, and then `managed-settings.json`.
pub(crate) fn list_managed_settings(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.join("managed-settings.d").read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort_by(|left, right| right.cmp(left));
    files.push(directory.join("managed-settings.json"));
    files
}

/// Returns the path in the environment `variable`, or else `default`.
pub(crate) fn get_path_variable(variable: &str, default: PathBuf) -> PathBuf {
    env::get_variable(variable).map_or(default, PathBuf::from)
}

/// Lists each of `relative_paths` in the workspace root, the project root and the main checkout of `target`.
pub(crate) fn list_project_files(target: &InstallTarget, relative_paths: &[&str]) -> Vec<PathBuf> {
    let Some(project) = &target.project else { return Vec::new() };
    let roots = [&project.workspace_root, &project.root, &project.main_checkout];
    relative_paths.iter().flat_map(|path| roots.map(|root| root.join(path))).collect()
}
