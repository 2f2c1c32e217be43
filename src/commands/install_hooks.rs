//! `pathrule install-hooks`: adds Pathrule to clients' configuration files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use pathrule_install::{CLIENTS, Client, InstallPlan, InstallTarget};
use pathrule_shared::files;
use pathrule_workspace::discovery;
use serde_json::json;

use crate::invocation::Invocation;
use crate::output::{ERROR, HINT, NAME, SUCCESS};
use crate::value_parsers::create_client_parser;

/// The arguments of `pathrule install-hooks` and `pathrule uninstall-hooks`.
#[derive(clap::Args)]
pub struct Args {
    /// Only this client; may be repeated. The default is every one that is found
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true, value_parser = create_client_parser())]
    pub client: Vec<&'static dyn Client>,
    /// In your own settings, for every workspace, and not in this project's
    #[arg(long)]
    user: bool,
    /// Show the changes as a diff, and make none
    #[arg(long)]
    dry_run: bool,
}

/// Returns the project root for `directory`, and the install target at that root.
///
/// The root is that of the enclosing workspace, else that of the enclosing repository, else `directory` itself.
pub fn resolve_project_target(directory: &Path) -> Result<(PathBuf, InstallTarget)> {
    let directory = files::resolve_path(directory);
    let home_directory = std::env::home_dir().map(|path| files::resolve_path(&path));
    // A home directory that is under version control is not the project's repository.
    let repository_root =
        discovery::find_repository_root(&directory).filter(|root| Some(*root) != home_directory.as_deref());
    let root = discovery::find_workspace_root(&directory)?.or(repository_root).unwrap_or(&directory);
    Ok((root.into(), InstallTarget::from_project(root, repository_root)?))
}

impl Args {
    /// Installs Pathrule for the requested or detected clients. Creates the workspace if a project has none.
    pub fn run_install_hooks(self, invocation: &Invocation) -> Result<ExitCode> {
        let (root, target) = self.resolve_install_target(invocation)?;
        let mut clients = self.client.clone();
        if clients.is_empty() {
            clients.extend(CLIENTS.iter().filter(|client| client.is_detected(&target)));
        }
        let uses_default_client = clients.is_empty();
        if uses_default_client {
            clients.extend(CLIENTS.first());
        }
        let names = clients.iter().map(|client| client.get_display_name()).collect::<Vec<_>>().join(", ");
        let mut heading = if uses_default_client {
            format!("No client was found, so this is for {names}. Name another with --client.")
        } else {
            format!("For {names}:")
        };
        if let Some(root) = root
            && !root.join(discovery::CONFIG_FILE).exists()
        {
            let verb = if self.dry_run || !discovery::create_workspace(&root)? { "Would make" } else { "Made" };
            heading = format!("{verb} a workspace in {}.\n{heading}", root.display());
        }
        let state_directory = invocation.locate_state_directory()?;
        let mut plan = pathrule_install::plan_install(&target, &clients, !self.client.is_empty(), &state_directory);
        plan.next_steps.extend(target.get_search_path_hint());
        self.execute_plan(invocation, &target, plan, &clients, Some(&heading))
    }

    /// Returns the project root and the install target. With `--user`, the root is `None`.
    pub fn resolve_install_target(&self, invocation: &Invocation) -> Result<(Option<PathBuf>, InstallTarget)> {
        if self.user {
            return Ok((None, InstallTarget::from_current_user()?));
        }
        let (root, target) = resolve_project_target(&invocation.get_working_directory()?)?;
        Ok((Some(root), target))
    }

    /// Applies `plan` unless `--dry-run` is given, and prints its changes after `heading`.
    /// Returns status 1 if the plan has errors.
    pub fn execute_plan(
        &self,
        invocation: &Invocation,
        target: &InstallTarget,
        mut plan: InstallPlan,
        clients: &[&dyn Client],
        heading: Option<&str>,
    ) -> Result<ExitCode> {
        if !self.dry_run {
            plan.apply_changes();
        }
        let changes = plan.iter_changes().map(|change| {
            let diff = self.dry_run.then(|| change.format_diff(&target.format_path(&change.file)));
            json!({ "file": change.file, "change": change.get_action_label(), "diff": diff })
        });
        let report = json!({
            "clients": clients.iter().map(|client| client.get_name()).collect::<Vec<_>>(),
            "dry_run": self.dry_run,
            "changes": changes.collect::<Vec<_>>(),
            "problems": plan.errors,
            "next_steps": plan.next_steps,
        });
        invocation.print_report(&report, |out| {
            if let Some(heading) = heading {
                writeln!(out, "{heading}")?;
            }
            self.write_plan(out, target, &plan)
        })?;
        if !invocation.json {
            for error in &plan.errors {
                anstream::eprintln!("{ERROR}error:{ERROR:#} {}: {}", target.format_path(&error.file), error.message);
                anstream::eprintln!("{HINT}hint:{HINT:#} {}", error.hint);
            }
        }
        Ok(if plan.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn write_plan(&self, out: &mut dyn Write, target: &InstallTarget, plan: &InstallPlan) -> io::Result<()> {
        for change in plan.iter_changes() {
            let file = target.format_path(&change.file);
            if self.dry_run {
                write!(out, "{}", change.format_diff(&file))?;
            } else {
                writeln!(out, "  {SUCCESS}{}{SUCCESS:#} {file}", change.get_action_label())?;
            }
        }
        if plan.iter_changes().next().is_none() && plan.errors.is_empty() {
            writeln!(out, "Nothing to change.")?;
        }
        if !plan.next_steps.is_empty() {
            writeln!(out, "\n{NAME}Still to do{NAME:#}")?;
        }
        for step in &plan.next_steps {
            writeln!(out, "  {step}")?;
        }
        Ok(())
    }
}
