//! Bounds on a leaderboard, and the defaults of those that its file can set.

use std::num::NonZeroU32;
use std::time::Duration;

use proctor_core::limits::{KIB, MIB};

/// Requests in flight for a whole run, unless `--model-concurrency` says otherwise.
pub const CONCURRENT_REQUESTS: NonZeroU32 = NonZeroU32::new(64).unwrap();

pub const SETTINGS_BYTES: u64 = MIB;
/// A board's id or a model's label.
pub const LABEL_CHARACTERS: usize = 60;
/// An agent's or a submitter's name.
pub const NAME_CHARACTERS: usize = 80;
/// A text field of the upload form.
pub const FIELD_BYTES: usize = KIB as usize;
/// All of the upload form but its file.
pub const FORM_BYTES: u64 = 64 * KIB;
/// A refusal that quotes the compiler, which quotes the upload.
pub const REFUSAL_CHARACTERS: usize = 2000;

pub const UPLOAD_BYTES: u64 = 64 * MIB;
pub const UPLOAD_TIME: Duration = Duration::from_secs(600);
/// For each submitter, refused ones included, since each may cost a compilation.
pub const UPLOADS_PER_HOUR: u32 = 60;
/// Uploads that are compiled or unpacked at once.
pub const INSPECTIONS: usize = 2;
/// How many times its upload limit a compressed bundle may hold.
pub const BUNDLE_EXPANSION: u64 = 4;

/// For each address.
pub const REQUESTS_PER_MINUTE: u32 = 600;
/// Addresses whose requests are counted at once.
pub const CLIENTS: usize = 100_000;
pub const CONNECTIONS: usize = 4096;
/// Requests that one address may have under way, and its connections unless it is a proxy.
pub const CLIENT_SHARE: u64 = 64;
/// Between one piece of a request's body and the next.
pub const READ_IDLE_TIME: Duration = Duration::from_secs(10);
/// Longer, since a slow reader must empty much of the kernel's buffer before a write goes on.
pub const WRITE_IDLE_TIME: Duration = Duration::from_secs(60);
/// For a request's head, and so for an idle connection too.
pub const HEAD_TIME: Duration = Duration::from_secs(20);
/// After this, a connection ends with the response that it is on.
pub const CONNECTION_TIME: Duration = Duration::from_secs(300);
/// And after this much more, it ends anyway.
pub const RESPONSE_TIME: Duration = Duration::from_secs(3600);
/// Run and attempt pages that are made at once.
pub const RUN_PAGES: usize = 2;
/// Of all such pages and their figures that are made, and not yet sent.
pub const UNSENT_BYTES: u64 = 256 * MIB;
/// The part of that which one address may hold.
pub const CLIENT_UNSENT_BYTES: u64 = 32 * MIB;
/// A large response is sent in pieces of this size.
pub const PIECE_BYTES: usize = 64 * KIB as usize;
pub const PAGE_ROWS: usize = 100;
/// Unless the frontier alone has more.
pub const PLOT_POINTS: usize = 40;

/// How soon progress is shown, and an operator's command is obeyed.
pub const REFRESH: Duration = Duration::from_millis(200);
/// How long to wait for another process that is writing to the database.
pub const DATABASE_WAIT: Duration = Duration::from_secs(30);

pub const SUBMISSIONS_PER_DAY: u32 = 10;
pub const UNFINISHED_SUBMISSIONS: u32 = 3;

/// In percentage points.
pub const ROUND_TO: u32 = 5;
pub const COST_BANDS_USD: [f64; 4] = [1.0, 10.0, 100.0, 1000.0];
/// What an attempt may take off its agent's clock: staging, starting, grading, clearing away.
pub const ATTEMPT_OVERHEAD: Duration = Duration::from_secs(300);
pub const LONGEST_SLOT: Duration = Duration::from_secs(365 * 86_400);

/// The least that the engine accepts, and that bash starts in.
pub const LEAST_CPUS: f64 = 0.01;
pub const LEAST_MEMORY_BYTES: u64 = 16 * MIB;
