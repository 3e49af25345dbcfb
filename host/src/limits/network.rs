//! Bounds on the proxy, and on learning an image's registries.

use std::time::Duration;

use super::{GIB, KIB, MIB};

/// An attempt's connections at once; more wait their turn. Each holds two of the host's files open.
pub const CONNECTIONS: usize = 64;
/// The head of a request, or of the answer from the host's own proxy.
pub const HEAD_BYTES: usize = 64 * KIB as usize;
pub const HELLO_BYTES: usize = 64 * KIB as usize;
/// From a tunnel's opening to the end of its TLS hello.
pub const HELLO_TIME: Duration = Duration::from_secs(60);
/// To connect to one address, and again for the host's own proxy to answer.
pub const CONNECT_TIME: Duration = Duration::from_secs(20);
/// Addresses of one name that are tried.
pub const ADDRESSES: usize = 8;
pub const ADDRESS_HEAD_START: Duration = Duration::from_millis(250);
/// The pause after the host could not accept a connection, as when it is short of files.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// As much of a malformed request's target as is recorded.
pub const TARGET_CHARACTERS: usize = 200;
/// One file of the host's certificates.
pub const CERTIFICATE_BYTES: u64 = 16 * MIB;

/// An answer that takes longer than this is being learnt, and the attempt is frozen until it comes.
pub const RECALL_TIME: Duration = Duration::from_millis(250);
/// Once each for the settings, pip and Bioconductor. Any later wait is on the agent's clock.
pub const LEARNING_FREEZES: u32 = 3;
pub const LEARNING_TIME: Duration = Duration::from_secs(600);
pub const LEARNING_MEMORY_BYTES: u64 = GIB;
/// After a failure, so that no agent can make the host start container after container.
pub const LEARNING_PAUSE: Duration = Duration::from_secs(30);
