//! Bounds on task files, on downloading a capsule, and on unpacking it.

use std::time::Duration;

use proctor_core::limits::{GIB, MIB};

/// This bounds a capsule, packed or unpacked. The benchmark admits capsules of up to 10 GB.
pub const CAPSULE_BYTES: u64 = 64 * GIB;
pub const CAPSULE_ENTRIES: u64 = 5_000_000;
/// This bounds all that describes one entry of an archive, such as a long name. It is held in
/// memory.
pub const HEADER_BYTES: u64 = MIB;
/// A download leaves this much free on its filesystem.
pub const RESERVE_BYTES: u64 = 256 * MIB;

pub const AT_ONCE: usize = 4;
/// A server may stay silent this long.
pub const SILENCE: Duration = Duration::from_secs(60);
/// A dry run waits this long to hear a capsule's size.
pub const SIZE_QUERY: Duration = Duration::from_secs(10);
/// This is the wait before each new try of a download that has stopped getting any further.
pub const RETRY_DELAYS: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(3),
];
pub const LOCK_POLL: Duration = Duration::from_millis(100);

/// The authors of CORE-Bench v1.1 give an attempt this long.
pub const V1_1_TIME: Duration = Duration::from_secs(2700);

pub const TASK_FILE_BYTES: u64 = 32 * MIB;
/// Harbor's tasks are looked for this far beneath a set's folder.
pub const TASK_FOLDER_DEPTH: usize = 3;
/// A task that asks for more time than this gets this.
pub const LONGEST_TASK_SECONDS: f64 = 30.0 * 86_400.0;
