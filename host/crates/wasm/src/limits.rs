//! Bounds on a plugin and on its calls.

use std::time::Duration;

use proctor_core::child::ChildLimits;
use proctor_core::limits::{GIB, KIB, MIB};

/// The cache of compiled code, to which any upload can add.
pub const COMPILED_BYTES: u64 = 4 * GIB;

pub const COMPONENT_BYTES: u64 = 128 * MIB;
pub const COMPILE: ChildLimits = ChildLimits {
    time: Duration::from_secs(300),
    memory_bytes: 4 * GIB,
    output_bytes: GIB,
};

/// For a plugin's process to load and link its compiled code.
pub const LOAD_TIME: Duration = Duration::from_secs(300);
/// From the closing of a process's pipe to its exit.
pub const EXIT_TIME: Duration = Duration::from_secs(30);
/// One message from a plugin's process: a call at its largest, with every byte escaped.
pub const FRAME_BYTES: u64 = 6 * CALL_BYTES + MIB;
/// JSON values in one such message, each of which takes far more memory once it is parsed.
pub const FRAME_VALUES: usize = 4_000_000;

/// All of an instance's memories and tables together.
pub const MEMORY_BYTES: u64 = 512 * MIB;
/// Core instances, memories and tables, each. A Python component has 16 instances, and one more
/// for each native module.
pub const CORE_ITEMS: usize = 128;
/// Each memory reserves gigabytes of address space, however little it holds.
pub const MEMORIES: usize = 4;
/// Streams, timers and other handles that are open at once.
pub const HANDLES: usize = 10_000;
/// Kinds of resource that a component imports. Linking takes time with the square of their number.
pub const RESOURCE_KINDS: usize = 1000;
/// How long a guest runs before other work gets to run.
pub const TIME_SLICE: Duration = Duration::from_millis(10);
pub const GRADER_TIME: Duration = Duration::from_secs(20);

/// The arguments of one call, or a plugin's result. More traps the guest.
pub const CALL_BYTES: u64 = 32 * MIB;
/// This many requests of a batch run at once, and a longer one goes in several rounds.
pub const BATCH_REQUESTS: usize = 32;
pub const RANDOM_BYTES: u64 = MIB;
/// A printed line is recorded in pieces of at most this size.
pub const PRINT_BYTES: usize = 64 * KIB as usize;
/// All that a grader prints for one report.
pub const GRADER_PRINT_BYTES: usize = MIB as usize;
/// A plugin's error, or its trap with a backtrace.
pub const ERROR_CHARACTERS: usize = 4000;
