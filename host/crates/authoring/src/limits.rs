//! Bounds on recording, checking and varying capsules.

use std::time::Duration;

use proctor_core::limits::MIB;

/// These are the benchmark's own criteria for a capsule.
pub const CAPSULE_TIME: Duration = Duration::from_secs(45 * 60);
pub const CAPSULE_BYTES: u64 = 10_000_000_000;
pub const REFERENCE_RUNS: u32 = 3;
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
/// A line of output stands under at most this many headings, and as many settings.
pub const HEADING_DEPTH: usize = 8;
/// A value's label has about this many words at most, and half as many if it comes after the value.
pub const LABEL_REACH_WORDS: usize = 10;
/// Removing a line can bring an answer next to its words, so a capsule is cleaned this often.
pub const CLEANING_PASSES: usize = 3;

/// These are the defaults of `proctor tasks vary`, and a board makes its variants with them.
pub const VARIANT_TRIES: u32 = 3;
pub const VARIANT_RUNS: u32 = 8;
/// After an unstable try, at least this many runs must agree. They catch a variant that fails one
/// run in ten with a chance of 95%.
pub const RUNS_AFTER_INSTABILITY: u32 = 30;
/// A variant is checked with this many runs, unless the author asks for another number.
pub const VARIANT_CHECK_RUNS: u32 = 8;
/// A bound on honest failure holds with this confidence.
pub const CONFIDENCE: f64 = 0.95;

/// This many questions are offered for a new task, and a quarter as many from any file but the log.
pub const OFFERS: usize = 40;
/// This many values of one file are tried as questions.
pub const CANDIDATES: usize = 120;
/// A longer line of output is not offered.
pub const OFFERED_LINE_BYTES: usize = 1000;
/// This many questions are suggested.
pub const SUGGESTIONS: usize = 3;
/// Files of dependencies may include each other to this depth.
pub const INCLUDE_DEPTH: usize = 8;
