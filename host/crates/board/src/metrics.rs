//! These figures are for Prometheus. Anyone may read them, so they hold nothing that the pages do not.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use proctor_run::AttemptResult;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::board::Board;
use super::entry::Status;
use super::snapshot::Snapshot;

/// Every value is the operator's or the host's own, so no request can add a series.
type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    request_seconds: Histogram,
    submissions: Family<Labels, Gauge>,
    attempts: Family<Labels, Counter>,
    cost_usd: Family<Labels, Counter<f64, AtomicU64>>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut all = Self {
            registry: Registry::with_prefix("proctor"),
            requests: Family::default(),
            request_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 8)),
            submissions: Family::default(),
            attempts: Family::default(),
            cost_usd: Family::default(),
        };
        let registry = &mut all.registry;
        registry.register("requests", "Requests answered", all.requests.clone());
        registry.register(
            "request_seconds",
            "Time to answer",
            all.request_seconds.clone(),
        );
        registry.register(
            "submissions",
            "Submissions as shown",
            all.submissions.clone(),
        );
        registry.register(
            "attempts",
            "Attempts ended on public boards",
            all.attempts.clone(),
        );
        registry.register("cost_usd", "Their cost in dollars", all.cost_usd.clone());
        all
    }

    pub fn request(&self, status: StatusCode, took: Duration) {
        let labels = vec![("status", status.as_str().to_owned())];
        self.requests.get_or_create(&labels).inc();
        self.request_seconds.observe(took.as_secs_f64());
    }

    /// Counts an attempt, which must be a public board's.
    pub fn attempt(&self, board: &str, result: &AttemptResult) {
        let mut labels = vec![("board", board.to_owned())];
        let cost_usd = result.cost_usd.unwrap_or(0.0);
        self.cost_usd.get_or_create(&labels).inc_by(cost_usd);
        labels.push(("ending", result.ending.to_string()));
        self.attempts.get_or_create(&labels).inc();
    }

    pub fn encode<'a>(
        &self,
        boards: impl Iterator<Item = (&'a Board, Arc<Snapshot>)>,
    ) -> Result<String> {
        for (board, snapshot) in boards {
            for status in Status::ALL {
                let labels = vec![("board", board.id.clone()), ("status", status.to_string())];
                let gauge = self.submissions.get_or_create(&labels);
                gauge.set(snapshot.count(status) as i64);
            }
        }
        let mut text = String::new();
        encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
