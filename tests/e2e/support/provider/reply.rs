//! A test scripts each reply or fault.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Barrier;

/// The counts that a reply reports. No token is in two classes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    /// Gemini has no such class.
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub(super) kind: Kind,
    pub(super) text: String,
    /// Names and arguments.
    pub(super) calls: Vec<(String, String)>,
    pub(super) thought: Option<String>,
    pub(super) tokens: Option<Tokens>,
    pub(super) edits: Vec<(String, Value)>,
    pub(super) delay: Duration,
    pub(super) pace: Duration,
    pub(super) barrier: Option<Arc<Barrier>>,
    pub(super) cut: Option<(Cut, usize)>,
    pub(super) ignores_stream: bool,
    pub(super) headers: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Answer,
    Refusal,
    ContextFull,
    Error(u16),
    Raw(u16),
    Hung,
}

/// A reply that has begun can fail in these ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Reset,
    /// The response ends in good order, but too soon.
    End,
    /// Nothing more comes.
    Stall,
    /// The stream reports an overload.
    Error,
}

impl Cut {
    pub const ALL: [Self; 4] = [Self::Reset, Self::End, Self::Stall, Self::Error];
}

impl Reply {
    /// Like every answer, it reports 100 tokens of input and 20 of output.
    pub fn text(text: &str) -> Self {
        let tokens = Tokens {
            input: 100,
            output: 20,
            ..Tokens::default()
        };
        Self {
            text: text.to_owned(),
            ..Self::default()
        }
        .tokens(tokens)
    }

    /// Calls a tool by the name that the agent gave it.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::text("").and_call(tool, arguments)
    }

    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.to_owned(), arguments.to_string()));
        self
    }

    /// Arguments that are not JSON. Anthropic cannot send those, and sends `{}`. Gemini sends no call.
    pub fn malformed_call(tool: &str, arguments: &str) -> Self {
        Self {
            calls: vec![(tool.to_owned(), arguments.to_owned())],
            ..Self::text("")
        }
    }

    pub fn refusal() -> Self {
        Self::of(Kind::Refusal, "I cannot help with that.")
    }

    pub fn context_full() -> Self {
        Self::of(Kind::ContextFull, "")
    }

    /// An error in the provider's envelope. It asks for a retry at once, so that tests are quick.
    pub fn error(status: u16, message: &str) -> Self {
        Self::of(Kind::Error(status), message).header("retry-after-ms", "1")
    }

    pub fn rate_limited(retry_after_seconds: u64) -> Self {
        Self::of(Kind::Error(429), "Rate limit reached.")
            .header("retry-after", &retry_after_seconds.to_string())
    }

    /// Exactly this body, as a broken proxy might send.
    pub fn raw(status: u16, body: &str) -> Self {
        Self::of(Kind::Raw(status), body)
    }

    /// Exactly this body, with status 200 and never as a stream.
    pub fn json(body: Value) -> Self {
        Self::raw(200, &body.to_string()).header("content-type", "application/json")
    }

    /// Takes the request, and then resets the connection.
    pub fn broken() -> Self {
        Self::text("").cut(Cut::Reset, 0)
    }

    /// Takes the request, and never sends a byte.
    pub fn hung() -> Self {
        Self::of(Kind::Hung, "")
    }

    fn of(kind: Kind, text: &str) -> Self {
        Self {
            kind,
            ..Self::text(text)
        }
    }

    /// Adds text before the calls.
    pub fn saying(mut self, text: &str) -> Self {
        self.text = text.to_owned();
        self
    }

    /// Adds reasoning. Where the format signs it, the signature is `signed:THOUGHT`, which Gemini
    /// puts in base64.
    pub fn thinking(mut self, thought: &str) -> Self {
        self.thought = Some(thought.to_owned());
        self
    }

    pub fn tokens(mut self, tokens: Tokens) -> Self {
        self.tokens = Some(tokens);
        self
    }

    pub fn without_usage(mut self) -> Self {
        self.tokens = None;
        self
    }

    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Sets a field of the whole reply, by its JSON pointer. A stream carries it too.
    pub fn with(mut self, place: &str, value: Value) -> Self {
        self.edits.push((place.to_owned(), value));
        self
    }

    /// Waits this long before each event of the stream.
    pub fn paced(mut self, pace: Duration) -> Self {
        self.pace = pace;
        self
    }

    /// Is held back until as many requests are waiting as the barrier counts.
    pub fn meeting(mut self, barrier: &Arc<Barrier>) -> Self {
        self.barrier = Some(barrier.clone());
        self
    }

    /// Fails after this many events, or else just before the event that would complete the reply.
    pub fn cut(mut self, cut: Cut, events: usize) -> Self {
        self.cut = Some((cut, events));
        self
    }

    /// Comes as one JSON value, whatever the request asks for.
    pub fn unstreamed(mut self) -> Self {
        self.ignores_stream = true;
        self
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    /// A provider bills each reply that its model began, whether or not it arrives.
    pub(super) fn billed(&self) -> u64 {
        let has_run = matches!(self.kind, Kind::Answer | Kind::Refusal | Kind::Hung);
        let used = self.tokens.filter(|_| has_run).unwrap_or_default();
        used.input + used.cached + used.cache_write + used.output + used.reasoning
    }
}
