//! The conversation, kept within the model's context.

use crate::model::{Message, Request};

/// On the low side, since logs and numbers take more tokens than prose.
const BYTES_A_TOKEN: u64 = 3;
const MAX_RESULT_BYTES: usize = 16_000;
/// What is left of a result, or of a thought, once it is old.
const STUB_BYTES: usize = 400;
/// The system prompt and the task, which always stay.
const OPENING: usize = 2;
const MAX_NOTES: usize = 30;
const NOTE_BYTES: usize = 120;

pub struct History {
    request: Request,
    /// How large the request may grow, as far as is known.
    capacity: usize,
    task: String,
    /// One line for each of the latest calls whose turns were dropped.
    notes: Vec<String>,
}

impl History {
    pub fn new(request: Request, context_tokens: Option<u64>) -> Self {
        // A quarter of the context is left for the reply.
        let capacity = context_tokens
            .and_then(|tokens| (tokens / 4).checked_mul(3 * BYTES_A_TOKEN)?.try_into().ok());
        let task = match request.messages.last() {
            Some(Message::User(prompt)) => prompt.text.clone(),
            _ => String::new(),
        };
        Self {
            request,
            capacity: capacity.unwrap_or(usize::MAX),
            task,
            notes: Vec::new(),
        }
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn push(&mut self, message: Message) {
        self.request.messages.push(message);
    }

    /// Ends the conversation with this, in place of any remark that the model has yet to answer.
    pub fn end_with(&mut self, remark: &str) {
        if let [_, _, .., Message::User(_)] = self.request.messages[..] {
            self.request.messages.pop();
        }
        self.push(Message::user(remark));
    }

    /// How many bytes each result may have, in a turn with this many.
    pub fn room_for_result(&self, results: usize) -> usize {
        let whole_turn = (self.capacity / 4).min(4 * MAX_RESULT_BYTES);
        (whole_turn / results.max(1)).clamp(STUB_BYTES, MAX_RESULT_BYTES)
    }

    /// Shortens a history that has outgrown the context. It cuts deep, and so seldom, because any change loses the provider's cache.
    pub fn make_room(&mut self) -> bool {
        self.size() > self.capacity && self.shrink_to(self.capacity / 2)
    }

    /// For when the model has said that it does not fit. False if there is nothing left to cut.
    pub fn halve(&mut self) -> bool {
        let size = self.size();
        self.capacity = self.capacity.min(size / 10 * 9);
        if self.shrink_to(size / 2) {
            return true;
        }
        // Last of all goes the latest turn, which may be a huge call.
        if let Some(start) = self.turn_starts().first().copied() {
            self.drop_through(start, self.request.messages.len());
            return true;
        }
        let had_notes = !std::mem::take(&mut self.notes).is_empty();
        self.restate_task();
        had_notes
    }

    /// Takes back the model's last turn and its results, and tells the model why. False if it has had none.
    pub fn retract(&mut self, why: &str) -> bool {
        let Some(start) = self.turn_starts().pop() else {
            return false;
        };
        self.request.messages.truncate(start);
        self.push(Message::user(format!(
            "Your last turn was removed because the provider refused it ({}). Its calls may have run. Go on in another way.",
            clip(why, STUB_BYTES)
        )));
        true
    }

    /// Cuts old results down, then drops old turns, then cuts the latest results. Returns whether that saved anything.
    fn shrink_to(&mut self, target: usize) -> bool {
        let before = self.size();
        let latest = self.turn_starts().pop().unwrap_or(OPENING);
        self.stub_results(OPENING..latest, target);
        while self.size() > target
            && let [first, second, ..] = self.turn_starts()[..]
        {
            self.drop_through(first, second);
        }
        if self.size() > self.capacity {
            self.stub_results(OPENING..self.request.messages.len(), target);
        }
        self.size() < before
    }

    fn stub_results(&mut self, range: std::ops::Range<usize>, target: usize) {
        let mut size = self.size();
        for message in &mut self.request.messages[range] {
            if let Message::Tool(result) = message
                && size > target
                && result.content.len() > 2 * STUB_BYTES
            {
                let stub = clip(&result.content, STUB_BYTES);
                size -= result.content.len() - stub.len();
                result.content = stub;
            }
        }
    }

    /// Drops the turn at `start`, and all else between the opening and `end`, leaving a note of its calls.
    fn drop_through(&mut self, start: usize, end: usize) {
        if let Message::Assistant(reply) = &self.request.messages[start] {
            let notes = reply
                .tool_calls
                .iter()
                .map(|call| format!("{} {}", call.name, call.arguments));
            self.notes
                .extend(notes.map(|note| note[..note.floor_char_boundary(NOTE_BYTES)].to_owned()));
        }
        let kept = MAX_NOTES.min(self.capacity / 8 / NOTE_BYTES);
        self.notes.drain(..self.notes.len().saturating_sub(kept));
        self.request.messages.drain(OPENING..end);
        self.restate_task();
    }

    fn restate_task(&mut self) {
        let mut text = format!(
            "{}\n\nYou have already begun. Your earlier turns were removed to save room.",
            self.task
        );
        if !self.notes.is_empty() {
            text = format!(
                "{text} The last calls in them began:\n{}",
                self.notes.join("\n")
            );
        }
        self.request.messages[OPENING - 1] = Message::user(text);
    }

    /// A turn is a reply and all up to the next, so a call is never parted from its result.
    fn turn_starts(&self) -> Vec<usize> {
        let messages = self.request.messages.iter().enumerate();
        messages
            .filter(|(_, message)| matches!(message, Message::Assistant(_)))
            .map(|(index, _)| index)
            .collect()
    }

    fn size(&self) -> usize {
        let messages = self.request.messages.iter().map(|message| match message {
            Message::System(text) => text.len(),
            Message::User(prompt) => prompt.text.len(),
            Message::Tool(result) => result.call_id.len() + result.content.len(),
            Message::Assistant(reply) => {
                let calls = reply
                    .tool_calls
                    .iter()
                    .map(|call| call.id.len() + call.name.len() + call.arguments.len());
                reply.text.len() + calls.sum::<usize>()
            }
        });
        let tools = self
            .request
            .tools
            .iter()
            .map(|tool| tool.description.len() + tool.parameters.len());
        messages.chain(tools).sum()
    }
}

/// The head and tail of a text that is longer than `limit` bytes, and a count of the rest.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let (head, tail) = (
        text.floor_char_boundary(limit / 2),
        text.ceil_char_boundary(text.len() - limit / 2),
    );
    format!(
        "{}\n[{} bytes left out]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}
