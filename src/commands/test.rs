//! `pathrule test`: runs the rules' examples, and replays past commits against the rules.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pathrule_engine::snapshot::Snapshot;
use pathrule_policy::audit::{self, AuditFinding};
use pathrule_policy::examples::count_examples;
use pathrule_policy::rules::Rules;
use pathrule_shared::{Item, Kind};
use pathrule_workspace::diagnostic::Diagnostic;
use pathrule_workspace::discovery;
use pathrule_workspace::layout::{self, FileRole};
use serde::Serialize;

use crate::invocation::Invocation;
use crate::output::{DIM, ERROR, NAME, SUCCESS, WARNING, format_count};
use crate::rule_selection::{run_examples, select_rules};

/// The number of findings that the text output lists for one commit.
const MAX_LISTED_FINDINGS: usize = 3;

/// The arguments of `pathrule test`.
#[derive(clap::Args)]
pub struct Args {
    /// Test only these rules
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Also list which of the last N commits each rule would have stopped
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    commits: Option<u32>,
}

#[derive(Serialize)]
struct TestReport {
    rules: Vec<RuleResult>,
    commits_replayed: usize,
}

#[derive(Default, Serialize)]
struct RuleResult {
    id: String,
    #[serde(rename = "examples")]
    example_count: usize,
    /// The failing examples, and the diagnostics of the rule's file.
    failures: Vec<Diagnostic>,
    /// Whether commits were replayed against the rule, which requires a check that a commit can violate.
    #[serde(rename = "replayed")]
    is_replayed: bool,
    commits: Vec<ViolatingCommit>,
}

#[derive(Serialize)]
struct ViolatingCommit {
    id: String,
    subject: String,
    findings: Vec<AuditFinding>,
}

impl Args {
    /// Prints each rule's result, and exits with status 1 if an example fails or a rule is invalid.
    pub fn run_test(self, invocation: &Invocation) -> Result<ExitCode> {
        let root = invocation.find_workspace_root()?;
        let (rules, results) =
            invocation.create_supervisor_client()?.with_snapshot(&root, |snapshot| self.test_rules(snapshot))??;
        let mut report = TestReport { rules: results, commits_replayed: 0 };
        if let Some(max_count) = self.commits {
            report.replay_commits(&root, &rules, max_count as usize)?;
        }
        let print_result = invocation.print_report(&report, |out| report.write_text(out, self.commits));
        // Failures take precedence over `print_result`, because a broken pipe would exit with status 0.
        if report.count_failures() > 0 {
            return Ok(ExitCode::FAILURE);
        }
        print_result?;
        Ok(ExitCode::SUCCESS)
    }

    /// Returns the selected rules, and the results of those that were named or have a check, an example or a diagnostic.
    fn test_rules(&self, snapshot: &Snapshot) -> Result<(Vec<Arc<Item>>, Vec<RuleResult>)> {
        let rules = select_rules(snapshot, &self.ids)?;
        let mut diagnostics: Vec<_> = snapshot.iter_diagnostics().collect();
        let mut results = Vec::new();
        for rule in &rules {
            let example_count = count_examples(rule);
            let has_content = example_count > 0 || !rule.checks.is_empty();
            if has_content || !self.ids.is_empty() {
                let mut failures: Vec<_> = diagnostics.extract_if(.., |other| other.file == rule.file).collect();
                failures.extend(run_examples(snapshot, rule));
                results.push(RuleResult { id: rule.id.clone(), example_count, failures, ..RuleResult::default() });
            }
        }
        if !self.ids.is_empty() {
            return Ok((rules, results));
        }
        // A rule whose scope or only check is invalid must not pass by omission.
        for diagnostic in diagnostics {
            let item_path = diagnostic.file.strip_prefix(discovery::PATHRULE_DIRECTORY).unwrap_or_default();
            let FileRole::Item(Kind::Rule, id) = layout::classify_file(item_path.trim_start_matches('/')) else {
                continue;
            };
            let id = id.to_owned();
            match results.iter_mut().find(|result| result.id == id) {
                Some(result) => result.failures.push(diagnostic),
                None => results.push(RuleResult { id, failures: vec![diagnostic], ..RuleResult::default() }),
            }
        }
        results.sort_by(|a, b| a.id.cmp(&b.id));
        Ok((rules, results))
    }
}

impl TestReport {
    fn count_failures(&self) -> usize {
        self.rules.iter().map(|rule| rule.failures.len()).sum()
    }

    /// Replays the last `max_count` commits of the workspace at `root` against `rules`. Fails if git does.
    fn replay_commits(&mut self, root: &Path, rules: &[Arc<Item>], max_count: usize) -> Result<()> {
        let rules = Rules::from_items(rules.iter().filter(|rule| audit::has_commit_checks(rule)));
        for result in &mut self.rules {
            result.is_replayed = rules.get_rule(&result.id).is_some();
        }
        let commits = audit::list_replay_commits(root, max_count)?;
        self.commits_replayed = commits.len();
        if rules.iter().len() == 0 {
            return Ok(());
        }
        let progress_bar = ProgressBar::new(commits.len() as u64)
            .with_style(ProgressStyle::with_template("Replaying commits {bar:30} {pos}/{len}")?)
            .with_finish(ProgressFinish::AndClear);
        for commit in progress_bar.wrap_iter(commits.iter()) {
            let mut commit_findings = audit::replay_commit(root, &rules, commit)?;
            for result in &mut self.rules {
                let findings: Vec<_> =
                    commit_findings.extract_if(.., |finding| finding.rule.as_ref() == Some(&result.id)).collect();
                if !findings.is_empty() {
                    result.commits.push(ViolatingCommit {
                        id: commit.id.clone(),
                        subject: commit.subject.clone(),
                        findings,
                    });
                }
            }
        }
        Ok(())
    }

    fn write_text(&self, out: &mut dyn Write, requested_commit_count: Option<u32>) -> io::Result<()> {
        let sanitize = |text: &str| text.replace(char::is_control, " ");
        let commit_total = format_count(self.commits_replayed, "commit");
        for rule in &self.rules {
            let (style, status) = if rule.failures.is_empty() { (SUCCESS, "ok") } else { (ERROR, "FAILED") };
            let examples = format_count(rule.example_count, "example");
            write!(out, "{style}{status}{style:#} {NAME}{}{NAME:#}: {examples}", sanitize(&rule.id))?;
            if rule.is_replayed {
                write!(out, "; would have stopped {} of {commit_total}", rule.commits.len())?;
            } else if requested_commit_count.is_some() {
                write!(out, "; not replayed, because it has no check that a commit can violate")?;
            }
            writeln!(out)?;
            for failure in &rule.failures {
                writeln!(out, "  {} {DIM}({}){DIM:#}", sanitize(&failure.to_string()), sanitize(&failure.hint))?;
            }
            for commit in &rule.commits {
                writeln!(out, "  {WARNING}{:.10}{WARNING:#} {}", commit.id, sanitize(&commit.subject))?;
                for finding in commit.findings.iter().take(MAX_LISTED_FINDINGS) {
                    writeln!(out, "    {}:{}: {}", sanitize(&finding.file), finding.line, sanitize(&finding.message))?;
                }
                if commit.findings.len() > MAX_LISTED_FINDINGS {
                    writeln!(out, "    {DIM}and {} more{DIM:#}", commit.findings.len() - MAX_LISTED_FINDINGS)?;
                }
            }
        }
        if requested_commit_count.is_some_and(|count| self.commits_replayed < count as usize) {
            writeln!(out, "The history has only {commit_total} that can be replayed.")?;
        }
        let rule_total = format_count(self.rules.len(), "rule");
        writeln!(out, "Tested {rule_total}: {}.", format_count(self.count_failures(), "failure"))
    }
}
