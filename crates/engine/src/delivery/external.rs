//! Filters external rules, so that an agent receives no text twice and none that its client loads natively.

use std::sync::Arc;

use pathrule_shared::external::{ActivationMode, ExternalSource};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, Kind, WorkspacePath};

use super::access_kind::AccessKind;
use super::context_builder::{ContextBuilder, SelectedItem};
use super::native_loading::{LoadTrigger, NativeLoadingModel};
use crate::delivery_log::{DeliveryKey, DeliveryLevel};
use crate::snapshot::Snapshot;

/// The event for which items are being selected.
#[derive(Clone, Copy)]
pub(super) enum DeliveryTrigger<'p> {
    SessionStart,
    Prompt,
    FileAccess(&'p WorkspacePath, AccessKind),
}

/// Whether the client loads a text without Pathrule. A greater value means that the agent receives it more certainly.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NativeLoadState {
    NotLoaded,
    /// The client will load the text when the agent opens a file in its scope.
    Deferred,
    LoadedByThisCall,
    LoadedAtStart,
}

fn build_text_key(snapshot: &Snapshot, text_hash: ContentHash) -> DeliveryKey {
    DeliveryKey::new(snapshot.get_root(), &format!("/text/{text_hash}"), text_hash)
}

impl<'a> ContextBuilder<'a> {
    fn build_loading_model(&self, snapshot: &'a Snapshot) -> Option<NativeLoadingModel<'a>> {
        let (client, cwd) = self.client?;
        NativeLoadingModel::new(client, cwd, snapshot, self.delivery_log)
    }

    /// Selects `candidate`. For an external item, selects the file and each import whose text the agent lacks.
    pub(super) fn add_candidate(&mut self, candidate: SelectedItem<'a>, trigger: DeliveryTrigger) {
        // Testing the index entry avoids dereferencing thousands of native items.
        if !candidate.entry.is_external {
            return self.add_if_unselected(candidate);
        }
        match candidate.item.external_source.as_deref() {
            Some(source) if source.activation_mode == ActivationMode::Manual => {}
            Some(source) => self.add_external_candidates(candidate, source, trigger),
            None if self.is_covered_by_original(candidate.snapshot, candidate.item, trigger) => {}
            None => self.add_if_unselected(candidate),
        }
    }

    fn add_external_candidates(
        &mut self,
        candidate: SelectedItem<'a>,
        source: &'a ExternalSource,
        trigger: DeliveryTrigger,
    ) {
        let snapshot = candidate.snapshot;
        let model = self.build_loading_model(snapshot);
        let is_near_duplicate = model.as_ref().is_some_and(|model| model.is_likely_duplicate(candidate.item, source));
        for item in [candidate.item].into_iter().chain(&source.imports) {
            let Some(item_source) = item.external_source.as_deref() else { continue };
            if item_source.only_imports || snapshot.external_index.is_adopted(item_source.scoped_text_hash) {
                continue;
            }
            let item_key = DeliveryKey::new(snapshot.get_root(), &item.id, item.version);
            let text_key = build_text_key(snapshot, item_source.text_hash);
            // A file that was reverted to an earlier text must be delivered again.
            let is_text_delivered = self.delivery_log.contains_delivery(text_key, DeliveryLevel::IdOnly)
                && !self.delivery_log.has_other_version(item_key);
            if is_text_delivered
                || self.delivery_log.contains_delivery(item_key, DeliveryLevel::IdOnly)
                || self.selected_keys.contains(&text_key)
            {
                continue;
            }
            match get_native_load_state(model.as_ref(), snapshot, item_source.text_hash, trigger) {
                NativeLoadState::LoadedAtStart | NativeLoadState::Deferred => continue,
                NativeLoadState::LoadedByThisCall => {
                    self.preamble_deliveries.extend([item_key, text_key].map(|key| (key, DeliveryLevel::Delivered)));
                }
                NativeLoadState::NotLoaded => {
                    if model.as_ref().is_some_and(|model| model.is_overridden(candidate.item, source)) {
                        continue;
                    }
                    if !is_near_duplicate {
                        let mut entry = candidate.entry;
                        entry.delivery_key = item_key;
                        self.selected_items.push(SelectedItem { item, entry, ..candidate });
                        self.text_keys.insert(item_key, text_key);
                    } else if matches!(trigger, DeliveryTrigger::SessionStart) {
                        self.near_duplicates.push(item);
                    } else {
                        continue;
                    }
                }
            }
            self.selected_keys.extend([item_key, text_key]);
        }
    }

    /// Returns whether `item` was adopted from a file that the agent also receives, and adds nothing to that file.
    ///
    /// The client may still load the original natively, and Pathrule resumes delivering it once it is edited.
    fn is_covered_by_original(&self, snapshot: &'a Snapshot, item: &Item, trigger: DeliveryTrigger) -> bool {
        if item.is_enforced() {
            return false;
        }
        let file_name_hashes = item.adopted_from.iter().map(|file| ContentHash::from_bytes(file.as_bytes()));
        let hashes = item.adopted.into_iter().chain(file_name_hashes);
        for (original, source) in hashes.flat_map(|hash| snapshot.external_index.find_by_hash(hash)) {
            let model = self.build_loading_model(snapshot);
            for part in [original].into_iter().chain(&source.imports) {
                let Some(part_source) = part.external_source.as_deref() else { continue };
                let load_state = get_native_load_state(model.as_ref(), snapshot, part_source.text_hash, trigger);
                let is_delivered_by_hook = || {
                    !snapshot.external_index.is_adopted(part_source.scoped_text_hash)
                        && part.body.len() < snapshot.get_config().budget
                        && applies_on_trigger(original, source, item, trigger)
                        && model.as_ref().is_none_or(|model| !model.is_likely_duplicate(original, source))
                };
                if (load_state != NativeLoadState::NotLoaded || is_delivered_by_hook())
                    && part.body.contains(&item.body)
                {
                    return true;
                }
            }
        }
        false
    }

    /// Lists `items` by title, followed by the description-activated external rules of `directory` and its ancestors.
    pub(super) fn add_title_list(
        &mut self,
        snapshot: &'a Snapshot,
        directory: &WorkspacePath,
        items: impl Iterator<Item = &'a Arc<Item>>,
    ) {
        let described_rules = directory
            .iter_ancestors()
            .flat_map(|ancestor| snapshot.external_index.find_by_directory(ancestor))
            .filter(|(item, source)| source.activation_mode == ActivationMode::Described && item.kind == Kind::Rule)
            .map(|(item, _)| item);
        let model = self.build_loading_model(snapshot);
        let mut listed_hashes = foldhash::HashSet::default();
        for item in items.chain(described_rules) {
            if let Some(source) = &item.external_source {
                let load_state =
                    get_native_load_state(model.as_ref(), snapshot, source.text_hash, DeliveryTrigger::Prompt);
                if load_state != NativeLoadState::NotLoaded
                    || snapshot.external_index.is_adopted(source.scoped_text_hash)
                    || !listed_hashes.insert(source.text_hash)
                {
                    continue;
                }
            }
            self.title_only_items.push(item);
        }
    }

    /// Records that the session started in `directory`, and lists other clients' root instruction files by id.
    pub(super) fn record_launch(&mut self, snapshot: &Snapshot, directory: &WorkspacePath) {
        let ids: Vec<_> = self.near_duplicates.drain(..).map(|item| item.id.as_str()).collect();
        if !ids.is_empty() {
            self.append_preamble(&format!("Other agents' instructions, likely close to your own: {}", ids.join(", ")));
        }
        for ancestor in directory.iter_ancestors() {
            let launch_key = NativeLoadingModel::build_launch_key(snapshot, ancestor);
            self.preamble_deliveries.push((launch_key, DeliveryLevel::Delivered));
        }
    }
}

/// Returns whether `original` is delivered at or before the `trigger` that selects `adopted_item`.
fn applies_on_trigger(original: &Item, source: &ExternalSource, adopted_item: &Item, trigger: DeliveryTrigger) -> bool {
    match (source.activation_mode, trigger) {
        (ActivationMode::Always | ActivationMode::Glob, DeliveryTrigger::FileAccess(path, _)) => {
            original.scope.matches_path(path)
        }
        (ActivationMode::Always, DeliveryTrigger::SessionStart) => {
            original.scope.matches_path(adopted_item.scope.get_node_path())
        }
        (ActivationMode::Always, DeliveryTrigger::Prompt) => original.scope.is_whole_workspace(),
        _ => false,
    }
}

/// Returns the greatest load state among the files that contain or import the text with `text_hash`.
fn get_native_load_state(
    model: Option<&NativeLoadingModel>,
    snapshot: &Snapshot,
    text_hash: ContentHash,
    trigger: DeliveryTrigger,
) -> NativeLoadState {
    let Some(model) = model else { return NativeLoadState::NotLoaded };
    let states = model.find_files_loading_text(text_hash).map(|(item, source, load_trigger)| {
        let is_loaded_on_request = item.kind == Kind::Rule
            && matches!(source.activation_mode, ActivationMode::Described | ActivationMode::Manual);
        match (load_trigger, trigger) {
            (_, DeliveryTrigger::SessionStart | DeliveryTrigger::FileAccess(..)) if is_loaded_on_request => {
                NativeLoadState::NotLoaded
            }
            (LoadTrigger::AtStart, _) => NativeLoadState::LoadedAtStart,
            (LoadTrigger::OnAccess, DeliveryTrigger::Prompt) => NativeLoadState::Deferred,
            (LoadTrigger::OnAccess, DeliveryTrigger::FileAccess(path, access)) if item.scope.matches_path(path) => {
                if access == AccessKind::PromptReference || path.to_absolute_path(snapshot.get_root()).is_dir() {
                    NativeLoadState::Deferred
                } else if model.is_triggered_by_access(access, source.format) {
                    NativeLoadState::LoadedByThisCall
                } else {
                    NativeLoadState::NotLoaded
                }
            }
            _ => NativeLoadState::NotLoaded,
        }
    });
    states.max().unwrap_or(NativeLoadState::NotLoaded)
}
