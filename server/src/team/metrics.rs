//! The server's Prometheus metrics.

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// The labels of the request duration histogram.
#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
pub struct RequestLabels {
    /// The route's pattern. Never the URL, which may contain a secret or a workspace's name.
    pub route: String,
    /// The response's HTTP status.
    pub status: u16,
}

/// The metrics of one server process.
pub struct Metrics {
    /// The registry that `GET /metrics` encodes.
    pub registry: Registry,
    /// The request durations in seconds.
    pub request_durations: Family<RequestLabels, Histogram, fn() -> Histogram>,
    /// The number of items and deletions returned by pull requests.
    pub synced_item_count: Counter,
}

impl Metrics {
    /// Creates and registers all metrics.
    pub fn new() -> Self {
        let create_histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let request_durations = Family::new_with_constructor(create_histogram);
        let synced_item_count = Counter::default();
        let mut registry = Registry::with_prefix("pathrule");
        registry.register("request_seconds", "Time to handle a request", request_durations.clone());
        registry.register("items_synced", "Items and deletions sent to replicas", synced_item_count.clone());
        Self { registry, request_durations, synced_item_count }
    }
}
