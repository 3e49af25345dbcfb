//! Bounds on model calls, and on the pictures that go with them.

use std::num::NonZeroU32;
use std::time::Duration;

use proctor_core::limits::{GIB, KIB, MIB};

/// By default, a whole run has this many model requests in flight.
pub const CONCURRENT_REQUESTS: NonZeroU32 = NonZeroU32::new(64).unwrap();

pub const CONNECT_TIME: Duration = Duration::from_secs(20);
pub const REQUEST_TIME: Duration = Duration::from_secs(20 * 60);
pub const PROBE_TIME: Duration = Duration::from_secs(60);

pub const RETRIES: u32 = 8;
/// For a rate limit that a probe gets past: about an hour of backing off.
pub const RATE_LIMIT_RETRIES: u32 = 80;
/// For an address that has never answered, and is more likely wrong than down.
pub const RETRIES_BEFORE_FIRST_CONTACT: u32 = 1;
pub const FIRST_BACKOFF: Duration = Duration::from_secs(1);
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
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
pub const PROBE_PROMPT_TOKENS: u64 = 40;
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
/// Reasoning that is kept for one attempt. The oldest goes first.
pub const KEPT_REASONING_BYTES: usize = 8 << 20;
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
