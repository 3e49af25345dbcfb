//! Bounds on work that is spread over many machines.

use std::time::Duration;

/// A worker may be silent this long before its attempts go to others.
pub const LEASE: Duration = Duration::from_secs(30);
/// This is the longest gap between a worker's signs of life, and so before it hears of a
/// cancellation.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// A worker waits this long on the queue before it asks again.
pub const PULL: Duration = Duration::from_secs(1);
/// A try is looked at this often, in case the news that it had ended was lost.
pub const POLL: Duration = Duration::from_secs(2);
/// A worker may take this long to find the server again, once that is back.
pub const RECONNECT_TIME: Duration = HEARTBEAT.saturating_mul(2);
/// A run's tries wait this many leases while no worker has the GPU that they need.
pub const GPU_WAIT_LEASES: u32 = 10;

/// A worker with a problem leaves the queue alone this long. The time doubles until a try goes
/// well.
pub const FIRST_REST: Duration = Duration::from_secs(1);
pub const LONGEST_REST: Duration = Duration::from_secs(120);
/// A worker that lacks an image waits this long to hear that another has it.
pub const IMAGE_CALL: Duration = Duration::from_secs(2);

/// One request to the server, or one piece of a file, may take this long.
pub const REQUEST_TIME: Duration = Duration::from_secs(10);
pub const RETRY_DELAY: Duration = Duration::from_millis(500);
/// The server may be away this long before a run stops, to be resumed.
pub const OUTAGE: Duration = Duration::from_secs(600);
/// What a coordinator that never came back has left is dropped after this long.
pub const RETENTION: Duration = Duration::from_secs(30 * 86_400);

pub const UPLOADS_AT_ONCE: usize = 2;
/// A worker keeps this many at hand besides those that it is using.
pub const RECENT_RUNS: usize = 4;
pub const RECENT_CAPSULES: usize = 2;
