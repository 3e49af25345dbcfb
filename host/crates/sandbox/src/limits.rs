//! These are the bounds on containers, the shell and the workspace.

use std::time::Duration;

use proctor_core::limits::{GIB, KIB, MIB};

/// A live engine answers a ping within this, however busy it is.
pub const ENGINE_PING: Duration = Duration::from_secs(60);
/// This bounds any other request to the engine, and a container's start.
pub const ENGINE_REQUEST: Duration = Duration::from_secs(300);
/// This bounds the supervisor's reply to anything but a command, such as the order to kill one.
pub const SUPERVISOR_REPLY: Duration = Duration::from_secs(30);
/// The engine is asked this many times to freeze a container whose processes are slow to stop.
pub const FREEZE_TRIES: u32 = 20;

pub const COMMAND_BYTES: usize = MIB as usize;
/// This much is kept from the start, and again from the end, of each of a command's two streams.
pub const OUTPUT_END_BYTES: u32 = 64 * KIB as u32;

pub const PATH_BYTES: usize = 4096;
/// This bounds one read of a file in the workspace. A write is bounded as any call is.
pub const READ_BYTES: u64 = 64 * MIB;
pub const FOLDER_ENTRIES: usize = 50_000;
/// These bound the listing of a folder in a container, and the wait for any work on its files.
pub const LISTED_FILES: u32 = 200_000;
pub const FILE_REPLY: Duration = Duration::from_secs(300);

/// This much is kept free on a filesystem that attempts write to, or a fifth of it if that is less.
pub const DISK_RESERVE_BYTES: u64 = 4 * GIB;
/// A file or folder counts for at least this.
pub const ENTRY_BYTES: u64 = 4 * KIB;
/// A workspace with folders nested deeper than this counts as over its limit.
pub const MEASURED_DEPTH: usize = 200;
/// A measurement keeps this many names in memory, for each level of folders.
pub const PENDING_FOLDERS: usize = 1024;
/// After a measurement the host rests for as long as it took, up to this.
pub const MEASURING_REST: Duration = Duration::from_secs(10);
/// No attempt is thought to write faster than this each second.
pub const WRITE_SPEED: u64 = 4 * GIB;
/// This passes between two looks at the free space. Near the reserve it shrinks, down to the shortest.
pub const DISK_TICK: Duration = Duration::from_millis(200);
pub const SHORTEST_DISK_TICK: Duration = Duration::from_millis(5);
/// The wait for room is the longest where the reserve is whole, and shorter on a smaller disk.
pub const LONGEST_ROOM_WAIT: Duration = Duration::from_secs(60);
pub const SHORTEST_ROOM_WAIT: Duration = Duration::from_secs(5);
/// An attempt waits this much longer while others are evicted, one by one.
pub const EVICTION_WAIT: Duration = Duration::from_secs(600);
/// A filesystem has this long to show the space that a killed container held.
pub const FREEING_TIME: Duration = Duration::from_secs(1);
pub const DOCKER_OPTIONS: usize = 256;
/// This bounds the pull or build of a task's image.
pub const IMAGE_TIME: Duration = Duration::from_secs(4 * 3600);
/// This passes between two lines on a pull's progress. It grows as the pull goes on.
pub const SHORTEST_PROGRESS_REST: Duration = Duration::from_secs(1);
pub const LONGEST_PROGRESS_REST: Duration = Duration::from_secs(15);
/// A sandbox remembers where this many of its volumes' targets lead in the task's image.
pub const KNOWN_TARGETS: usize = 1024;
