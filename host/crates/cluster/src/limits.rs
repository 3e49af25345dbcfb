//! Bounds on work that is spread over many machines.

use std::time::Duration;

/// How long a worker may be silent before its attempts go to others.
pub const LEASE: Duration = Duration::from_secs(30);
/// The longest gap between a worker's signs of life, and so before it hears of a cancellation.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long a worker waits on the queue before it asks again.
pub const PULL: Duration = Duration::from_secs(1);
/// How often a try is looked at, in case the word that it had ended was lost.
pub const POLL: Duration = Duration::from_secs(2);
/// How long a worker may take to find the server again, once that is back.
pub const RECONNECT_TIME: Duration = HEARTBEAT.saturating_mul(2);
/// For how many leases a run's tries wait while no worker has the GPU that they need.
pub const GPU_WAIT_LEASES: u32 = 10;

/// How long a worker in trouble leaves the queue alone. It doubles until a try goes well.
pub const FIRST_REST: Duration = Duration::from_secs(1);
pub const LONGEST_REST: Duration = Duration::from_secs(120);
/// How long a worker that lacks an image waits to hear that another has it.
pub const IMAGE_CALL: Duration = Duration::from_secs(2);

/// One request to the server, or one piece of a file.
pub const REQUEST_TIME: Duration = Duration::from_secs(10);
pub const RETRY_DELAY: Duration = Duration::from_millis(500);
/// How long the server may be away before a run stops, to be resumed.
pub const OUTAGE: Duration = Duration::from_secs(600);
/// What a coordinator that never came back has left is dropped after this long.
pub const RETENTION: Duration = Duration::from_secs(30 * 86_400);

pub const UPLOADS_AT_ONCE: usize = 2;
/// What a worker keeps at hand besides what it is using.
pub const RECENT_RUNS: usize = 4;
pub const RECENT_CAPSULES: usize = 2;
