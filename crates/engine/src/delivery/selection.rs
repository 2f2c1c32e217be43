//! Selects the items for each kind of event: a session start, a tool call and a prompt.

use std::path::Path;
use std::sync::Arc;

use pathrule_shared::instructions::AGENT_INSTRUCTIONS;
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, Kind, WorkspacePath};

use super::access_kind::AccessKind;
use super::context_builder::{ContextBuilder, SelectedItem, SelectionReason};
use super::external::DeliveryTrigger;
use super::prompt_references;
use crate::delivery_log::{DeliveryKey, DeliveryLevel};
use crate::rank;
use crate::snapshot::{IndexEntry, Snapshot};

/// The maximum number of files listed for an ambiguous `::name` invocation.
const MAX_LISTED_CANDIDATES: usize = 8;

impl<'a> ContextBuilder<'a> {
    /// Selects the context for a session or subagent that starts in `directory`: the rules without globs and, on the
    /// first start, the agent instructions and the titles of the other items.
    pub fn select_for_session_start(&mut self, snapshot: &'a Snapshot, directory: &WorkspacePath) {
        self.add_items_for_path(snapshot, directory, DeliveryTrigger::SessionStart, is_rule_without_globs);
        let instructions_key = build_instructions_key(snapshot);
        if !self.delivery_log.contains_delivery(instructions_key, DeliveryLevel::Delivered) {
            self.append_preamble(AGENT_INSTRUCTIONS);
            self.preamble_deliveries.push((instructions_key, DeliveryLevel::Delivered));
            let non_rules = snapshot.find_items_for_path(directory, |entry| entry.order.kind != Kind::Rule);
            self.add_title_list(snapshot, directory, non_rules.into_iter().map(|(_, item)| item));
            self.record_launch(snapshot, directory);
        }
    }

    /// Selects the native rules that exceeded the budget at session start, for a tool call that runs in `directory`.
    ///
    /// A call such as `git push` accesses no file, and must deliver these rules nonetheless.
    pub fn select_for_directory(&mut self, snapshot: &'a Snapshot, directory: &WorkspacePath, access: AccessKind) {
        if self.delivery_log.contains_delivery(build_instructions_key(snapshot), DeliveryLevel::Delivered) {
            self.add_items_for_path(snapshot, directory, DeliveryTrigger::FileAccess(directory, access), |entry| {
                is_rule_without_globs(entry) && !entry.is_external
            });
        }
    }

    /// Selects the items for a tool call that reads or writes `path`, except workspace-wide memories and skills.
    pub fn select_for_access(&mut self, snapshot: &'a Snapshot, path: &WorkspacePath, access: AccessKind) {
        let filter = |entry: &IndexEntry| entry.order.kind == Kind::Rule || !entry.is_whole_workspace;
        self.add_items_for_path(snapshot, path, DeliveryTrigger::FileAccess(path, access), filter);
    }

    /// Selects the skills that `prompt` invokes, the items that rank high for it, and the items for the paths in it.
    ///
    /// Items near the working directory `cwd` or the recently accessed `recent_paths` rank higher.
    pub fn select_for_prompt(
        &mut self,
        snapshot: &'a Snapshot,
        cwd: &Path,
        recent_paths: &[WorkspacePath],
        prompt: &str,
    ) {
        for candidates in prompt_references::find_invoked_skills(snapshot, prompt) {
            if let [skill] = candidates[..] {
                self.add_item(snapshot, skill, SelectionReason::Called);
            } else {
                let ids: Vec<_> = candidates.iter().take(MAX_LISTED_CANDIDATES).map(|item| item.id.as_str()).collect();
                self.append_preamble(&format!(
                    "A `::` call matches several files. Read the intended one, or ask the user: {}",
                    ids.join(", ")
                ));
            }
        }
        let referenced_paths = prompt_references::find_referenced_paths(snapshot, cwd, prompt);
        let working_directory = WorkspacePath::from_absolute_path(snapshot.get_root(), cwd);
        let active_paths = [working_directory.as_slice(), recent_paths, &referenced_paths].concat();
        for ranked in rank::rank_for_prompt(snapshot, prompt, &active_paths) {
            self.add_item(snapshot, ranked.item, SelectionReason::Prompt);
        }
        for path in &referenced_paths {
            self.select_for_access(snapshot, path, AccessKind::PromptReference);
        }
        self.referenced_paths.extend(referenced_paths);
    }

    fn add_items_for_path(
        &mut self,
        snapshot: &'a Snapshot,
        path: &WorkspacePath,
        trigger: DeliveryTrigger,
        filter: impl Fn(&IndexEntry) -> bool,
    ) {
        let is_new = |entry: &IndexEntry| {
            !self.delivery_log.contains_delivery(entry.delivery_key, DeliveryLevel::IdOnly)
                && !self.selected_keys.contains(&entry.delivery_key)
        };
        let matches = snapshot.find_items_for_path(path, |entry| filter(entry) && (entry.has_imports || is_new(entry)));
        self.selected_keys.reserve(matches.len());
        for (entry, item) in matches {
            self.add_candidate(SelectedItem { item, entry, reason: SelectionReason::Path, snapshot }, trigger);
        }
    }

    fn add_item(&mut self, snapshot: &'a Snapshot, item: &'a Arc<Item>, reason: SelectionReason) {
        let Some(entry) = snapshot.get_index_entry(item) else { return };
        if let Some(source) = &item.external_source
            && !source.directory.is_root()
        {
            self.referenced_paths.push(source.directory.clone());
        }
        let candidate = SelectedItem { item, entry, reason, snapshot };
        if self.delivery_log.contains_delivery(entry.delivery_key, candidate.get_delivery_level()) {
            return;
        }
        if reason == SelectionReason::Called {
            self.add_if_unselected(candidate);
        } else {
            self.add_candidate(candidate, DeliveryTrigger::Prompt);
        }
    }
}

fn is_rule_without_globs(entry: &IndexEntry) -> bool {
    entry.order.kind == Kind::Rule && !entry.has_globs()
}

fn build_instructions_key(snapshot: &Snapshot) -> DeliveryKey {
    DeliveryKey::new(snapshot.get_root(), "/protocol", ContentHash::from_bytes(AGENT_INSTRUCTIONS.as_bytes()))
}
