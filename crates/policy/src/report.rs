//! Renders findings for an agent or a user: the locations, and the text of each violated rule.

use std::fmt::Write;
use std::sync::Arc;

use pathrule_format::render;
use pathrule_shared::Item;

use crate::finding::{Check, Finding};

const MAX_LOCATIONS_PER_RULE: usize = 5;
const MAX_LINE_BYTES: usize = 300;
const RESERVED_FOOTER_BYTES: usize = 200;

/// Rendered findings.
pub struct FindingReport {
    /// The report.
    pub text: String,
    /// The rules that count as delivered: those included in full, and must-read rules that are too large for any
    /// response and are referenced by path.
    pub delivered_rules: Vec<Arc<Item>>,
}

/// Renders `introduction`, then each rule of `findings` with its locations. Omits rules as necessary to keep the
/// JSON-encoded text within approximately `max_bytes`.
pub fn build_finding_report(introduction: &str, findings: &[&Finding], max_bytes: usize) -> FindingReport {
    let mut report = FindingReport { text: introduction.into(), delivered_rules: Vec::new() };
    let mut rules: Vec<&Arc<Item>> = Vec::new();
    for finding in findings {
        if !rules.iter().any(|rule| Arc::ptr_eq(rule, &finding.rule)) {
            rules.push(&finding.rule);
        }
    }
    for (index, rule) in rules.iter().enumerate() {
        let rule_findings: Vec<_> =
            findings.iter().copied().filter(|finding| Arc::ptr_eq(rule, &finding.rule)).collect();
        let locations = render_locations(&rule_findings);
        let is_within_limit = |preceding_text: &str, rule_text: &str| {
            let parts = [preceding_text, &locations, rule_text];
            parts.into_iter().map(count_json_bytes).sum::<usize>() + RESERVED_FOOTER_BYTES <= max_bytes
        };
        if rule_findings.iter().all(|finding| finding.check == Check::Weakening) && is_within_limit(&report.text, "") {
            report.text += &locations;
            continue;
        }
        let full_text = render::render_item(rule, true);
        let exceeds_reply_limit = !is_within_limit(introduction, &full_text);
        let rule_text = if exceeds_reply_limit { render::render_file_reference(rule, &rule.file) } else { full_text };
        if !is_within_limit(&report.text, &rule_text) {
            _ = write!(report.text, "\n\n{} more rules apply, and will follow.", rules.len() - index);
            break;
        }
        _ = write!(report.text, "\n{locations}\n{rule_text}");
        if !exceeds_reply_limit || rule_findings.iter().any(|finding| finding.check == Check::MustRead) {
            report.delivered_rules.push(Arc::clone(rule));
        }
    }
    report
}

/// Renders the first [`MAX_LOCATIONS_PER_RULE`] of `findings` as list entries, followed by the count of the rest.
fn render_locations(findings: &[&Finding]) -> String {
    let mut locations = String::new();
    for finding in findings.iter().take(MAX_LOCATIONS_PER_RULE) {
        let line = finding.to_string();
        _ = write!(locations, "\n- {}", &line[..line.floor_char_boundary(MAX_LINE_BYTES)]);
    }
    if findings.len() > MAX_LOCATIONS_PER_RULE {
        _ = write!(locations, "\n- and {} more", findings.len() - MAX_LOCATIONS_PER_RULE);
    }
    locations
}

fn count_json_bytes(text: &str) -> usize {
    serde_json::to_string(text).map_or(0, |json| json.len())
}
