//! Bounds on model calls, and on the pictures that go with them.

use std::num::NonZeroU32;
use std::time::Duration;

use proctor_core::limits::{GIB, KIB, MIB};

/// By default, a whole run has this many model requests in flight.
pub const CONCURRENT_REQUESTS: NonZeroU32 = NonZeroU32::new(64).unwrap();

pub const CONNECT_TIME: Duration = Duration::from_secs(20);
/// Many servers close an idle connection after five seconds, and a request that meets that is paid for.
pub const IDLE_CONNECTION_TIME: Duration = Duration::from_secs(4);
/// A response may take this long to end after its last event.
pub const LINGER_TIME: Duration = Duration::from_millis(250);

/// A request is sent again when nothing has come for this long. The makers' own clients wait as long.
pub const SILENCE_TIME: Duration = Duration::from_secs(10 * 60);
/// The silence doubles with each new try, up to this many times.
pub const SILENCE_DOUBLINGS: u32 = 2;
/// A stream that has only signs of life may last this many silences.
pub const SILENCES_WITH_PINGS: u32 = 4;
/// An attempt is held once a silence has taken one part in this many of the time that it had left.
pub const TIME_LEFT_IN_SILENCES: u32 = 20;
pub const SHORTEST_HELD_SILENCE: Duration = Duration::from_secs(1);
/// An attempt that ends in a silence of this length has met a provider's error.
pub const NOTED_SILENCE: Duration = Duration::from_secs(30);
/// A call waits this long for a provider that is down.
pub const OUTAGE_TIME: Duration = Duration::from_secs(60 * 60);
/// An attempt that has no time left to wait in still sits out one part in this many of that.
pub const SHORTEST_OUTAGES_IN_LONGEST: u32 = 12;

pub const RETRIES: u32 = 8;
/// This many of the retries may follow a reply that was paid for and lost.
pub const PAID_RETRIES: u32 = 4;
/// For a rate limit that a probe gets past: about an hour of backing off.
pub const RATE_LIMIT_RETRIES: u32 = 80;
/// For an address that has never answered, and is more likely wrong than down.
pub const RETRIES_BEFORE_FIRST_CONTACT: u32 = 1;
pub const FIRST_BACKOFF: Duration = Duration::from_secs(1);
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// The backoff between probes stops doubling here, so that the end of an outage is soon noticed.
pub const LONGEST_PROBE_BACKOFF_STEP: u32 = 4;
pub const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);
/// The length of a reply, where neither the agent nor the operator sets one.
pub const OUTPUT_TOKENS: u32 = 16_384;
/// The same when reasoning is asked for, which counts against it.
pub const REASONING_OUTPUT_TOKENS: u32 = 32_000;
pub const VISION_OUTPUT_TOKENS: u32 = 4096;
/// A budget that buys less than this is spent.
pub const LEAST_OUTPUT_TOKENS: u32 = 256;
/// A context that leaves less room than this is full.
pub const LEAST_ROOM_TOKENS: u32 = 1024;
pub const PROBE_OUTPUT_TOKENS: u32 = 16;
/// For a probe of the operator's settings, which may need room to think.
pub const TRIAL_OUTPUT_TOKENS: u32 = 2048;
/// Anthropic's smallest budget for thinking.
pub const LEAST_THINKING_TOKENS: u32 = 1024;
/// The shortest reply that has room for that.
pub const THINKING_REPLY_TOKENS: u32 = LEAST_THINKING_TOKENS + LEAST_OUTPUT_TOKENS;
/// What a model is taken to have written, for each second of a request whose reply was lost.
pub const LOST_TOKENS_A_SECOND: u64 = 100;

/// The text of a request: messages, tools and settings.
pub const REQUEST_TEXT_BYTES: u64 = 8 * MIB;
pub const MESSAGES: usize = 20_000;
pub const JSON_VALUES: usize = 250_000;
pub const TOOLS: usize = 128;
/// The providers allow 64, and the host adds a prefix.
pub const TOOL_NAME_BYTES: usize = 61;
pub const SETTINGS_BYTES: u64 = 256 * KIB;
pub const STOP_SEQUENCES: usize = 16;
/// How much of a provider's complaint is passed on.
pub const COMPLAINT_CHARACTERS: usize = 600;
/// An attempt keeps this much of one model's replies. The oldest goes first.
pub const KEPT_REPLY_BYTES: usize = 16 << 20;
/// An attempt remembers the provider's count of this many prompts.
pub const COUNTED_PROMPTS: usize = 64;
/// No model refuses a request of this size for being too large.
pub const SMALL_REQUEST_BYTES: usize = 4096;
/// These bound a whole reply or one event, a whole stream, and the body of an error.
pub const REPLY_BYTES: usize = 32 << 20;
pub const STREAM_BYTES: usize = 128 << 20;
pub const ERROR_BYTES: usize = 64 << 10;
/// This bounds the name of an extra model.
pub const ALIAS_BYTES: usize = 64;
pub const PRICE_FILE_BYTES: u64 = 4 * MIB;

pub const PICTURE_PIXELS: u64 = 100_000_000;
/// Anthropic scales anything longer down, and the others take this much.
pub const PICTURE_EDGE: u32 = 1568;
/// A picture that is larger than this as PNG goes as JPEG.
pub const PNG_BYTES: usize = 1 << 20;
/// Under Anthropic's 5 MB once it is in base64.
pub const FIGURE_BYTES: u64 = 3 * MIB + 512 * KIB;
pub const DECODE_TIME: Duration = Duration::from_secs(60);
pub const DECODE_MEMORY_BYTES: u64 = 2 * GIB;
