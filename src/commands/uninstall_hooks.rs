//! `pathrule uninstall-hooks`: removes Pathrule from clients' configuration files.

use std::process::ExitCode;

use anyhow::Result;
use pathrule_install::CLIENTS;

use super::install_hooks;
use crate::invocation::Invocation;

/// The arguments of `pathrule uninstall-hooks`.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    options: install_hooks::Args,
}

impl Args {
    /// Uninstalls Pathrule from the requested clients, or from all of them.
    pub fn run_uninstall_hooks(self, invocation: &Invocation) -> Result<ExitCode> {
        let (_, target) = self.options.resolve_install_target(invocation)?;
        let state_directory = invocation.locate_state_directory()?;
        let clients = if self.options.client.is_empty() { CLIENTS } else { &self.options.client };
        let plan = pathrule_install::plan_uninstall(&target, clients, &state_directory);
        self.options.execute_plan(invocation, &target, plan, clients, None)
    }
}
