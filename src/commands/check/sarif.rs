//! Converts an audit report to SARIF 2.1.0, with the properties that GitHub code scanning requires.

use std::sync::Arc;

use pathrule_policy::audit::AuditReport;
use pathrule_shared::{Item, WorkspacePath};
use pathrule_workspace::discovery;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

/// The `ruleId` of a diagnostic. An item id cannot have this form.
const DIAGNOSTIC_RULE_ID: &str = "pathrule::diagnostic";
/// GitHub's limit for a rule's descriptions.
const MAX_DESCRIPTION_CHARS: usize = 1024;
const URI_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Builds the log of `report`. `rules` supplies the descriptions, and `workspace_prefix` is the path of the workspace in
/// its repository, to whose root each URI is relative.
pub(super) fn build_sarif_log(report: &AuditReport, rules: &[Arc<Item>], workspace_prefix: &WorkspacePath) -> Value {
    let (mut descriptors, mut results) = (Vec::<Value>::new(), Vec::new());
    for finding in &report.findings {
        let id = finding.rule.as_deref().unwrap_or(DIAGNOSTIC_RULE_ID);
        let rule = rules.iter().find(|rule| rule.id == id);
        let rule_index = descriptors.iter().position(|descriptor| descriptor["id"] == id).unwrap_or_else(|| {
            let default_title = if finding.rule.is_some() { id } else { "An item or the configuration is invalid" };
            let title = rule.map_or(default_title, |rule| &rule.title);
            let body = rule.map(|rule| rule.body.as_str()).filter(|body| !body.is_empty()).unwrap_or(title);
            let create_description =
                |text: &str| json!({ "text": String::from_iter(text.chars().take(MAX_DESCRIPTION_CHARS)) });
            descriptors.push(json!({
                "id": id,
                "shortDescription": create_description(title),
                "fullDescription": create_description(body),
                "help": { "text": body, "markdown": body },
            }));
            descriptors.len() - 1
        });
        // GitHub rejects a result without a file, so one that concerns no file of the workspace is put on the configuration.
        let is_workspace_file =
            !finding.file.is_empty() && !finding.file.starts_with('/') && !finding.file.contains("://");
        let file = if is_workspace_file { &finding.file } else { discovery::CONFIG_FILE };
        let path = format!("{}/{file}", workspace_prefix.as_relative_str());
        let origin =
            if is_workspace_file || finding.file.is_empty() { String::new() } else { format!("{}: ", finding.file) };
        results.push(json!({
            "ruleId": id,
            "ruleIndex": rule_index,
            "level": finding.severity,
            "message": { "text": format!("{origin}{} ({})", finding.message, finding.hint) },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": utf8_percent_encode(path.trim_start_matches('/'), URI_ESCAPES).to_string() },
                "region": { "startLine": finding.line.max(1) },
            } }],
        }));
    }
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "Pathrule", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": descriptors } },
            "results": results,
        }],
    })
}
