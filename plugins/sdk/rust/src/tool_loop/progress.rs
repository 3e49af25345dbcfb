//! Whether the loop can afford to go on, and whether it is getting anywhere.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::Value;
use crate::model::{Reply, ToolCall};
use crate::task::Budget;

/// How many turns the model is left in which to write its report.
const CLOSING_TURNS: u32 = 3;
const MAX_RESERVED_SECONDS: u64 = 180;
/// Allows for what the closing turns add to the conversation.
const RESERVE_GROWTH: f64 = 1.5;
pub const BUDGET_LOW: &str = "The budget is nearly spent.";

pub struct Allowance {
    start: Budget,
    previous: Budget,
    now: Budget,
    /// The host makes no call with less than this left, however cheap the cache would make it.
    reserve_usd: f64,
    turns_left: u32,
    stuck: bool,
    warned: bool,
}

impl Allowance {
    pub fn new(start: Budget, turns: u32) -> Self {
        Self {
            start,
            previous: start,
            now: start,
            reserve_usd: 0.0,
            turns_left: turns,
            stuck: false,
            warned: false,
        }
    }

    pub fn take_turn(&mut self) -> bool {
        self.turns_left
            .checked_sub(1)
            .map(|left| self.turns_left = left)
            .is_some()
    }

    pub fn update(&mut self, now: Budget) {
        self.previous = std::mem::replace(&mut self.now, now);
    }

    pub fn note(&mut self, reply: &Reply) {
        let details: Value = reply.details.parse().unwrap_or_default();
        self.reserve_usd = details["reserve_usd"].as_f64().unwrap_or(0.0);
    }

    pub fn has_warned(&self) -> bool {
        self.warned
    }

    /// For a warning that could not wait for `warning`.
    pub fn mark_warned(&mut self) {
        self.warned = true;
    }

    /// Leaves only the closing turns.
    pub fn cut_short(&mut self) {
        self.stuck = true;
        self.turns_left = self.turns_left.min(CLOSING_TURNS);
    }

    /// Time that no command may use, so that a report can still be written.
    pub fn reserved_seconds(&self) -> u64 {
        MAX_RESERVED_SECONDS.min(self.start.seconds / 10)
    }

    /// Given once, when only the closing turns can still be afforded.
    pub fn warning(&mut self) -> Option<&'static str> {
        // Each turn costs more than the one before, hence the extra one.
        let runs_low = |amount: fn(&Budget) -> Option<f64>, reserve: f64| {
            let amounts = amount(&self.previous).zip(amount(&self.now));
            amounts.is_some_and(|(previous, now)| {
                now < (previous - now) * f64::from(CLOSING_TURNS + 1) + reserve * RESERVE_GROWTH
            })
        };
        let warning = if self.warned {
            return None;
        } else if self.stuck {
            "The same calls keep giving the same results."
        } else if self.now.seconds <= self.reserved_seconds() {
            "The time is nearly up."
        } else if runs_low(|budget| budget.usd, self.reserve_usd)
            || runs_low(|budget| Some(budget.tokens? as f64), 0.0)
        {
            BUDGET_LOW
        } else if self.turns_left < CLOSING_TURNS {
            "The turns are nearly used up."
        } else {
            return None;
        };
        self.warned = true;
        Some(warning)
    }
}

/// The latest calls with their results. A window finds short cycles as well as plain repetition.
#[derive(Default)]
pub struct Repeats {
    recent: VecDeque<u64>,
    stuck: bool,
}

impl Repeats {
    const WINDOW: usize = 24;
    const REMARK_AT: usize = 3;
    const STUCK_AT: usize = 8;
    /// A turn whose calls took this long may be waiting for a job, and is not counted.
    const WAITING_SECONDS: u64 = 20;

    /// What to add to this result.
    pub fn remark(&mut self, call: &ToolCall, result: &str, seconds: u64) -> &'static str {
        if seconds >= Self::WAITING_SECONDS {
            return "";
        }
        let mut hasher = DefaultHasher::new();
        let arguments = call
            .parse_arguments()
            .map_or(call.arguments.clone(), |parsed| parsed.to_string());
        (&call.name, arguments, result).hash(&mut hasher);
        let action = hasher.finish();
        self.recent.truncate(Self::WINDOW - 1);
        self.recent.push_front(action);
        let times = self
            .recent
            .iter()
            .filter(|&&earlier| earlier == action)
            .count();
        self.stuck |= times >= Self::STUCK_AT;
        if times < Self::REMARK_AT {
            return "";
        }
        "\n[You have made this same call several times, with the same result. Do something different.]"
    }

    pub fn is_stuck(&self) -> bool {
        self.stuck
    }
}

/// The latest replies that made no call.
#[derive(Default)]
pub struct Idleness {
    idle: u32,
    garbled: u32,
}

impl Idleness {
    const MOST_IDLE: u32 = 3;
    /// A model whose call the provider could not parse is still trying, so it gets more turns.
    const MOST_GARBLED: u32 = 8;

    /// Counts a reply, and says whether the model is now taken to have stopped.
    pub fn has_stopped(&mut self, made_no_call: bool, is_garbled: bool) -> bool {
        match (made_no_call, is_garbled) {
            (false, _) => *self = Self::default(),
            (true, false) => self.idle += 1,
            (true, true) => self.garbled += 1,
        }
        self.idle == Self::MOST_IDLE || self.garbled == Self::MOST_GARBLED
    }
}
