//! A transcript as a reader takes it: each call together with what came of it.

mod account;
mod figure;

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;

pub use account::{Account, Part, Tone};
pub use figure::Figure;

use crate::limits::{OPEN_CALLS, SHOWN_TEXT_BYTES};
use proctor_core::failure::CallError;
use proctor_core::transcript::chat::{Message, Spend, Tool};
use proctor_core::transcript::{
    Call, Event, Line, Origin, Reader, Start, StoredCall, StoredReply, Stream,
};

pub struct Step {
    /// From 1.
    pub number: usize,
    /// Since the transcript began.
    pub ms: u64,
    /// The transcript's lines that it came from, counted from 0.
    pub lines: Vec<u64>,
    pub deed: Deed,
}

pub enum Deed {
    Call(Box<Exchange>),
    Print(Stream, String),
    Notice(String),
}

pub struct Exchange {
    pub origin: Origin,
    pub call: StoredCall,
    /// What a request to a model was the first to send, less the model's own earlier turns.
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// None for a call that has not returned.
    pub result: Option<Result<StoredReply, CallError>>,
    pub took_ms: Option<u64>,
    pub spend: Option<Spend>,
}

/// What is left of a transcript besides its steps.
#[derive(Default)]
pub struct Outline {
    pub start: Option<Start>,
    pub steps: usize,
    pub last_ms: u64,
    pub spend: Spend,
    /// Why it could not be read to its end.
    pub damage: Option<anyhow::Error>,
}

/// Visits each step once it is whole, so calls that overlap come out of order. It holds only the
/// calls that are open. A transcript that has not begun has no steps.
pub fn walk(path: &Path, visit: impl FnMut(Step)) -> Outline {
    let mut walk = Walk {
        visit,
        outline: Outline::default(),
        open: BTreeMap::new(),
        printing: None,
        messages: Vec::new(),
        tools: Vec::new(),
    };
    if path.exists() {
        let read = Reader::open(path).and_then(|reader| {
            (0..).zip(reader).try_for_each(|(index, line)| {
                walk.take(index, line?);
                Ok(())
            })
        });
        walk.outline.damage = read.err();
    }
    let rest = walk.open.into_values().chain(walk.printing);
    rest.for_each(walk.visit);
    walk.outline
}

/// Every step, in order.
pub fn read(path: &Path) -> (Outline, Vec<Step>) {
    let mut steps = Vec::new();
    let outline = walk(path, |step| steps.push(step));
    steps.sort_by_key(|step| step.number);
    (outline, steps)
}

struct Walk<Visit> {
    visit: Visit,
    outline: Outline,
    open: BTreeMap<u64, Step>,
    /// Prints that follow one another are one step.
    printing: Option<Step>,
    messages: Vec<Message>,
    tools: Vec<Tool>,
}

impl<Visit: FnMut(Step)> Walk<Visit> {
    fn take(&mut self, line: u64, Line { ms, event }: Line) {
        self.outline.last_ms = ms;
        match event {
            Event::Start(start) => self.outline.start = Some(start),
            Event::Message { message } => match message {
                Message::Assistant(turn) if turn.id.is_some() => {}
                message => self.messages.push(message),
            },
            Event::Tools { tools } => self.tools = tools,
            // An agent may look at its budget every turn, and that does nothing.
            Event::Call {
                call: Call::Remaining,
                ..
            }
            | Event::End { .. } => {}
            Event::Call { id, origin, call } => {
                let exchange = Exchange {
                    origin,
                    call,
                    messages: take(&mut self.messages),
                    tools: take(&mut self.tools),
                    result: None,
                    took_ms: None,
                    spend: None,
                };
                let step = self.begin(line, ms, Deed::Call(Box::new(exchange)));
                let twin = self.open.insert(id, step);
                twin.into_iter().for_each(&mut self.visit);
            }
            Event::Reply { id, result, .. } => {
                if let Some(mut step) = self.open.remove(&id) {
                    if let Deed::Call(exchange) = &mut step.deed {
                        exchange.result = Some(result);
                        exchange.took_ms = Some(ms.saturating_sub(step.ms));
                    }
                    step.lines.push(line);
                    (self.visit)(step);
                }
            }
            Event::Spend(spend) => self.charge(spend),
            Event::Print { stream, text } => self.print(line, ms, stream, text),
            Event::Notice { text } => {
                let step = self.begin(line, ms, Deed::Notice(text));
                (self.visit)(step);
            }
        }
    }

    fn begin(&mut self, line: u64, ms: u64, deed: Deed) -> Step {
        self.printing.take().into_iter().for_each(&mut self.visit);
        self.outline.steps += 1;
        Step {
            number: self.outline.steps,
            ms,
            lines: vec![line],
            deed,
        }
    }

    /// An attempt's model calls take turns, so the oldest open one is the one being served.
    fn charge(&mut self, spend: Spend) {
        self.outline.spend += spend;
        for step in self.open.values_mut().take(OPEN_CALLS) {
            if let Deed::Call(exchange) = &mut step.deed
                && matches!(exchange.call, Call::Chat(_) | Call::Ask { .. })
            {
                *exchange.spend.get_or_insert_default() += spend;
                return;
            }
        }
    }

    fn print(&mut self, line: u64, ms: u64, stream: Stream, text: String) {
        if let Some(step) = &mut self.printing
            && let Deed::Print(same, printed) = &mut step.deed
            && *same == stream
            && printed.len() + text.len() <= SHOWN_TEXT_BYTES
        {
            printed.push_str(&text);
            step.lines.push(line);
        } else {
            self.printing = Some(self.begin(line, ms, Deed::Print(stream, text)));
        }
    }
}
