//! Checks that each client is configured and trusts Pathrule, that the installed commands work, and that the client
//! has run them.

use anyhow::Result;
use pathrule_daemon::{LastHookInvocation, SessionDatabase};
use pathrule_install::{CLIENTS, Client, InstallTarget, InstallationStatus, find_disabling_settings};

use super::context::DoctorContext;
use super::finding::{Finding, format_elapsed_time};
use super::probe;
use crate::commands::install_hooks::resolve_project_target;

/// Checks the project-level and user-level installations of every client. Reports an error if there is none at all.
pub fn check_clients(context: &DoctorContext) -> Result<Vec<Finding>> {
    let mut targets = Vec::new();
    // A workspace at the home directory has no project target. Only the user-level installation applies to it.
    if let Some(root) = &context.root
        && let Ok((_, project_target)) = resolve_project_target(root)
    {
        targets.push(project_target);
    }
    targets.push(InstallTarget::from_current_user()?);
    let hook_invocations = context
        .root
        .as_ref()
        .map(|root| SessionDatabase::new(Some(context.state_directory.clone())).get_last_invocations(root));
    let mut findings = Vec::new();
    let mut has_installation = false;
    for &client in CLIENTS {
        let installations: Vec<_> = targets
            .iter()
            .filter_map(|target| Some((target, InstallationStatus::inspect_client(target, client)?)))
            .collect();
        has_installation |= !installations.is_empty();
        let mut client_findings: Vec<_> =
            installations.iter().flat_map(|(target, status)| check_installation(target, status)).collect();
        // A project's settings also disable the user's hooks, so the first target is used for every installation.
        let installed_targets: Vec<_> = installations.iter().map(|(target, _)| *target).collect();
        for issue in find_disabling_settings(client, &targets[0], &installed_targets) {
            client_findings.push(Finding::new_error(issue.message, issue.hint));
        }
        if installations.is_empty() && client.is_detected(&targets[0]) {
            let fix = format!("run `pathrule install-hooks --client {}`", client.get_name());
            client_findings.push(Finding::new_warning("found, but not connected", fix));
        }
        if let Some(hook_invocations) = &hook_invocations
            && installations.iter().any(|(_, status)| status.has_hooks)
        {
            client_findings.push(check_last_hook_invocation(client, hook_invocations));
        }
        for finding in client_findings {
            findings.push(Finding { subject: client.get_display_name(), ..finding });
        }
    }
    if !has_installation {
        findings.push(Finding::new_error("none is connected", "run `pathrule install-hooks`"));
    }
    Ok(findings)
}

fn check_installation(target: &InstallTarget, status: &InstallationStatus) -> Vec<Finding> {
    let scope = if target.is_user_level() { "for this user" } else { "in this project" };
    // The commands of one installation fail for the same reason, so only the first failure is reported.
    let first_error = status.commands.iter().find_map(|command| probe::probe_command(command).err());
    let summary = match first_error {
        None => {
            Finding::new_ok(format!("installed {scope}; commands that responded to a probe: {}", status.commands.len()))
        }
        Some(error) => Finding::new_error(
            format!("installed {scope}, but {error:#}"),
            target
                .get_search_path_hint()
                .unwrap_or_else(|| "install Pathrule again, then run `pathrule install-hooks`".into()),
        ),
    };
    let mut findings = vec![summary];
    findings.extend(status.errors.iter().map(|issue| Finding::new_error(&issue.message, &issue.hint)));
    findings.extend(status.warnings.iter().map(|issue| Finding::new_warning(&issue.message, &issue.hint)));
    findings
}

fn check_last_hook_invocation(client: &dyn Client, invocations: &[LastHookInvocation]) -> Finding {
    let Some(invocation) = invocations.iter().find(|entry| Some(entry.client) == client.get_hook_client()) else {
        let fix = "start a new session in this workspace, and trust the directory and the hooks if prompted";
        return Finding::new_warning("its hooks have never fired here", fix);
    };
    Finding::new_ok(format!("its hooks last fired {}", format_elapsed_time(invocation.invoked_at)))
}
