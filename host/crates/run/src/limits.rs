//! These are the bounds on a run, and on the files that it reads.

use std::time::Duration;

use proctor_core::limits::{KIB, MIB};

/// A longer answer in a report is not looked for in the transcript.
pub const TRACED_ANSWER_BYTES: usize = 4096;
/// A replay shows this much of a call that differs, before and after the first byte that does.
pub const DIFFERENCE_BYTES: [usize; 2] = [100, 200];
/// One envelope may hold this many. Each is checked against the whole payload.
pub const SIGNATURES: usize = 8;

/// This bounds a result file of the original harness or of HAL.
pub const RESULT_FILE_BYTES: u64 = 256 * MIB;
/// This much is kept of the message that HAL puts in place of a failed agent's answers.
pub const IMPORTED_ERROR_CHARACTERS: usize = 300;
pub const KEY_FILE_BYTES: u64 = 64 * KIB;
/// A deeper or busier report is graded, but only its answers are copied into the attempt's result.
pub const REPORT_DEPTH: usize = 32;
pub const REPORT_VALUES: usize = 200_000;
/// After these waits for a run folder's lock, another process is taken to be working on it.
pub const LOCK_WAITS: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(200)];

pub const REPEATS: u32 = 10_000;
/// By default, a coordinator keeps this many attempts queued or running.
pub const QUEUED_ATTEMPTS: usize = 512;
/// An attempt that met a fault waits this long before each new try.
pub const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];
/// No more attempts start once this many in a row have failed with the same refusal.
pub const SAME_REFUSALS: usize = 3;
/// A try is granted this many times its cost limit, since a worker's check comes out of the grant.
pub const GRANT_MARGIN: f64 = 1.05;

/// A replay may take this long, and this many times as long as its attempt did.
pub const REPLAY_GRACE: Duration = Duration::from_secs(20);
pub const REPLAY_SLOWDOWN: u32 = 4;

/// These bound a task's file of rewards. No sum of rewards of this size overflows.
pub const REWARD_FILE_BYTES: u64 = 64 * KIB;
pub const REWARDS: usize = 256;
pub const REWARD_NAME_BYTES: usize = 200;
pub const REWARD_SIZE: f64 = 1e100;
/// The kernel follows no more links than this in one path.
pub const FOLLOWED_LINKS: usize = 40;
/// A result lists this many withheld changes, with the hooks first, and counts the rest.
pub const WITHHELD_CHANGES: usize = 2000;
/// These bound a command that makes a container ready for tests, and what it finds.
pub const SETUP_COMMAND_TIME: Duration = Duration::from_secs(300);
pub const SURVEY_BYTES: u64 = 16 * MIB;
