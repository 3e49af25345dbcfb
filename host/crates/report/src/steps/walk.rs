//! Gathers a transcript's lines into steps.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;

use proctor_core::transcript::chat::{Message, Spend, Tool};
use proctor_core::transcript::{Call, Event, Line, Reader, Start, Stream};

use super::step::{Exchange, Step, StepKind};
use crate::limits::{OPEN_CALLS, SHOWN_TEXT_BYTES};

/// This is what is left of a transcript besides its steps.
#[derive(Default)]
pub struct Outline {
    pub start: Option<Start>,
    pub steps: usize,
    pub last_ms: u64,
    pub spend: Spend,
    /// This says why it could not be read to its end.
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

/// Returns every step, in order.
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
                let step = self.begin(line, ms, StepKind::Call(Box::new(exchange)));
                let twin = self.open.insert(id, step);
                twin.into_iter().for_each(&mut self.visit);
            }
            Event::Reply { id, result, .. } => {
                if let Some(mut step) = self.open.remove(&id) {
                    if let StepKind::Call(exchange) = &mut step.kind {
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
                let step = self.begin(line, ms, StepKind::Notice(text));
                (self.visit)(step);
            }
        }
    }

    fn begin(&mut self, line: u64, ms: u64, kind: StepKind) -> Step {
        self.printing.take().into_iter().for_each(&mut self.visit);
        self.outline.steps += 1;
        Step {
            number: self.outline.steps,
            ms,
            lines: vec![line],
            kind,
        }
    }

    /// An attempt's model calls run one at a time, so the oldest open one is the one being served.
    fn charge(&mut self, spend: Spend) {
        self.outline.spend += spend;
        for step in self.open.values_mut().take(OPEN_CALLS) {
            if let StepKind::Call(exchange) = &mut step.kind
                && matches!(exchange.call, Call::Chat(_) | Call::Ask { .. })
            {
                *exchange.spend.get_or_insert_default() += spend;
                return;
            }
        }
    }

    fn print(&mut self, line: u64, ms: u64, stream: Stream, text: String) {
        if let Some(step) = &mut self.printing
            && let StepKind::Print(same, printed) = &mut step.kind
            && *same == stream
            && printed.len() + text.len() <= SHOWN_TEXT_BYTES
        {
            printed.push_str(&text);
            step.lines.push(line);
        } else {
            self.printing = Some(self.begin(line, ms, StepKind::Print(stream, text)));
        }
    }
}
