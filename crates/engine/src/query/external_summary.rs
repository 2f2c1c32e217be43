//! Summarizes which of a workspace's external rules each client loads natively, and which Pathrule delivers to it.

use foldhash::HashSet;
use pathrule_shared::event::Client;
use pathrule_workspace::diagnostic::Diagnostic;
use serde::Serialize;

use super::definition::Query;
use super::list::{ItemSummary, ListItemsQuery};
use crate::delivery::native_loading::{LoadTrigger, NativeLoadingModel};
use crate::delivery_log::DeliveryLog;
use crate::snapshot::Snapshot;

/// The external rules of a workspace, and how each client receives them.
#[derive(Serialize)]
pub struct ExternalRuleSummary {
    /// Every external item.
    #[serde(rename = "found")]
    pub external_items: Vec<ItemSummary>,
    /// One summary for each supported client.
    pub clients: Vec<ClientRuleSummary>,
    /// The diagnostics of all loaded files.
    #[serde(rename = "problems")]
    pub diagnostics: Vec<Diagnostic>,
}

/// The external rule files, grouped by how a client that is launched in the root receives them.
/// Pathrule delivers only one of several files with the same text.
#[derive(Serialize)]
pub struct ClientRuleSummary {
    /// The client.
    pub client: Client,
    /// The files that the client loads without Pathrule.
    #[serde(rename = "loads_itself")]
    pub natively_loaded: Vec<String>,
    /// The files whose text Pathrule delivers.
    #[serde(rename = "gets")]
    pub delivered: Vec<String>,
    /// The files that Pathrule only lists, because they are likely near duplicates of a natively loaded file.
    #[serde(rename = "gets_by_name")]
    pub delivered_by_name: Vec<String>,
}

impl ExternalRuleSummary {
    /// Summarizes the external items that are loaded in `snapshot`.
    pub fn from_snapshot(snapshot: &Snapshot) -> Self {
        let listing = ListItemsQuery.execute_query(snapshot);
        let external_items: Vec<_> = listing.items.into_iter().filter(|item| item.format.is_some()).collect();
        let clients = Client::ALL
            .iter()
            .map(|&client| ClientRuleSummary::summarize_client(client, snapshot, &external_items))
            .collect();
        Self { external_items, clients, diagnostics: listing.diagnostics }
    }
}

impl ClientRuleSummary {
    fn summarize_client(client: Client, snapshot: &Snapshot, external_items: &[ItemSummary]) -> Self {
        let mut summary =
            Self { client, natively_loaded: Vec::new(), delivered: Vec::new(), delivered_by_name: Vec::new() };
        let delivery_log = DeliveryLog::default();
        let Some(model) = NativeLoadingModel::new(client, snapshot.get_root(), snapshot, &delivery_log) else {
            return summary;
        };
        let mut delivered_hashes = HashSet::default();
        for item in external_items.iter().filter_map(|item| snapshot.get_item(&item.id)) {
            let Some(source) = item.external_source.as_deref() else { continue };
            let is_text_natively_loaded = || model.find_files_loading_text(source.text_hash).next().is_some();
            let group = if model.get_load_trigger(item, source) != LoadTrigger::Never {
                &mut summary.natively_loaded
            } else if source.only_imports || is_text_natively_loaded() || !delivered_hashes.insert(source.text_hash) {
                continue;
            } else if model.is_likely_duplicate(item, source) {
                &mut summary.delivered_by_name
            } else {
                &mut summary.delivered
            };
            group.push(item.id.clone());
        }
        summary
    }
}
