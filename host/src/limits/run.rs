//! Bounds on a run, and on the files that it reads.

use std::time::Duration;

use super::{KIB, MIB};

pub const TASK_FILE_BYTES: u64 = 32 * MIB;
/// A result file of the original harness.
pub const RESULT_FILE_BYTES: u64 = 256 * MIB;
pub const KEY_FILE_BYTES: u64 = 64 * KIB;
/// How much of REPRODUCING.md the host reads.
pub const INSTRUCTIONS_BYTES: u64 = MIB;

/// That copy one capsule into its workspace.
pub const STAGING_THREADS: usize = 2;

/// Five times the largest real report that is known.
pub const REPORT_BYTES: u64 = 4 * MIB;
/// A deeper or busier report is graded, but only its answers are copied into the attempt's result.
pub const REPORT_DEPTH: usize = 32;
pub const REPORT_VALUES: usize = 200_000;
/// Folders that are searched for a report that is not at the top of the workspace.
pub const REPORT_SEARCH_FOLDERS: usize = 500;

/// Longer contents are stored apart from the transcript, once.
pub const INLINE_BYTES: usize = 4 * KIB as usize;
pub const BLOB_BYTES: u64 = 1024 * MIB;
/// One event: a call at its largest, with every byte escaped.
pub const EVENT_BYTES: u64 = 256 * MIB;
/// Once its disk is down to the reserve, a transcript may still be this large, or this part of it.
pub const SMALL_TRANSCRIPT_BYTES: u64 = MIB;
pub const TRANSCRIPTS_IN_RESERVE: u64 = 256;
/// Messages that wait to be shown with the next command's output.
pub const UNTOLD_MESSAGES: usize = 8;

/// The waits for a run folder's lock, before another process is taken to be working on it.
pub const LOCK_WAITS: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(200)];

pub const REPEATS: u32 = 10_000;
/// The wait before each new try of an attempt that met a fault.
pub const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

/// A replay may take this long, and this many times as long as its attempt did.
pub const REPLAY_GRACE: Duration = Duration::from_secs(20);
pub const REPLAY_SLOWDOWN: u32 = 4;

/// The least that the engine accepts, and that bash starts in.
pub const LEAST_CPUS: f64 = 0.01;
pub const LEAST_MEMORY_BYTES: u64 = 16 * MIB;
