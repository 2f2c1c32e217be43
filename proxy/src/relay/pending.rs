//! The requests that have no response yet. Only the task that removes a request may write its response, so each request
//! gets exactly one.

use std::collections::BTreeMap;

use pathrule_transport::jsonrpc::is_same_id;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::task::AbortHandle;

/// The arrival index of a request. It is the key because a script may reuse a JSON-RPC id.
pub type RequestSequence = u64;

/// A request that has no response yet.
pub struct PendingRequest {
    /// The JSON-RPC id.
    pub id: Box<RawValue>,
    /// The task that is forwarding the request.
    pub task: AbortHandle,
    /// Whether the request is a subscription, which ends only when it is cancelled.
    pub is_subscription: bool,
}

/// The pending requests, in arrival order.
#[derive(Default)]
pub struct PendingRequestTable(watch::Sender<BTreeMap<RequestSequence, PendingRequest>>);

impl PendingRequestTable {
    /// Adds `pending_request` under `sequence`.
    pub fn register_request(&self, sequence: RequestSequence, pending_request: PendingRequest) {
        self.0.send_modify(|requests| _ = requests.insert(sequence, pending_request));
    }

    /// Removes and returns the request `sequence`, if it is still pending.
    pub fn take_by_sequence(&self, sequence: RequestSequence) -> Option<PendingRequest> {
        let mut removed = None;
        self.0.send_modify(|requests| removed = requests.remove(&sequence));
        removed
    }

    /// Removes and returns the oldest pending request with the JSON-RPC `id`.
    pub fn take_by_id(&self, id: &RawValue) -> Option<PendingRequest> {
        let sequence = self
            .0
            .borrow()
            .iter()
            .find(|(_, pending_request)| is_same_id(&pending_request.id, id))
            .map(|(sequence, _)| *sequence);
        self.take_by_sequence(sequence?)
    }

    /// Removes and returns all requests.
    pub fn take_all(&self) -> impl Iterator<Item = PendingRequest> + use<> {
        self.0.send_replace(BTreeMap::new()).into_values()
    }

    /// Waits until only subscriptions are pending.
    pub async fn wait_for_responses(&self) {
        _ = self
            .0
            .subscribe()
            .wait_for(|requests| requests.values().all(|pending_request| pending_request.is_subscription))
            .await;
    }
}
