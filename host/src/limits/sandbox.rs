//! Bounds on containers, the shell and the workspace.

use std::time::Duration;

use super::{GIB, KIB, MIB};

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
/// One read or write of a file in the workspace.
pub const FILE_BYTES: u64 = 64 * MIB;
pub const FOLDER_ENTRIES: usize = 50_000;

/// Kept free on a filesystem that attempts write to; a fifth of it, if that is less.
pub const DISK_RESERVE_BYTES: u64 = 4 * GIB;
/// The least that a file or folder counts for.
pub const ENTRY_BYTES: u64 = 4 * KIB;
/// A workspace with folders nested deeper than this counts as over its limit.
pub const MEASURED_DEPTH: usize = 200;
/// Folders that are taken from the container's root for one measurement.
pub const CLOSED_FOLDERS: usize = 256;
/// No attempt is thought to write faster than this each second.
pub const WRITE_SPEED: u64 = 4 * GIB;

/// `docker` commands of one attempt at once. Others wait.
pub const DOCKER_CLIENTS: usize = 16;
pub const DOCKER_OPTIONS: usize = 256;
/// Names that `docker build` may give the task's image.
pub const IMAGE_NAMES: usize = 32;
/// The pull or build of a task's image.
pub const IMAGE_TIME: Duration = Duration::from_secs(4 * 3600);
