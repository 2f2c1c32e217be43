//! Previews the context that a hook would deliver to an agent with an empty delivery log.

use pathrule_shared::WorkspacePath;
use pathrule_shared::event::Client;
use serde::{Deserialize, Serialize};

use super::definition::{Query, RefreshScope};
use super::list::ItemSummary;
use crate::delivery::access_kind::AccessKind;
use crate::delivery::{ContextBuilder, SelectedItem, SelectionReason};
use crate::delivery_log::DeliveryLog;
use crate::snapshot::Snapshot;

/// Renders the context for a prompt and for reads of `paths`. With neither, it renders that of a session start.
#[derive(Default, Serialize, Deserialize)]
pub struct ContextQuery {
    /// The agent's working directory.
    #[serde(rename = "folder")]
    pub working_directory: WorkspacePath,
    /// The paths that the agent reads.
    pub paths: Vec<WorkspacePath>,
    /// The prompt that the user submits.
    pub prompt: Option<String>,
    /// The client whose natively loaded rule files are excluded.
    pub client: Option<Client>,
}

/// The output of [`ContextQuery`].
#[derive(Serialize, Deserialize)]
pub struct ContextResult {
    /// The text that the agent would receive.
    pub text: String,
    /// The items in `text`, in order.
    pub items: Vec<ContextItem>,
    /// The ids of the items that apply but exceed the budget.
    #[serde(rename = "left_out")]
    pub omitted_ids: Vec<String>,
    /// The configured budget of a reply, in characters.
    pub budget: usize,
}

/// A delivered item and the reason that it was selected.
#[derive(Serialize, Deserialize)]
pub struct ContextItem {
    /// The item's metadata.
    #[serde(flatten)]
    pub item: ItemSummary,
    /// The reason that it was selected.
    pub reason: SelectionReason,
}

impl Query for ContextQuery {
    const NAME: &str = "ContextQuery";
    type Output = ContextResult;

    fn execute_query(self, snapshot: &Snapshot) -> ContextResult {
        let delivery_log = DeliveryLog::default();
        let cwd = self.working_directory.to_absolute_path(snapshot.get_root());
        let mut builder = ContextBuilder::new(&delivery_log);
        if let Some(client) = self.client {
            builder.set_client(client, &cwd);
        }
        if let Some(prompt) = &self.prompt {
            builder.select_for_prompt(snapshot, &cwd, &self.paths, prompt);
        } else if self.paths.is_empty() {
            builder.select_for_session_start(snapshot, &self.working_directory);
        }
        for path in &self.paths {
            builder.select_for_access(snapshot, path, AccessKind::Read);
        }
        let budget = snapshot.get_config().budget;
        let context = builder.render_context(budget);
        let summarize_item = |selected: &SelectedItem| ContextItem {
            item: ItemSummary::from(&**selected.item),
            reason: selected.reason,
        };
        ContextResult {
            items: context.delivered.iter().map(summarize_item).collect(),
            omitted_ids: context.omitted.iter().map(|selected| selected.item.id.clone()).collect(),
            text: context.text,
            budget,
        }
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        if self.prompt.is_some() {
            return RefreshScope::Subtree(WorkspacePath::new_root());
        }
        RefreshScope::Ancestors([&self.working_directory].into_iter().chain(&self.paths).cloned().collect())
    }
}
