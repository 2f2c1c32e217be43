//! The result of rule enforcement for one hook call.

use std::path::PathBuf;
use std::sync::Arc;

use pathrule_engine::delivery::MAX_REPLY_BYTES;
use pathrule_engine::delivery_log::DeliveryKey;
use pathrule_policy::finding::Finding;
use pathrule_policy::report::{self, FindingReport};
use pathrule_policy::turn::TurnEvent;
use pathrule_shared::event::Decision;

const WARNING_HEADER: &str =
    "Pathrule warning: this goes against an advisory rule. Fix it unless you have a good reason.";
/// Leaves most of a response for the items that it delivers.
const MAX_WARNING_BYTES: usize = 2500;

/// A finding, with the root of its workspace.
pub type RootedFinding = (PathBuf, Finding);

/// What rule enforcement adds to one response.
#[derive(Default)]
pub struct PolicyEvaluation {
    pub decision: Option<Decision>,
    /// Context for the model, placed before any items.
    pub warning: Option<String>,
    /// A message for the user.
    pub notice: Option<String>,
    /// The rules whose full text is in the denial or the warning.
    pub delivered_rules: Vec<DeliveryKey>,
    /// The findings to log as denials once the response is sent.
    pub denied_findings: Vec<RootedFinding>,
    /// The change to the agent's turn records, to store once the response is sent.
    pub turn_outcome: Option<TurnOutcome>,
}

/// How a stop event was handled.
pub enum TurnOutcome {
    /// It was blocked with findings in the workspace at this root.
    Blocked(PathBuf),
    /// The turn is over, and its records are no longer needed, except these events with their workspace roots.
    Finished(Vec<(PathBuf, TurnEvent)>),
}

impl PolicyEvaluation {
    pub fn is_denied(&self) -> bool {
        matches!(self.decision, Some(Decision::Deny(_)))
    }

    pub fn set_denial(&mut self, header: &str, findings: &[&RootedFinding]) {
        self.decision = Some(Decision::Deny(self.render_findings(header, findings, MAX_REPLY_BYTES)));
        self.denied_findings.extend(findings.iter().copied().cloned());
    }

    pub fn set_warning(&mut self, findings: &[&RootedFinding]) {
        self.warning = Some(self.render_findings(WARNING_HEADER, findings, MAX_WARNING_BYTES));
    }

    /// Renders `findings` in at most `max_bytes`, and records the rules whose full text fits as delivered.
    pub fn render_findings(&mut self, header: &str, findings: &[&RootedFinding], max_bytes: usize) -> String {
        let unrooted: Vec<_> = findings.iter().map(|(_, finding)| finding).collect();
        let FindingReport { text, delivered_rules } = report::build_finding_report(header, &unrooted, max_bytes);
        for rule in &delivered_rules {
            if let Some((root, _)) = findings.iter().find(|(_, finding)| Arc::ptr_eq(rule, &finding.rule)) {
                self.delivered_rules.push(DeliveryKey::new(root, &rule.id, rule.version));
            }
        }
        text
    }
}
