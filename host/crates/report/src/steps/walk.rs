//! Gathers a transcript's lines into steps.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::path::Path;

use proctor_core::failure::CallError;
use proctor_core::transcript::chat::{Message, Spend, Tool, ToolResult};
use proctor_core::transcript::{
    Call, Event, Line, Origin, Output, Reader, Reply, Start, StoredCall, StoredReply, Stream,
};
use serde_json::Value;

use super::conversations::Conversations;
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

/// Visits each step once it is whole, so steps come out of order. It holds only those that may
/// still grow. A transcript that has not begun has no steps.
pub fn walk(path: &Path, mut visit: impl FnMut(Step)) -> Outline {
    let mut walk = Walk::default();
    if path.exists() {
        let read = Reader::open(path).and_then(|reader| {
            (0..).zip(reader).try_for_each(|(index, line)| {
                walk.take(index, line?);
                walk.whole.drain(..).for_each(&mut visit);
                Ok(())
            })
        });
        walk.outline.damage = read.err();
    }
    let mut unanswered = walk.open.values_mut().filter_map(exchange_of);
    if let Some(exchange) = unanswered.find(|exchange| asks_a_model(&exchange.call)) {
        exchange.spend = walk.unclaimed;
    }
    let rest = walk.open.into_values().chain(walk.acting.into_values());
    let rest = rest.chain(walk.repeatable.into_values());
    rest.chain(walk.printing).for_each(visit);
    walk.outline
}

/// Returns every step, in order.
pub fn read(path: &Path) -> (Outline, Vec<Step>) {
    let mut steps = Vec::new();
    let outline = walk(path, |step| steps.push(step));
    steps.sort_by_key(|step| step.number);
    (outline, steps)
}

#[derive(Default)]
struct Walk {
    outline: Outline,
    is_program: bool,
    whole: Vec<Step>,
    /// These calls have not returned. The key is the call's id.
    open: BTreeMap<u64, Step>,
    /// A program has yet to send the results of these turns' tool calls. The key is the step's number.
    acting: BTreeMap<usize, Step>,
    /// These are refusals and notices, by their words.
    repeatable: HashMap<String, Step>,
    /// Prints that follow one another are one step.
    printing: Option<Step>,
    /// The next call is the first to send these, each with its line.
    messages: Vec<(u64, Message)>,
    tools: Vec<Tool>,
    /// Calls overlap, but each is charged just before its reply is written.
    unclaimed: Option<Spend>,
    conversations: Conversations,
}

impl Walk {
    fn take(&mut self, line: u64, Line { ms, event }: Line) {
        self.outline.last_ms = ms;
        match event {
            Event::Start(start) => {
                let details = serde_json::from_str::<Value>(&start.assignment.details);
                self.is_program = details.is_ok_and(|details| details["program"].is_object());
                self.outline.start = Some(start);
            }
            Event::Message { message } => self.message(line, message),
            Event::Tools { tools } => self.tools = tools,
            // An agent may look at its budget every turn, and that does nothing.
            Event::Call {
                call: Call::Remaining,
                ..
            }
            | Event::End { .. } => {}
            Event::Call { id, origin, call } => self.call(line, ms, id, origin, call),
            Event::Reply { id, result, .. } => {
                if let Some(mut step) = self.open.remove(&id) {
                    step.lines.push(line);
                    self.reply(step, ms, result);
                }
            }
            Event::Spend(spend) => {
                self.outline.spend += spend;
                *self.unclaimed.get_or_insert_default() += spend;
            }
            Event::Print { stream, text } => self.print(line, ms, stream, text),
            Event::Notice { text } => {
                let step = self.begin(line, ms, StepKind::Notice(text.clone()));
                self.fold(text, step);
            }
        }
    }

    fn begin(&mut self, line: u64, ms: u64, kind: StepKind) -> Step {
        self.whole.extend(self.printing.take());
        self.outline.steps += 1;
        Step {
            number: self.outline.steps,
            ms,
            lines: vec![line],
            kind,
            times: 1,
            sub_agent: None,
        }
    }

    /// A step that is left out gives its number back, unless another has begun since.
    fn leave_out(&mut self, step: &Step) {
        self.outline.steps -= usize::from(step.number == self.outline.steps);
    }

    fn fold(&mut self, words: String, step: Step) {
        if let Some(first) = self.repeatable.get_mut(&words) {
            first.times += 1;
            self.leave_out(&step);
        } else if self.repeatable.len() < OPEN_CALLS {
            self.repeatable.insert(words, step);
        } else {
            self.whole.push(step);
        }
    }

    fn message(&mut self, line: u64, message: Message) {
        let unplaced = match self.conversations.sent(message) {
            Some(Message::Tool(result)) => self.place(line, result).map(Message::Tool),
            other => other,
        };
        (self.messages).extend(unplaced.map(|message| (line, message)));
    }

    /// Puts a result with the call that it answers. Returns it if no turn is waiting for it.
    fn place(&mut self, line: u64, result: ToolResult) -> Option<ToolResult> {
        let number = self.conversations.step_of(&result.call_id);
        let Some(mut step) = number.and_then(|number| self.acting.remove(&number)) else {
            return Some(result);
        };
        step.lines.push(line);
        if let Some(exchange) = exchange_of(&mut step) {
            exchange.tool_results.push(result);
        }
        self.await_results(step);
        None
    }

    fn await_results(&mut self, step: Step) {
        if let StepKind::Call(exchange) = &step.kind
            && let Some(Ok(Reply::Turn(turn))) = &exchange.result
            && exchange.tool_results.len() < turn.tool_calls.len()
        {
            self.acting.insert(step.number, step);
            if self.acting.len() > OPEN_CALLS {
                (self.whole).extend(self.acting.pop_first().map(|(_, oldest)| oldest));
            }
        } else {
            self.whole.push(step);
        }
    }

    fn call(&mut self, line: u64, ms: u64, id: u64, origin: Origin, call: StoredCall) {
        let (lines, messages): (Vec<_>, Vec<_>) = take(&mut self.messages).into_iter().unzip();
        let sub_agent = match (&call, origin) {
            (Call::Chat(chat), Origin::Container) => self.conversations.speaker(chat, &messages),
            _ => None,
        };
        let exchange = Exchange {
            origin,
            is_program: self.is_program && matches!(call, Call::Exec { .. }),
            call,
            messages,
            tools: take(&mut self.tools),
            result: None,
            tool_results: Vec::new(),
            took_ms: None,
            spend: None,
        };
        let mut step = self.begin(line, ms, StepKind::Call(Box::new(exchange)));
        step.lines.extend(lines);
        step.sub_agent = sub_agent;
        self.whole.extend(self.open.insert(id, step));
    }

    fn reply(&mut self, mut step: Step, ms: u64, mut result: Result<StoredReply, CallError>) {
        let StepKind::Call(exchange) = &mut step.kind else {
            return;
        };
        if let (true, Ok(Reply::Output(output))) = (exchange.is_program, &mut result) {
            *output = Output {
                exit_code: output.exit_code,
                ..Output::default()
            };
        }
        if asks_a_model(&exchange.call) {
            exchange.spend = self.unclaimed.take();
        }
        exchange.took_ms = Some(ms.saturating_sub(step.ms));
        let is_bare = exchange.messages.is_empty() && exchange.spend.is_none();
        match (exchange.origin, &*exchange.result.insert(result)) {
            (Origin::Container, Ok(Reply::Turn(turn))) => {
                (self.conversations).replied(step.number, &step.sub_agent, turn);
                self.await_results(step);
            }
            // The picture is shown in the message that brought it.
            (Origin::Container, Ok(Reply::Figure(_))) => self.leave_out(&step),
            (Origin::Container, Err(error)) if is_bare => {
                let words = format!("{:?} {error}", exchange.call);
                self.fold(words, step);
            }
            _ => self.whole.push(step),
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

fn exchange_of(step: &mut Step) -> Option<&mut Exchange> {
    match &mut step.kind {
        StepKind::Call(exchange) => Some(exchange),
        StepKind::Print(..) | StepKind::Notice(_) => None,
    }
}

fn asks_a_model(call: &StoredCall) -> bool {
    matches!(call, Call::Chat(_) | Call::Ask { .. })
}
