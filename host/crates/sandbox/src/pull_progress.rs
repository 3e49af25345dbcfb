//! The log says how far a pull has come, less and less often.

use std::collections::HashMap;
use std::time::Instant;

use bollard::models::ProgressDetail;
use proctor_core::text;

use crate::limits::{LONGEST_PROGRESS_REST, SHORTEST_PROGRESS_REST};

pub struct PullProgress<'a> {
    name: &'a str,
    /// Each layer has the bytes that have come, and its size.
    layers: HashMap<String, (u64, u64)>,
    started: Instant,
    due: Instant,
}

impl<'a> PullProgress<'a> {
    pub fn new(name: &'a str) -> Self {
        Self {
            name,
            layers: HashMap::new(),
            started: Instant::now(),
            due: Instant::now(),
        }
    }

    pub fn note(
        &mut self,
        layer: Option<String>,
        status: Option<String>,
        detail: Option<ProgressDetail>,
    ) {
        let (Some(layer), Some(status)) = (layer, status) else {
            return;
        };
        let bytes = |count: Option<i64>| count.unwrap_or(0).max(0).unsigned_abs();
        let detail = detail.unwrap_or_default();
        let (come, size) = self.layers.entry(layer).or_default();
        match status.as_str() {
            "Downloading" => (*come, *size) = (bytes(detail.current), bytes(detail.total)),
            "Download complete" | "Extracting" => *come = *size,
            _ => return,
        }
        if Instant::now() >= self.due {
            self.report();
        }
    }

    /// The whole size grows for a while, since the engine tells a layer's only when it starts on it.
    fn report(&mut self) {
        let come: u64 = self.layers.values().map(|(come, _)| come).sum();
        let size: u64 = self.layers.values().map(|(_, size)| size).sum();
        if let Some(percent) = (come * 100).checked_div(size) {
            let (name, come, size) = (self.name, text::size(come), text::size(size));
            tracing::info!("Pulling the image {name}: {come} of {size} ({percent}%)");
            let rest = self.started.elapsed() / 4;
            self.due = Instant::now() + rest.clamp(SHORTEST_PROGRESS_REST, LONGEST_PROGRESS_REST);
        }
    }
}
