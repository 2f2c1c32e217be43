//! `pathrule check`: evaluates the rules' checks against the working tree or a diff.

mod sarif;
mod summary;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use pathrule_engine::snapshot::Snapshot;
use pathrule_policy::audit::{self, AuditFinding, AuditReport, AuditTarget, Severity};
use pathrule_policy::context::PolicyContext;
use pathrule_policy::rules::Rules;
use pathrule_shared::{Item, StateDirectory, WorkspacePath, socket};
use pathrule_sync::client::sync_replica;
use pathrule_sync::replica::Replica;
use pathrule_workspace::discovery;
use serde_json::json;

use crate::invocation::Invocation;
use crate::output::{self, DIM, ERROR, NAME, WARNING, format_count};
use crate::rule_selection::{run_examples, select_rules};
use crate::team_workspace::{INVALID_LINK_HINT, INVALID_LINK_MESSAGE};

/// How long to wait for a connection when testing whether a supervisor is running.
const SUPERVISOR_PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// The arguments of `pathrule check`.
#[derive(clap::Args)]
pub struct Args {
    /// Check only these files and directories
    #[arg(value_name = "PATH", conflicts_with_all = ["since", "staged"])]
    paths: Vec<String>,
    /// Check only what was added since this revision, also under the rules as they were at that revision
    #[arg(long, value_name = "REV", conflicts_with = "staged")]
    since: Option<String>,
    /// Check only what the next commit would add
    #[arg(long)]
    staged: bool,
    /// Check only this rule; may be repeated
    #[arg(long = "rule", value_name = "ID")]
    rule_ids: Vec<String>,
    /// Print the number of findings per rule instead of each finding
    #[arg(long)]
    summary: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum OutputFormat {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for GitHub code scanning
    Sarif,
}

impl Args {
    /// Prints the findings, and exits with status 1 if any of them is an error.
    pub fn run_check(self, invocation: &Invocation) -> Result<ExitCode> {
        ensure!(
            !self.summary || matches!(self.format, OutputFormat::Text | OutputFormat::Json),
            "`--summary` requires `--format text` or `--format json`"
        );
        let root = invocation.find_workspace_root()?;
        let mut paths = Vec::new();
        for input in &self.paths {
            let path = invocation.resolve_input_path(&root, input)?;
            ensure!(path.to_absolute_path(&root).exists(), "cannot check {input}: no such file or directory");
            paths.push(path);
        }
        if paths.is_empty() {
            paths.push(WorkspacePath::new_root());
        }
        let target = match &self.since {
            Some(revision) => AuditTarget::Since(revision),
            None if self.staged => AuditTarget::Staged,
            None => AuditTarget::Tree(&paths),
        };
        if let Some(warning) = sync_team_rules(&root, &invocation.locate_state_directory()?) {
            eprintln!("pathrule: {}", warning.replace(char::is_control, " "));
        }
        let (report, rules) = invocation
            .create_supervisor_client()?
            .with_snapshot(&root, |snapshot| self.audit_snapshot(snapshot, target))??;
        // The path in a GitHub annotation or in SARIF is relative to the repository root, not to the workspace root.
        let workspace_prefix = discovery::find_repository_root(&root)
            .and_then(|repository_root| WorkspacePath::from_absolute_path(repository_root, &root))
            .unwrap_or_default();
        let print_result = self.print_findings(invocation, &report, &rules, &workspace_prefix);
        // Errors take precedence over `print_result`, because a broken pipe would exit with status 0.
        if count_errors(&report) > 0 {
            return Ok(ExitCode::FAILURE);
        }
        print_result?;
        Ok(ExitCode::SUCCESS)
    }

    /// Evaluates the selected rules against `target`, and runs their examples. Returns the report and those rules.
    fn audit_snapshot(&self, snapshot: &Snapshot, target: AuditTarget) -> Result<(AuditReport, Vec<Arc<Item>>)> {
        let rules = select_rules(snapshot, &self.rule_ids)?;
        let mut diagnostics: Vec<_> = snapshot.iter_diagnostics().collect();
        diagnostics.extend(rules.iter().flat_map(|rule| run_examples(snapshot, rule)));
        let context = snapshot.get_policy_context();
        if self.rule_ids.is_empty() {
            return Ok((audit::run_audit(&context, target, diagnostics)?, rules));
        }
        diagnostics.retain(|diagnostic| rules.iter().any(|rule| rule.file == diagnostic.file));
        let selected_rules = Rules::from_items(&rules);
        let find_item = Box::new(|id: &str| snapshot.get_item(id).map(Arc::as_ref));
        let context = PolicyContext { rules: &selected_rules, find_item, ..context };
        let mut report = audit::run_audit(&context, target, diagnostics)?;
        // `--since` also applies the rules of the base revision.
        report.findings.retain(|finding| finding.rule.as_ref().is_none_or(|id| self.rule_ids.contains(id)));
        Ok((report, rules))
    }

    fn print_findings(
        &self,
        invocation: &Invocation,
        report: &AuditReport,
        rules: &[Arc<Item>],
        workspace_prefix: &WorkspacePath,
    ) -> io::Result<()> {
        let invocation =
            Invocation { json: invocation.json || matches!(self.format, OutputFormat::Json | OutputFormat::Sarif) };
        if self.format == OutputFormat::Sarif {
            return invocation.print_report(&sarif::build_sarif_log(report, rules, workspace_prefix), |_| Ok(()));
        }
        if self.summary {
            let counts = summary::count_rule_findings(report, rules);
            let diagnostics: Vec<_> = report.findings.iter().filter(|finding| finding.rule.is_none()).collect();
            let summary = json!({ "rules": counts, "findings": diagnostics, "files_checked": report.files_checked });
            return invocation.print_report(&summary, |out| {
                for finding in diagnostics {
                    write_finding(out, finding)?;
                }
                summary::write_rule_counts(out, &counts)?;
                write_summary(out, report)
            });
        }
        invocation.print_report(report, |out| {
            for finding in &report.findings {
                if self.format == OutputFormat::Github {
                    write_github_annotation(out, finding, workspace_prefix)?;
                } else {
                    write_finding(out, finding)?;
                }
            }
            write_summary(out, report)
        })
    }
}

/// Synchronizes the replica of the workspace at `root`, if it is linked and no supervisor is running.
/// Returns a warning if the replica's rules may differ from those on the team server.
fn sync_team_rules(root: &Path, state_directory: &StateDirectory) -> Option<String> {
    let replica = Replica::from_workspace(root, state_directory);
    if replica.read_valid_link().is_none() {
        return replica.is_link_invalidated(root).then(|| format!("{INVALID_LINK_MESSAGE}; {INVALID_LINK_HINT}"));
    }
    let sync_error = if socket::connect_to_supervisor(state_directory, SUPERVISOR_PROBE_TIMEOUT).is_ok() {
        None
    } else {
        sync_replica(state_directory, &replica).err().map(|error| format!("{error:#}"))
    };
    let sync_state = replica.read_sync_state();
    let error = sync_error.or(sync_state.last_error)?;
    Some(match sync_state.synced_at {
        Some(time) => format!("team rules are checked as they were on {}: {error}", output::format_timestamp(time)),
        None => format!("team rules are missing: {error}"),
    })
}

fn count_errors(report: &AuditReport) -> usize {
    report.findings.iter().filter(|finding| finding.severity == Severity::Error).count()
}

fn write_finding(out: &mut dyn Write, finding: &AuditFinding) -> io::Result<()> {
    let style = if finding.severity == Severity::Error { ERROR } else { WARNING };
    let rule = finding.rule.as_ref().map(|id| format!("[{id}] ")).unwrap_or_default();
    // A line ending in a file name could inject a false finding, or a command for the CI runner.
    let [file, rule, message, hint] =
        [&finding.file, &rule, &finding.message, &finding.hint].map(|text| text.replace(char::is_control, " "));
    writeln!(
        out,
        "{NAME}{file}:{}{NAME:#}: {style}{}{style:#}: {rule}{message} {DIM}({hint}){DIM:#}",
        finding.line, finding.severity
    )
}

fn write_github_annotation(
    out: &mut dyn Write,
    finding: &AuditFinding,
    workspace_prefix: &WorkspacePath,
) -> io::Result<()> {
    let escape_data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let escape_property = |text: &str| escape_data(text).replace(':', "%3A").replace(',', "%2C");
    let file =
        escape_property(format!("{}/{}", workspace_prefix.as_relative_str(), finding.file).trim_start_matches('/'));
    let title = escape_property(finding.rule.as_deref().unwrap_or("pathrule"));
    writeln!(
        out,
        "::{} file={file},line={},title={title}::{} ({})",
        finding.severity,
        finding.line,
        escape_data(&finding.message),
        escape_data(&finding.hint)
    )
}

fn write_summary(out: &mut dyn Write, report: &AuditReport) -> io::Result<()> {
    let error_count = count_errors(report);
    let files = format_count(report.files_checked, "file");
    let errors = format_count(error_count, "error");
    let warnings = format_count(report.findings.len() - error_count, "warning");
    writeln!(out, "Checked {files}: {errors}, {warnings}.")
}
