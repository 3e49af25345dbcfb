//! Bounds on containers, the shell and the workspace.

use std::time::Duration;

use proctor_core::limits::{GIB, KIB, MIB};

/// A live engine answers a ping within this, however busy it is.
pub const ENGINE_PING: Duration = Duration::from_secs(60);
/// Any other request to the engine, and a container's start.
pub const ENGINE_REQUEST: Duration = Duration::from_secs(300);
/// The supervisor's answer to anything but a command, such as the order to kill one.
pub const SUPERVISOR_REPLY: Duration = Duration::from_secs(30);

pub const COMMAND_BYTES: usize = MIB as usize;
/// Kept from the start, and again from the end, of each of a command's two streams.
pub const OUTPUT_END_BYTES: u32 = 64 * KIB as u32;

pub const PATH_BYTES: usize = 4096;
/// One read of a file in the workspace. A write is bounded as any call is, by `plugin::CALL_BYTES`.
pub const READ_BYTES: u64 = 64 * MIB;
pub const FOLDER_ENTRIES: usize = 50_000;

/// Kept free on a filesystem that attempts write to; a fifth of it, if that is less.
pub const DISK_RESERVE_BYTES: u64 = 4 * GIB;
/// The least that a file or folder counts for.
pub const ENTRY_BYTES: u64 = 4 * KIB;
/// A workspace with folders nested deeper than this counts as over its limit.
pub const MEASURED_DEPTH: usize = 200;
/// Names that a measurement keeps in memory, for each level of folders.
pub const PENDING_FOLDERS: usize = 1024;
/// After a measurement the host rests for as long as it took, up to this.
pub const MEASURING_REST: Duration = Duration::from_secs(10);
/// No attempt is thought to write faster than this each second.
pub const WRITE_SPEED: u64 = 4 * GIB;
/// Between two looks at the free space; less, down to the shortest, near the reserve.
pub const DISK_TICK: Duration = Duration::from_millis(200);
pub const SHORTEST_DISK_TICK: Duration = Duration::from_millis(5);
/// The wait for room at the reserve: the longest where that is whole, and less on a smaller disk.
pub const LONGEST_ROOM_WAIT: Duration = Duration::from_secs(60);
pub const SHORTEST_ROOM_WAIT: Duration = Duration::from_secs(5);
/// The further wait while other attempts give up, one by one.
pub const TURN_WAIT: Duration = Duration::from_secs(600);
/// For a filesystem to show the space that a killed container held.
pub const FREEING_TIME: Duration = Duration::from_secs(1);
pub const DOCKER_OPTIONS: usize = 256;
/// The pull or build of a task's image.
pub const IMAGE_TIME: Duration = Duration::from_secs(4 * 3600);
