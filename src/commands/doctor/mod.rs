//! `pathrule doctor`: diagnoses the installation. Each check has a module and an entry in `CHECKS`.

mod clients;
mod context;
mod finding;
mod model;
mod probe;
mod staleness;
mod state_directory;
mod supervisor;
mod team;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use pathrule_shared::{files, hint};
use pathrule_workspace::discovery;
use serde_json::json;

use self::context::DoctorContext;
use self::finding::{Finding, FindingLevel};
use crate::invocation::Invocation;
use crate::output::{ERROR, HINT, NAME, SUCCESS, WARNING};

type DoctorCheck = fn(&DoctorContext) -> Result<Vec<Finding>>;

/// The name and function of each check, in execution order. The supervisor is checked after the clients, because
/// probing their hook commands starts it.
const CHECKS: &[(&str, DoctorCheck)] = &[
    ("State directory", state_directory::check_state_directory),
    ("Workspace", workspace::check_workspace),
    ("Items", staleness::check_staleness),
    ("Model", model::check_model),
    ("Clients", clients::check_clients),
    ("Supervisor", supervisor::check_supervisor),
    ("Team", team::check_team_link),
];

/// The arguments of `pathrule doctor`.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    /// Runs all checks and prints their findings. Exits with status 1 if any finding is an error.
    pub fn run_doctor(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = discovery::find_workspace_root(&files::resolve_path(&invocation.get_working_directory()?))?
            .map(PathBuf::from);
        let context = DoctorContext { invocation, state_directory: invocation.locate_state_directory()?, root };
        let findings: Vec<_> = CHECKS.iter().flat_map(|&(name, check)| run_check(&context, name, check)).collect();
        let is_healthy = findings.iter().all(|finding| finding.level != FindingLevel::Error);
        invocation.print_report(&json!({ "ok": is_healthy, "findings": findings }), |out| {
            for Finding { level, subject, message, fix } in &findings {
                let (style, label) = match level {
                    FindingLevel::Ok => (SUCCESS, "ok"),
                    FindingLevel::Warning => (WARNING, "warning"),
                    FindingLevel::Error => (ERROR, "problem"),
                };
                writeln!(out, "{style}{label:7}{style:#} {NAME}{subject}:{NAME:#} {message}")?;
                if let Some(fix) = fix {
                    writeln!(out, "{:7} {HINT}fix:{HINT:#} {fix}", "")?;
                }
            }
            Ok(())
        })?;
        Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Runs `check`, and uses `name` as the default subject of its findings.
/// Converts an error to a finding, so that the remaining checks still run.
fn run_check(context: &DoctorContext, name: &'static str, check: DoctorCheck) -> Vec<Finding> {
    let mut findings = check(context).unwrap_or_else(|error| {
        let (message, hint) = hint::split_message_and_hint(&error);
        vec![Finding::new_error(message, hint.unwrap_or_else(|| "fix that, and run `pathrule doctor` again".into()))]
    });
    for finding in &mut findings {
        if finding.subject.is_empty() {
            finding.subject = name;
        }
    }
    findings
}
