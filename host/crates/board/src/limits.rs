//! These are a leaderboard's bounds, and the defaults of those that its file can set.

use std::time::Duration;

use proctor_core::limits::{BLOB_BYTES, KIB, MIB};

pub const SETTINGS_BYTES: u64 = MIB;
/// This bounds a board's id or a model's label.
pub const LABEL_CHARACTERS: usize = 60;
/// This bounds an agent's or a submitter's name.
pub const NAME_CHARACTERS: usize = 80;
/// This bounds the part of an account's name that its owner chose.
pub const LOGIN_CHARACTERS: usize = 40;
pub const LINK_CHARACTERS: usize = 300;
/// This bounds a submitter's own API key.
pub const KEY_BYTES: usize = 512;
pub const INSTRUCTIONS_BYTES: u64 = 32 * KIB;
/// This bounds a text field of the upload form.
pub const FIELD_BYTES: usize = KIB as usize;
/// This bounds all of the upload form but its file.
pub const FORM_BYTES: u64 = 96 * KIB;
/// This bounds a refusal that quotes the compiler, which quotes the upload.
pub const REFUSAL_CHARACTERS: usize = 2000;

pub const UPLOAD_BYTES: u64 = BLOB_BYTES;
pub const UPLOAD_TIME: Duration = Duration::from_secs(1800);
/// An upload of this size is taken even from the disk's reserve.
pub const SMALL_UPLOAD_BYTES: u64 = MIB;
/// This much is read beyond the upload limit, so that the client gets to see its refusal.
pub const DISCARDED_BYTES: u64 = 128 * MIB;
/// Each submitter has this many. Refused ones count, since each may cost a compilation.
pub const UPLOADS_PER_HOUR: u32 = 60;
/// This many uploads are compiled or unpacked at once.
pub const INSPECTIONS: usize = 2;
/// A compressed bundle may hold this many times its upload limit.
pub const BUNDLE_EXPANSION: u64 = 4;

/// Each address has this many.
pub const REQUESTS_PER_MINUTE: u32 = 600;
/// The requests of this many addresses are counted at once.
pub const CLIENTS: usize = 100_000;
pub const CONNECTIONS: usize = 4096;
/// One address may have this many requests under way, and as many connections unless it is a proxy.
pub const CLIENT_SHARE: u64 = 64;
/// This much time may pass between one piece of a request's body and the next.
pub const READ_IDLE_TIME: Duration = Duration::from_secs(10);
/// This is longer, since a slow reader must empty much of the kernel's buffer before a write goes on.
pub const WRITE_IDLE_TIME: Duration = Duration::from_secs(60);
/// This bounds the wait for a request's head, and so an idle connection too.
pub const HEAD_TIME: Duration = Duration::from_secs(20);
/// After this, a connection ends with the response that it is on.
pub const CONNECTION_TIME: Duration = Duration::from_secs(300);
/// After this much more, it ends anyway.
pub const RESPONSE_TIME: Duration = Duration::from_secs(3600);
/// This many run and attempt pages are made at once.
pub const RUN_PAGES: usize = 2;
/// This bounds all such pages and their figures that are made, and not yet sent.
pub const UNSENT_BYTES: u64 = 256 * MIB;
/// One address may hold this much of that.
pub const CLIENT_UNSENT_BYTES: u64 = 32 * MIB;
/// A large response is sent in pieces of this size.
pub const PIECE_BYTES: usize = 64 * KIB as usize;
pub const PAGE_ROWS: usize = 100;
pub const MATRIX_AGENTS: usize = 25;
/// A group's row leads to this many of its runs.
pub const GROUP_LINKS: usize = 10;
pub const SEARCH_WORDS: usize = 8;
/// A plot has at most this many points, unless the frontier alone has more.
pub const PLOT_POINTS: usize = 40;

/// Progress is shown, and an operator's command is obeyed, within this time.
pub const REFRESH: Duration = Duration::from_millis(200);
/// The store waits this long for another process that is writing to the database.
pub const DATABASE_WAIT: Duration = Duration::from_secs(30);

/// A queue that waits for a new month's budget looks this often.
pub const BUDGET_CHECK: Duration = Duration::from_secs(600);
/// A run holds up its queue for this long while its model does not answer at all.
pub const MODEL_CHECK_TIME: Duration = Duration::from_secs(300);
/// After an outage has stalled a run, its model is left alone for at most this long.
pub const OUTAGE_PAUSE: Duration = Duration::from_secs(300);

pub const SESSION_TIME: Duration = Duration::from_secs(14 * 86_400);
/// Someone has this long to come back from the provider.
pub const SIGN_IN_TIME: Duration = Duration::from_secs(900);
/// This bounds one request to a provider of sign-in.
pub const PROVIDER_TIME: Duration = Duration::from_secs(30);
/// An account has at most this many sessions, and this many tokens.
pub const SESSIONS: u32 = 20;
pub const TOKENS: usize = 20;

/// An audit of fewer capsules is inconclusive.
pub const AUDIT_CAPSULES: usize = 4;
/// An audit holds if this share of the passes carry over.
pub const AUDIT_HELD_PERCENT: u32 = 80;
pub const AUDIT_SIGNIFICANCE: f64 = 0.05;
/// Audits that cannot go on are tried again after this.
pub const AUDIT_RETRY: Duration = Duration::from_secs(30);

pub const SUBMISSIONS_PER_DAY: u32 = 10;
pub const UNFINISHED_SUBMISSIONS: u32 = 3;

/// This is in percentage points.
pub const ROUND_TO: u32 = 5;
pub const COST_BANDS_USD: [f64; 4] = [1.0, 10.0, 100.0, 1000.0];
/// An attempt may take this long beside its clock's allowances, to be staged, graded and cleared away.
pub const ATTEMPT_OVERHEAD: Duration = Duration::from_secs(300);
pub const LONGEST_SLOT: Duration = Duration::from_secs(365 * 86_400);
