//! Bounds on an attempt's calls, on its proxy and gateway, and on its files.

use std::time::Duration;

use proctor_core::limits::{GIB, KIB, MIB};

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

/// The waiting that one attempt is given back. Any more is on its clock.
pub const WAIT_CREDIT: Duration = Duration::from_secs(60 * 60);

pub const PICTURE_FILE_BYTES: u64 = 60 * MIB;
pub const FIGURES_IN_REQUEST: usize = 100;
/// Under Gemini's 20 MB for a request once they are in base64.
pub const FIGURE_BYTES_IN_REQUEST: u64 = 12 * MIB;

pub const GATEWAY_BODY_BYTES: u64 = 32 * MIB;
pub const GATEWAY_BODY_TIME: Duration = Duration::from_secs(60);
pub const GATEWAY_CONNECTIONS: usize = 64;

/// The archive of `--agent-files`, which is one blob.
pub const AGENT_FILES_BYTES: u64 = proctor_core::limits::BLOB_BYTES;
pub const AGENT_FILES: usize = 200_000;
pub const AGENT_FILES_DEPTH: usize = 100;

/// Five times the largest real report that is known.
pub const REPORT_BYTES: u64 = 4 * MIB;
/// Folders that are searched for a report that is not at the top of the workspace.
pub const REPORT_SEARCH_FOLDERS: usize = 500;

/// Once its disk is down to the reserve, a transcript may still be this large, or this part of it.
pub const SMALL_TRANSCRIPT_BYTES: u64 = MIB;
pub const TRANSCRIPTS_IN_RESERVE: u64 = 256;
/// Messages that wait to be shown with the next command's output.
pub const UNTOLD_MESSAGES: usize = 8;

/// The time frozen for the disk that one attempt is given back. Any more is on its clock.
pub const FREEZE_CREDIT: Duration = Duration::from_secs(1800);

/// `docker` commands of one attempt at once. Others wait.
pub const DOCKER_CLIENTS: usize = 16;
/// Names that `docker build` may give the task's image.
pub const IMAGE_NAMES: usize = 32;
