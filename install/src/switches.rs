//! Finds the project, user and managed settings that turn a client's hooks off.

use std::path::PathBuf;

use pathrule_workspace::hook_switches::{self, HookSwitch, SwitchScope};

use crate::clients::Client;
use crate::entry::read_text;
use crate::issue::InstallIssue;
use crate::settings_files::SettingsFiles;
use crate::target::InstallTarget;

/// Returns an issue for each setting that disables the hooks of `client` when it runs at `target`. `installations` are
/// the targets at which its hooks are installed.
pub fn find_disabling_settings(
    client: &dyn Client,
    target: &InstallTarget,
    installations: &[&InstallTarget],
) -> Vec<InstallIssue> {
    let files = client.list_settings_files(target);
    let mut issues = Vec::new();
    for switch in HookSwitch::iter_for_client(client.get_name()) {
        let is_affected = |installation: &&InstallTarget| match switch.scope {
            SwitchScope::ProjectHooks => !installation.is_user_level(),
            SwitchScope::UserHooks => installation.is_user_level(),
            _ => true,
        };
        if installations.iter().any(is_affected)
            && let Some(file) = find_disabling_file(switch, &files)
        {
            let (name, path) = (switch.get_name(), target.format_path(file));
            let hint = if files.managed.contains(file) {
                format!("ask your administrator to change `{name}`, or to add Pathrule's hooks to the managed settings")
            } else {
                format!("remove that setting from {path}")
            };
            issues.push(InstallIssue::new(format!("its hooks are disabled by `{name}` in {path}"), hint));
        }
    }
    issues
}

/// Returns the file whose value of `switch` is in effect, if that value disables the hooks.
fn find_disabling_file<'a>(switch: &HookSwitch, files: &'a SettingsFiles) -> Option<&'a PathBuf> {
    let unmanaged = if switch.scope == SwitchScope::Managed { &[] } else { &files.unmanaged[..] };
    for file in files.managed.iter().chain(unmanaged) {
        let settings = hook_switches::parse_settings(file, &read_text(file).ok().flatten().unwrap_or_default());
        match switch.evaluate_settings(&settings) {
            Some(true) => return Some(file),
            Some(false) if switch.scope != SwitchScope::Merged => return None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings_files::list_managed_settings;

    #[test]
    fn managed_file_overrides_project_and_alone_sets_managed_switch() {
        let directory = tempfile::TempDir::new().unwrap();
        let [managed_file, project_file] =
            ["managed-settings.d/10.json", "project.json"].map(|name| directory.path().join(name));
        std::fs::create_dir(managed_file.parent().unwrap()).unwrap();
        for (managed_text, project_text, expected) in [
            (r#"{"allowManagedHooksOnly": true}"#, "{}", Some(&managed_file)),
            (r#"{"strictPluginOnlyCustomization": ["hooks"]}"#, "{}", Some(&managed_file)),
            (r#"{"strictPluginOnlyCustomization": ["skills"]}"#, "{}", None),
            (r#"{"disableAllHooks": true}"#, r#"{"disableAllHooks": false}"#, Some(&managed_file)),
            (r#"{"disableAllHooks": false}"#, r#"{"disableAllHooks": true}"#, None),
            ("{}", r#"{"allowManagedHooksOnly": true}"#, None),
            ("{}", r#"{"disableAllHooks": true}"#, Some(&project_file)),
        ] {
            std::fs::write(&managed_file, managed_text).unwrap();
            std::fs::write(&project_file, project_text).unwrap();
            let files = SettingsFiles {
                managed: list_managed_settings(directory.path()),
                unmanaged: vec![project_file.clone()],
            };
            let actual = HookSwitch::iter_for_client("claude").find_map(|switch| find_disabling_file(switch, &files));
            assert_eq!(actual, expected, "{managed_text} {project_text}");
        }
    }
}
