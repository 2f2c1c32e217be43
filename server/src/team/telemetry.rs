//! Observability for operators: the request log, and the health and metrics endpoints.

use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use pathrule_shared::env;
use prometheus_client::encoding::text;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::database::build_query;
use super::error::HttpResult;
use super::metrics::RequestLabels;
use super::state::SharedState;

const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Installs a subscriber that writes JSON lines to stderr, at the level in `PATHRULE_LOG` (default `info`).
pub fn initialize_logging() {
    let level = env::get_string_variable(env::PATHRULE_LOG).and_then(|level| level.parse().ok()).unwrap_or(Level::INFO);
    // Dependencies log only errors: at lower levels they log messages and SQL statements, which contain users' text.
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_default(Level::ERROR);
    let builder = tracing_subscriber::fmt().json().flatten_event(true).with_target(false).with_writer(std::io::stderr);
    _ = builder.with_max_level(level).finish().with(filter).try_init();
}

/// Logs each request and records its duration.
///
/// Both use the route's pattern instead of the URL, which may contain a secret or a workspace's name.
pub async fn record_request(State(state): State<SharedState>, request: Request, next: Next) -> Response {
    let start_time = Instant::now();
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let method = request.method().clone();
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), start_time.elapsed().as_secs_f64());
    tracing::info!(%method, route, status, seconds, "request");
    state.metrics.request_durations.get_or_create(&RequestLabels { route, status }).observe(seconds);
    response
}

/// Returns all metrics in the OpenMetrics text format.
pub async fn export_metrics(State(state): State<SharedState>) -> HttpResult<impl IntoResponse> {
    let mut body = String::new();
    text::encode(&mut body, &state.metrics.registry)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body))
}

/// Returns 200 if a database query succeeds within [`HEALTH_CHECK_TIMEOUT`], and otherwise 503.
pub async fn check_health(State(state): State<SharedState>) -> (StatusCode, &'static str) {
    let probe = build_query!("SELECT 1 FROM workspaces LIMIT 1").execute(&state.database.reader);
    match tokio::time::timeout(HEALTH_CHECK_TIMEOUT, probe).await.unwrap_or(Err(sqlx::Error::PoolTimedOut)) {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(error) => {
            tracing::error!("the database health check failed: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n")
        }
    }
}
