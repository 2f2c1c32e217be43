//! Explains which items a path, a prompt or a command triggers, and why it does not trigger the others.

use foldhash::HashMap;
use pathrule_policy::finding::{Check, Finding};
use pathrule_policy::{command_checks, tool_call, turn};
use pathrule_shared::event::{McpToolName, ShellDialect, ToolAction, ToolCall};
use pathrule_shared::external::ActivationMode;
use pathrule_shared::item::Enforcement;
use pathrule_shared::memory::MemoryScope;
use pathrule_shared::{Deadline, Item, Kind, WorkspacePath, word_enum};
use pathrule_shell::effects::Effects;
use serde::{Deserialize, Serialize};

use super::definition::Query;
use super::list::ItemSummary;
use crate::delivery::access_kind::AccessKind;
use crate::delivery::{ContextBuilder, RenderedContext, SelectionReason};
use crate::delivery_log::DeliveryLog;
use crate::external::get_short_name;
use crate::rank;
use crate::snapshot::Snapshot;

/// Explains the outcome of every item for one subject.
#[derive(Serialize, Deserialize)]
pub struct ExplainQuery {
    /// The agent's working directory.
    #[serde(rename = "folder")]
    pub working_directory: WorkspacePath,
    /// The event to simulate.
    pub subject: ExplainSubject,
}

/// The event that an [`ExplainQuery`] simulates.
#[derive(Serialize, Deserialize)]
pub enum ExplainSubject {
    /// The agent reads this path.
    Path(WorkspacePath),
    /// The user submits this prompt.
    Prompt(String),
    /// The agent runs this shell command. It is analyzed, never executed.
    Command(String),
    /// The agent runs this PowerShell command. It is analyzed, never executed.
    PowerShellCommand(String),
}

word_enum! {
    /// The effect of an item on the simulated event. The strongest effect sorts first.
    ExplainOutcome {
        /// A strict rule denies the call.
        Denies = "denies",
        /// A rule requires the user's confirmation.
        Asks = "asks",
        /// An advisory rule reports a violation.
        Warns = "warns",
        /// The agent receives the item.
        Delivered = "delivered",
        /// The item applies, but exceeds the budget of the reply.
        OverBudget = "left_out",
        /// The item matches only partially, and is not triggered.
        PartialMatch = "near_miss",
        /// The item is unrelated to the event, or is suppressed.
        Silent = "silent",
    }
}

/// The output of [`ExplainQuery`].
#[derive(Serialize, Deserialize)]
pub struct Explanation {
    /// Every item, ordered by outcome, then by descending score, then by id.
    pub items: Vec<ItemExplanation>,
    /// The simple commands in a command subject.
    pub commands: Vec<String>,
    /// The path subject, or the workspace paths that a command subject accesses.
    #[serde(rename = "touched")]
    pub accessed_paths: Vec<WorkspacePath>,
}

/// The outcome of one item.
#[derive(Serialize, Deserialize)]
pub struct ItemExplanation {
    /// The item's metadata.
    #[serde(flatten)]
    pub item: ItemSummary,
    /// Whether the item is delivered or produces a finding.
    #[serde(rename = "fires")]
    pub is_triggered: bool,
    /// The item's effect on the event.
    pub outcome: ExplainOutcome,
    /// The cause of `outcome`, as a phrase for the user.
    pub reason: String,
}

impl Query for ExplainQuery {
    const NAME: &str = "ExplainQuery";
    type Output = Explanation;

    fn execute_query(self, snapshot: &Snapshot) -> Explanation {
        let root = snapshot.get_root();
        let cwd = self.working_directory.to_absolute_path(root);
        let delivery_log = DeliveryLog::default();
        let _memory_scope = MemoryScope::enter_scope();
        let mut builder = ContextBuilder::new(&delivery_log);
        let mut effects = Effects::default();
        let mut accessed_paths = Vec::new();
        let mut scores = HashMap::default();
        match &self.subject {
            ExplainSubject::Path(path) => accessed_paths.push(path.clone()),
            ExplainSubject::Prompt(prompt) => {
                builder.select_for_prompt(snapshot, &cwd, &[], prompt);
                let ranked_items = rank::search_items(snapshot, prompt, usize::MAX, |_| true);
                scores.extend(ranked_items.iter().map(|ranked| (ranked.item.id.as_str(), ranked.score)));
            }
            // Analyzing a command reads the file system, and that of a team server does not contain the workspace.
            ExplainSubject::Command(_) | ExplainSubject::PowerShellCommand(_) if !snapshot.has_checkout() => {}
            ExplainSubject::Command(command) | ExplainSubject::PowerShellCommand(command) => {
                let is_posix = matches!(self.subject, ExplainSubject::Command(_));
                let dialect = if is_posix { ShellDialect::Posix } else { ShellDialect::PowerShell };
                let actions = vec![ToolAction::Shell { command: command.clone(), working_directory: None, dialect }];
                effects = pathrule_shell::analyze_tool_call(
                    &ToolCall { actions, ..ToolCall::default() },
                    &cwd,
                    Deadline::start_hook_timeout(),
                );
                effects.mcp_tool = McpToolName::from_sample(command).filter(|_| !cwd.join(command).exists());
                accessed_paths.extend(
                    effects.get_accessed_paths().filter_map(|path| WorkspacePath::from_absolute_path(root, path)),
                );
            }
        }
        for path in &accessed_paths {
            builder.select_for_access(snapshot, path, AccessKind::Read);
        }
        let context = builder.render_context(snapshot.get_config().budget);
        let mut findings = tool_call::evaluate_tool_call(&snapshot.get_policy_context(), &mut effects);
        findings.extend(turn::find_unmet_prerequisites(root, snapshot.get_rules(), &effects, Vec::new));
        let simulation = Simulation {
            snapshot,
            is_prompt: matches!(self.subject, ExplainSubject::Prompt(_)),
            effects: &effects,
            accessed_paths: &accessed_paths,
            context: &context,
            best_score: scores.values().copied().fold(0.0, f32::max),
            scores: &scores,
        };

        let mut items = Vec::with_capacity(snapshot.count_items());
        for item in snapshot.iter_items() {
            let (outcome, reason) = match findings.iter().find(|finding| finding.rule.id == item.id) {
                Some(finding) => explain_finding(finding),
                None => simulation.explain_item(item),
            };
            let is_triggered = outcome <= ExplainOutcome::Delivered;
            items.push(ItemExplanation { item: ItemSummary::from(&**item), is_triggered, outcome, reason });
        }
        let get_score = |entry: &ItemExplanation| scores.get(entry.item.id.as_str()).copied().unwrap_or_default();
        items.sort_by(|a, b| {
            a.outcome.cmp(&b.outcome).then(get_score(b).total_cmp(&get_score(a))).then(a.item.id.cmp(&b.item.id))
        });
        Explanation { items, commands: effects.commands.iter().map(ToString::to_string).collect(), accessed_paths }
    }
}

fn explain_finding(finding: &Finding) -> (ExplainOutcome, String) {
    let outcome = match finding.get_enforcement() {
        Enforcement::Strict => ExplainOutcome::Denies,
        Enforcement::Confirm => ExplainOutcome::Asks,
        Enforcement::Advisory => ExplainOutcome::Warns,
    };
    let suffix = if finding.check == Check::MustRead { ", and is blocked until the rule is delivered" } else { "" };
    (outcome, format!("{finding}{suffix}"))
}

/// The results of simulating one subject.
struct Simulation<'a> {
    snapshot: &'a Snapshot,
    is_prompt: bool,
    effects: &'a Effects,
    accessed_paths: &'a [WorkspacePath],
    context: &'a RenderedContext<'a>,
    /// The search score of each item that matches a prompt subject, by id.
    scores: &'a HashMap<&'a str, f32>,
    best_score: f32,
}

impl Simulation<'_> {
    /// Returns the outcome and reason for an `item` that produced no finding.
    fn explain_item(&self, item: &Item) -> (ExplainOutcome, String) {
        let score = self.scores.get(item.id.as_str());
        if let Some(selected) = self.context.delivered.iter().find(|selected| selected.item.id == item.id) {
            let reason = match selected.reason {
                SelectionReason::Called => "the prompt calls it".into(),
                SelectionReason::Prompt => format!("its words match the prompt (score {:.2})", score.unwrap_or(&0.0)),
                SelectionReason::Path if self.is_prompt => format!("the prompt names a file in `{}`", item.scope),
                SelectionReason::Path => format!("`{}` covers it", item.scope),
            };
            return (ExplainOutcome::Delivered, reason);
        }
        if self.context.omitted.iter().any(|selected| selected.item.id == item.id) {
            return (ExplainOutcome::OverBudget, "it applies, but exceeds this reply's budget".into());
        }
        if let Some(reason) = self.explain_external_suppression(item) {
            return (ExplainOutcome::Silent, reason);
        }
        if self.is_prompt {
            let Some(score) = score else {
                return (ExplainOutcome::Silent, "it shares no word with the prompt".into());
            };
            let reason = format!("its words match too weakly (score {score:.2}; the best is {:.2})", self.best_score);
            return (ExplainOutcome::PartialMatch, reason);
        }
        if let Some(reason) = self.explain_command_mismatch(item) {
            return (ExplainOutcome::PartialMatch, reason);
        }
        self.explain_scope_mismatch(item)
    }

    /// Returns the reason that an external `item` is not delivered even inside its scope, if there is one.
    fn explain_external_suppression(&self, item: &Item) -> Option<String> {
        let source = item.external_source.as_deref()?;
        if self.snapshot.external_index.is_adopted(source.scoped_text_hash) {
            return Some("it has been adopted, so Pathrule items replace it".into());
        }
        if source.activation_mode == ActivationMode::Manual {
            return Some(format!("it is manual: call it as `::{}`", get_short_name(&item.id)));
        }
        if source.only_imports {
            return Some("it only imports other files".into());
        }
        if !self.is_prompt && !item.is_activated_by_path() {
            return Some("it has no globs, so only a matching prompt triggers it".into());
        }
        let duplicate = self.context.delivered.iter().find(|selected| {
            selected
                .item
                .external_source
                .as_ref()
                .is_some_and(|other_source| other_source.text_hash == source.text_hash)
        })?;
        Some(format!("it has the same text as {}", duplicate.item.id))
    }

    /// Returns the reason that the `forbid_command` check of `item` passed, if it has one and the subject has commands.
    fn explain_command_mismatch(&self, item: &Item) -> Option<String> {
        let rule = self.snapshot.get_rules().get_rule(&item.id)?;
        if !rule.has_forbidden_commands() || self.effects.commands.is_empty() {
            return None;
        }
        Some(command_checks::explain_permitted_commands(self.snapshot.get_root(), rule, self.effects))
    }

    fn explain_scope_mismatch(&self, item: &Item) -> (ExplainOutcome, String) {
        let (scope, paths) = (&item.scope, self.accessed_paths);
        if paths.is_empty() {
            (ExplainOutcome::Silent, "the command names no file".into())
        } else if scope.is_whole_workspace() && item.kind != Kind::Rule {
            let reason = format!(
                "a {} for the whole workspace is listed at session start, and delivered when a prompt matches it",
                item.kind
            );
            (ExplainOutcome::PartialMatch, reason)
        } else if paths.iter().any(|path| scope.paths.iter().any(|scope_path| scope_path.contains_path(path))) {
            (ExplainOutcome::PartialMatch, format!("the globs of `{scope}` exclude it"))
        } else if paths.iter().any(|path| scope.paths.iter().any(|scope_path| path.contains_path(scope_path))) {
            (ExplainOutcome::PartialMatch, format!("`{scope}` covers only a descendant of the path"))
        } else {
            (ExplainOutcome::Silent, format!("`{scope}` is elsewhere"))
        }
    }
}
