//! Counts the findings of an audit per rule, for `check --summary`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use pathrule_policy::audit::{AuditReport, Severity};
use pathrule_shared::Item;
use serde::Serialize;

use crate::output::{NAME, format_count};

/// The counts of one rule.
#[derive(Serialize)]
pub(super) struct RuleCounts<'a> {
    id: &'a str,
    errors: usize,
    warnings: usize,
    /// The number of files with a finding.
    files: usize,
}

/// Counts the findings of `report` for each rule that has one, and for each of `rules` that has a check. The rule with
/// the most findings is first.
pub(super) fn count_rule_findings<'a>(report: &'a AuditReport, rules: &'a [Arc<Item>]) -> Vec<RuleCounts<'a>> {
    let mut findings_by_rule: BTreeMap<&str, Vec<_>> =
        rules.iter().filter(|rule| !rule.checks.is_empty()).map(|rule| (rule.id.as_str(), Vec::new())).collect();
    for finding in &report.findings {
        if let Some(id) = &finding.rule {
            findings_by_rule.entry(id).or_default().push(finding);
        }
    }
    let mut counts = Vec::new();
    for (id, findings) in findings_by_rule {
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let files = BTreeSet::from_iter(findings.iter().map(|finding| &finding.file)).len();
        counts.push(RuleCounts { id, errors, warnings: findings.len() - errors, files });
    }
    counts.sort_by_key(|rule| std::cmp::Reverse(rule.errors + rule.warnings));
    counts
}

/// Writes one line for each of `counts`.
pub(super) fn write_rule_counts(out: &mut dyn Write, counts: &[RuleCounts]) -> io::Result<()> {
    for rule in counts {
        let id = rule.id.replace(char::is_control, " ");
        let (errors, warnings) = (format_count(rule.errors, "error"), format_count(rule.warnings, "warning"));
        writeln!(out, "{NAME}{id}{NAME:#}: {errors}, {warnings} in {}", format_count(rule.files, "file"))?;
    }
    Ok(())
}
