//! The limits that a run sets, and the fixed bounds of this crate. Each other crate has its own.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// One `--agent-option KEY=@FILE`.
pub const OPTION_BYTES: u64 = 4 * MIB;

/// How much of REPRODUCING.md the host reads.
pub const INSTRUCTIONS_BYTES: u64 = MIB;

/// That copy one capsule into its workspace.
pub const STAGING_THREADS: usize = 2;

/// Longer contents are stored apart from the transcript, once.
pub const INLINE_BYTES: usize = 4 * KIB as usize;
pub const BLOB_BYTES: u64 = 1024 * MIB;
/// One event: a call at its largest, with every byte escaped.
pub const EVENT_BYTES: u64 = 256 * MIB;

/// A region of a figure takes at least this share of its width, and of its height.
pub const LEAST_REGION: f64 = 0.001;

/// Staging looks at the free space once for each step that it copies.
pub const STAGING_STEP_BYTES: u64 = 8 * MIB;

/// The engine accepts no lower limits for an attempt, and bash needs this much to start.
pub const LEAST_CPUS: f64 = 0.01;
pub const LEAST_MEMORY_BYTES: u64 = 16 * MIB;
pub const LEAST_PROCESSES: u32 = 32;

/// The processors that this process may use.
pub fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The engine must be seen to enforce each of these, unless the operator waives it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Memory,
    Cpus,
    Processes,
    Seccomp,
    Signals,
    Freeze,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What one attempt may use. The defaults are the paper's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Limits {
    /// This bounds the time on the agent's clock.
    pub seconds: f64,
    /// This bounds the cost of model calls. There is none where the model has no known price.
    pub cost_usd: Option<f64>,
    /// This bounds the tokens of model calls.
    pub tokens: Option<u64>,
    /// This bounds the containers' memory.
    pub memory_bytes: u64,
    /// This bounds the containers' processors.
    pub cpus: f64,
    /// This limit is soft: it is measured as the attempt goes, not enforced by the filesystem.
    pub disk_bytes: u64,
    /// This bounds the containers' processes.
    pub processes: u32,
    /// This bounds calls from the agent and requests from its container, together.
    pub calls: u64,
    /// This bounds the transcript, which is never cut.
    pub transcript_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            seconds: 8100.0,
            cost_usd: Some(4.0),
            tokens: None,
            memory_bytes: 16 * GIB,
            cpus: 2.0,
            disk_bytes: 80 * GIB,
            processes: 2048,
            calls: 100_000,
            transcript_bytes: GIB,
        }
    }
}

impl Limits {
    pub fn time(&self) -> Duration {
        const YEAR: f64 = 365.0 * 86_400.0;
        Duration::try_from_secs_f64(self.seconds.min(YEAR)).unwrap_or_default()
    }
}
