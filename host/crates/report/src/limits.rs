//! Bounds on what reports and pages read and show.

use std::time::Duration;

use proctor_core::limits::{KIB, MIB};

/// One run may plan this many attempts.
pub const ATTEMPTS: usize = 1_000_000;

/// A walk holds this many steps that may still grow, and looks this far back among calls or messages.
pub const OPEN_CALLS: usize = 256;
/// A sub-agent beyond either bound is shown as its parent.
pub const SUB_AGENTS: usize = 1000;
pub const SUB_AGENT_DEPTH: usize = 8;
pub const STEPS_ON_PAGE: usize = 100;
pub const ATTEMPTS_ON_PAGE: usize = 1000;
/// Of a longer text, a page shows the start and the end.
pub const SHOWN_TEXT_BYTES: usize = 32 * KIB as usize;
/// This bounds all that one step sent, or received. A part counts as its text and `PART_BYTES`
/// more.
pub const SHOWN_PARTS_BYTES: usize = 128 * KIB as usize;
pub const PART_BYTES: usize = 256;
/// A larger file that an agent read or wrote is only named.
pub const SHOWN_FILE_BYTES: u64 = MIB;
pub const FIGURE_BYTES: u64 = 32 * MIB;

/// A search stops at either limit, and says so.
pub const SEARCH_HITS: usize = 200;
pub const SEARCH_TIME: Duration = Duration::from_secs(20);
pub const QUERY_CHARACTERS: usize = 200;

/// A spreadsheet takes no more in one cell.
pub const CELL_CHARACTERS: usize = 32_000;
