//! Bounds on recording, checking and varying capsules.

use std::time::Duration;

use proctor_core::limits::MIB;

/// These are the benchmark's own criteria for a capsule.
pub const CAPSULE_TIME: Duration = Duration::from_secs(45 * 60);
pub const CAPSULE_BYTES: u64 = 10_000_000_000;
/// With low variance, a prediction interval reaches no further from its mean than this share of it.
pub const INTERVAL_SHARE: f64 = 0.25;

/// A larger file is neither searched for answers nor altered.
pub const TEXT_FILE_BYTES: u64 = 256 * MIB;
/// This much of a binary or larger file is held at once, to look for a label.
pub const SEARCH_CHUNK_BYTES: u64 = MIB;
/// This much text is kept of one run's results.
pub const RESULT_TEXT_BYTES: u64 = 64 * MIB;
/// This much of a git history is searched.
pub const HISTORY_BYTES: u64 = 256 * MIB;
/// This bounds the answers that an extraction script prints.
pub const EXTRACTED_BYTES: u64 = MIB;
/// With more equally good places than this, an answer has none.
pub const PLACES: usize = 64;
/// This many labels of one capsule are tried.
pub const LABELS: usize = 6;
