//! These are the bounds on an attempt's calls, on its proxy and gateway, and on its files.

use std::time::Duration;

use proctor_core::limits::{GIB, KIB, MIB};

/// An attempt has this many connections at once, and more wait. Each holds two of the host's files
/// open.
pub const CONNECTIONS: usize = 64;
/// This bounds the head of a request, or of a response from the host's own proxy.
pub const HEAD_BYTES: usize = 64 * KIB as usize;
pub const HELLO_BYTES: usize = 64 * KIB as usize;
/// This runs from a tunnel's opening to the end of its TLS hello.
pub const HELLO_TIME: Duration = Duration::from_secs(60);
/// The proxy waits this long to connect to one address, and again for the host's own proxy to answer.
pub const CONNECT_TIME: Duration = Duration::from_secs(20);
/// The proxy tries this many addresses of one name.
pub const ADDRESSES: usize = 8;
pub const ADDRESS_HEAD_START: Duration = Duration::from_millis(250);
/// The host pauses this long when it cannot accept a connection, as when it is short of files.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// This much of a malformed request's target is recorded.
pub const TARGET_CHARACTERS: usize = 200;
/// This bounds one file of the host's certificates.
pub const CERTIFICATE_BYTES: u64 = 16 * MIB;

/// A probe's script may run this long. Its downloads give up much sooner on a silent server.
pub const PROBE_TIME: Duration = Duration::from_secs(600);
pub const PROBE_MEMORY_BYTES: u64 = GIB;
/// A probe that has failed is not run again for this long.
pub const FAILED_PROBE_TIME: Duration = Duration::from_secs(5 * 60);

pub const PICTURE_FILE_BYTES: u64 = 60 * MIB;
/// These bound the container that draws one PostScript figure.
pub const GHOSTSCRIPT_TIME: Duration = Duration::from_secs(60);
pub const GHOSTSCRIPT_MEMORY_BYTES: u64 = GIB;
pub const GHOSTSCRIPT_DISK_BYTES: u64 = 512 * MIB;
pub const FIGURES_IN_REQUEST: usize = 100;
/// This stays under Gemini's 20 MB for a request once they are in base64.
pub const FIGURE_BYTES_IN_REQUEST: u64 = 12 * MIB;

pub const GATEWAY_BODY_BYTES: u64 = 32 * MIB;
pub const GATEWAY_BODY_TIME: Duration = Duration::from_secs(60);
pub const GATEWAY_CONNECTIONS: usize = 64;
/// An attempt has at most this many requests in flight, and fewer if they are larger than this in all.
pub const GATEWAY_CALLS: usize = 16;
pub const GATEWAY_MEMORY_BYTES: usize = 64 * MIB as usize;
/// A client that waits hears a ping this often. One that does not stream hears its first one later.
pub const GATEWAY_PING_TIME: Duration = Duration::from_secs(10);
pub const GATEWAY_UNSTREAMED_SILENCE: Duration = Duration::from_secs(45);
/// This many replies are kept for clients that may ask again.
pub const GATEWAY_KEPT_REPLIES: usize = 2 * GATEWAY_CALLS;
/// A client's repeat can arrive before the news that it hung up, so the repeat waits this long.
pub const GATEWAY_HANG_UP_TIME: Duration = Duration::from_millis(200);
/// This many of a PDF's pages become figures.
pub const GATEWAY_PDF_PAGES: u32 = 20;
/// An attempt's transcript names this many different things that the gateway changed.
pub const GATEWAY_NOTICES: usize = 200;
pub const GATEWAY_NAME_CHARACTERS: usize = 80;

pub const RECIPE_BYTES: u64 = 64 * KIB;
pub const PIP_REPORT_BYTES: u64 = 64 * MIB;
pub const INSTALL_LOCK_POLL: Duration = Duration::from_millis(250);
/// A package's wheels need no newer glibc than 2.28, which Debian 10 and Ubuntu 20.04 have.
pub const PACKAGE_GLIBC_MINOR: u32 = 28;

/// A program's output is fetched this often, up to this size or this part of the transcript's limit.
pub const LIVE_OUTPUT_POLL: Duration = Duration::from_millis(500);
pub const LIVE_OUTPUT_BYTES: u64 = 16 * MIB;
pub const LIVE_OUTPUT_SHARE: u64 = 8;
/// An attempt that has ended waits this long for what its last command had printed.
pub const LAST_OUTPUT_TIME: Duration = Duration::from_secs(10);

/// The archive of `--agent-files` is one blob.
pub const AGENT_FILES_BYTES: u64 = proctor_core::limits::BLOB_BYTES;
pub const AGENT_FILES: usize = 200_000;
pub const AGENT_FILES_DEPTH: usize = 100;

/// This is five times the largest real report that is known.
pub const REPORT_BYTES: u64 = 4 * MIB;
/// This many folders are searched for a report that is not at the top of the workspace.
pub const REPORT_SEARCH_FOLDERS: usize = 500;

/// Once its disk is down to the reserve, a transcript may still be this large, or this part of it.
pub const SMALL_TRANSCRIPT_BYTES: u64 = MIB;
pub const TRANSCRIPTS_IN_RESERVE: u64 = 256;
/// This many warnings may wait for a command's output.
pub const PENDING_WARNINGS: usize = 8;

/// An attempt runs this many `docker` commands at once, and others wait.
pub const DOCKER_CLIENTS: usize = 16;
/// `docker build` may give the task's image this many names.
pub const IMAGE_NAMES: usize = 32;

/// An image's entrypoint has this long to start its services, before the first command runs.
pub const ENTRYPOINT_TIME: Duration = Duration::from_secs(10);
/// These bound the copying of an agent's changes to the verifier's container.
pub const COPYING_TIME: Duration = Duration::from_secs(3600);
pub const COPIED_FILES: usize = 1_000_000;
pub const COPIED_DEPTH: usize = 64;
/// A larger file of a test runner's settings is withheld unread.
pub const SETTINGS_FILE_BYTES: u64 = 1 << 20;
