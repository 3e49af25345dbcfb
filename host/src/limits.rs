//! Only the command line needs these bounds.

use std::time::Duration;

use proctor_core::limits::{KIB, MIB};

/// `proctor submit` waits this long for a connection, for a response, and between polls.
pub const CONNECT_TIME: Duration = Duration::from_secs(30);
pub const RESPONSE_TIME: Duration = Duration::from_secs(3600);
pub const RESPONSE_BYTES: u64 = 16 * MIB;
pub const POLL: Duration = Duration::from_millis(500);
pub const SLOWEST_POLL: Duration = Duration::from_secs(15);
/// An upload is read in pieces of this size.
pub const PIECE_BYTES: usize = 256 * KIB as usize;
