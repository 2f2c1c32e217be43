//! The top-level operations: planning an installation or a removal, and adding a named MCP server.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use pathrule_shared::{StateDirectory, WithHint};

use crate::clients::{CLIENTS, Client, list_candidate_notice_entries};
use crate::entry::ConfigEntryContent;
use crate::plan::InstallPlan;
use crate::target::InstallTarget;

/// Plans the installation for `clients` at `target`, without writing a file.
///
/// For a project, user-level files are changed only if `are_clients_explicit`, that is, if the user named the clients.
pub fn plan_install<'a>(
    target: &'a InstallTarget,
    clients: &[&dyn Client],
    are_clients_explicit: bool,
    state_directory: &'a StateDirectory,
) -> InstallPlan<'a> {
    let mut plan = InstallPlan::new(target, state_directory);
    for client in clients {
        let (display_name, name) = (client.get_display_name(), client.get_name());
        let (included_entries, skipped_entries): (Vec<_>, Vec<_>) = client
            .build_config_entries(target)
            .into_iter()
            .partition(|entry| are_clients_explicit || target.is_user_level() || !entry.is_user_level);
        if !included_entries.is_empty()
            && let Some(step) = client.get_next_step(target)
        {
            plan.next_steps.push(format!("{display_name}: {step}"));
        }
        for entry in included_entries {
            plan.add_entry(entry);
        }
        if skipped_entries.iter().any(|entry| !entry.is_present()) {
            plan.next_steps.push(format!(
                "{display_name}: its MCP servers are listed in your home directory, which was not changed. \
                 Run `pathrule install-hooks --client {name}` to add this workspace."
            ));
        }
    }
    plan
}

/// Plans the removal of the entries of `clients` at `target`, without writing a file. An entry is retained if another
/// configured client shares it.
pub fn plan_uninstall<'a>(
    target: &'a InstallTarget,
    clients: &[&dyn Client],
    state_directory: &'a StateDirectory,
) -> InstallPlan<'a> {
    let mut remaining_clients = Vec::new();
    for other_client in CLIENTS {
        if clients.iter().any(|client| client.get_name() == other_client.get_name()) {
            continue;
        }
        let entries = other_client.build_config_entries(target);
        if other_client.is_configured(&entries) {
            remaining_clients.push((other_client, entries));
        }
    }
    let mut plan = InstallPlan::new(target, state_directory);
    let client_entries = clients.iter().flat_map(|client| client.build_config_entries(target));
    for entry in client_entries.chain(list_candidate_notice_entries(target)) {
        match remaining_clients.iter().find(|(_, entries)| entries.iter().any(|other| other.is_same_entry(&entry))) {
            None => plan.remove_entry(entry),
            Some((other_client, _)) if matches!(entry.content, ConfigEntryContent::Hooks(_)) => {
                plan.next_steps.push(format!(
                    "The hooks in {} still run, since they serve {} too. Add `--client {}` to remove them.",
                    target.format_path(&entry.file),
                    other_client.get_display_name(),
                    other_client.get_name()
                ));
            }
            Some(_) => {}
        }
    }
    plan
}

/// Adds the MCP server `name`, which runs `pathrule` with `args`, to the user-level configuration of `client`.
///
/// Returns the files that contain the entry. Fails if one of them cannot be parsed or written, or if another program's
/// server has that name.
pub fn install_mcp_server(
    client: &dyn Client,
    name: &str,
    args: &[String],
    state_directory: &StateDirectory,
) -> Result<Vec<PathBuf>> {
    let target = InstallTarget::from_current_user()?;
    let mut plan = InstallPlan::new(&target, state_directory);
    let mut files = Vec::new();
    for config in client.list_user_mcp_configs(&target) {
        files.push(config.file.clone());
        plan.add_entry(config.into_server_entry(&target, name, args.to_vec()));
    }
    if plan.errors.is_empty() {
        plan.apply_changes();
    }
    match plan.errors.pop() {
        Some(error) => Err(anyhow!("{}: {}", error.file.display(), error.message)).with_hint(error.hint),
        None => Ok(files),
    }
}
