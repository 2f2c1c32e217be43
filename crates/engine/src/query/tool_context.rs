//! Collects the context that hooks would deliver for one path and one intent, for an MCP client without hooks.

use std::collections::BTreeMap;
use std::sync::Arc;

use pathrule_shared::event::Client;
use pathrule_shared::{Deadline, Item, Kind, WorkspacePath};
use serde::{Deserialize, Serialize};

use super::definition::{Query, RefreshScope};
use super::list::ItemSummary;
use crate::delivery::access_kind::AccessKind;
use crate::delivery::{ContextBuilder, MAX_REPLY_BYTES};
use crate::delivery_log::DeliveryLog;
use crate::snapshot::Snapshot;
use crate::staleness;

/// The result replaces three hook replies, each with its own budget: a session start, a prompt and a tool call.
const REPLY_BUDGET_MULTIPLIER: usize = 3;
const MAX_LISTED_ITEMS: usize = 30;
const MAX_TOP_DIRECTORIES: usize = 40;

/// Selects the items for an agent that is about to work on `path`.
#[derive(Serialize, Deserialize)]
pub struct ToolContextQuery {
    /// The file or directory that the agent will work on.
    #[serde(rename = "place")]
    pub path: WorkspacePath,
    /// The agent's description of its task, which is ranked like a prompt.
    pub intent: Option<String>,
    /// The client whose natively loaded rule files are excluded.
    pub client: Option<Client>,
    /// The agent's working directory.
    #[serde(rename = "folder")]
    pub working_directory: WorkspacePath,
}

/// The output of [`ToolContextQuery`].
#[derive(Serialize, Deserialize)]
pub struct ToolContextResult {
    /// The number of items in the workspace.
    pub item_count: usize,
    /// The first children of the root by name, each with the number of items in its subtree.
    #[serde(rename = "top_folders")]
    pub top_directories: BTreeMap<String, usize>,
    /// The delivered items. The body of a skill is empty.
    pub items: Vec<Item>,
    /// The warning for each stale item, by id.
    pub warnings: BTreeMap<String, String>,
    /// The items that exceed the budget, followed by those that a hook would only list.
    #[serde(rename = "named")]
    pub listed_items: Vec<ItemSummary>,
    /// The number of further items that exceed the length limit of `listed_items`.
    #[serde(rename = "unnamed")]
    pub unlisted_count: usize,
    /// The paths that the intent references, which form the follow-up refresh scope.
    #[serde(skip)]
    referenced_paths: Vec<WorkspacePath>,
}

impl ToolContextQuery {
    /// Returns the native items to list: inherited glob rules if `path` is a directory, and workspace-wide items.
    fn find_related_items<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Item>> {
        let mut items = Vec::new();
        let is_file =
            self.path.get_file_name().contains('.') && !self.path.to_absolute_path(snapshot.get_root()).is_dir();
        if !is_file {
            let inherited_items = self.path.iter_ancestors().flat_map(|node| snapshot.iter_node_items(node));
            items.extend(inherited_items.filter(|item| item.kind == Kind::Rule && item.scope.has_include_globs()));
        }
        let workspace_wide_items = snapshot.find_items_for_path(&self.path, |entry| entry.is_whole_workspace);
        items.extend(workspace_wide_items.into_iter().map(|(_, item)| item));
        items.retain(|item| item.external_source.is_none());
        items
    }
}

impl Query for ToolContextQuery {
    const NAME: &str = "ToolContextQuery";
    type Output = ToolContextResult;

    fn execute_query(self, snapshot: &Snapshot) -> ToolContextResult {
        let delivery_log = DeliveryLog::default();
        let cwd = self.working_directory.to_absolute_path(snapshot.get_root());
        let mut builder = ContextBuilder::new(&delivery_log);
        if let Some(client) = self.client {
            builder.set_client(client, &cwd);
        }
        if let Some(intent) = &self.intent {
            builder.select_for_prompt(snapshot, &cwd, std::slice::from_ref(&self.path), intent);
        }
        builder.select_for_access(snapshot, &self.path, AccessKind::PromptReference);
        let context = builder.render_context(snapshot.get_config().budget.saturating_mul(REPLY_BUDGET_MULTIPLIER));
        let (delivered_items, oversized_items): (Vec<_>, Vec<_>) = context
            .delivered
            .iter()
            .map(|selected| selected.item)
            .partition(|item| item.kind == Kind::Skill || item.body.len() <= MAX_REPLY_BYTES);

        let mut seen_ids: foldhash::HashSet<&str> = delivered_items.iter().map(|item| item.id.as_str()).collect();
        let mut other_items = oversized_items
            .into_iter()
            .chain(context.omitted.iter().map(|selected| selected.item))
            .chain(self.find_related_items(snapshot))
            .filter(|item| seen_ids.insert(&item.id));
        let listed_items = other_items.by_ref().take(MAX_LISTED_ITEMS).map(|item| ItemSummary::from(&**item)).collect();

        let deadline = staleness::get_git_deadline(Deadline::NEVER);
        let warnings = context
            .delivered
            .iter()
            .filter_map(|selected| Some((selected.item.id.clone(), selected.get_stale_warning(deadline)?)))
            .collect();
        let strip_skill_body = |item: &Item| match item.kind {
            Kind::Skill => Item { body: String::new(), ..item.clone() },
            _ => item.clone(),
        };
        let top_directories = snapshot.get_name_index().iter_top_directories().take(MAX_TOP_DIRECTORIES);
        ToolContextResult {
            item_count: snapshot.count_items(),
            top_directories: top_directories.map(|(name, count)| (format!("/{name}"), count)).collect(),
            items: delivered_items.iter().map(|item| strip_skill_body(item)).collect(),
            warnings,
            listed_items,
            unlisted_count: other_items.count(),
            referenced_paths: context.referenced_paths.clone(),
        }
    }

    fn get_refresh_scope(&self) -> RefreshScope {
        RefreshScope::AncestorsThenAll(vec![self.working_directory.clone(), self.path.clone()])
    }

    fn get_followup_scope(output: &ToolContextResult) -> RefreshScope {
        RefreshScope::Ancestors(output.referenced_paths.clone())
    }
}
