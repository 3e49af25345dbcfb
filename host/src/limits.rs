//! Bounds that only the command line needs.

use std::time::Duration;

use proctor_core::limits::MIB;

/// Attempts that a coordinator keeps queued or running, unless `--jobs` says otherwise.
pub const QUEUED_ATTEMPTS: usize = 512;

/// `proctor submit`: for a connection, for an answer, and between looks at a submission.
pub const CONNECT_TIME: Duration = Duration::from_secs(30);
pub const ANSWER_TIME: Duration = Duration::from_secs(1800);
pub const ANSWER_BYTES: u64 = 16 * MIB;
pub const POLL: Duration = Duration::from_millis(500);
pub const SLOWEST_POLL: Duration = Duration::from_secs(15);
