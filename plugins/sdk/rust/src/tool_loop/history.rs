//! The conversation, kept within the model's context.

use crate::json;
use crate::model::{Message, Reply, Request};

/// On the low side, since logs and numbers take more tokens than prose.
const BYTES_A_TOKEN: u64 = 3;
const MAX_RESULT_BYTES: usize = 16_000;
/// What is left of a result, or of a thought, once it is old.
const STUB_BYTES: usize = 400;
/// The system prompt and the task, which always stay.
const OPENING: usize = 2;
const MAX_NOTES: usize = 30;
const NOTE_BYTES: usize = 120;
/// The model is made to say this where a server would refuse a user's message.
const ACKNOWLEDGEMENT: &str = "Understood.";

#[derive(Clone)]
pub struct History {
    request: Request,
    /// This is None while the host chooses the length of a reply.
    reply_tokens: Option<u32>,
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
            reply_tokens: None,
            capacity: capacity.unwrap_or(usize::MAX),
            task,
            notes: Vec::new(),
        }
    }

    /// The roles are in the strictest order that servers demand: after the task, a user's message
    /// follows only a turn of the model's, and never a tool's result or another user's message.
    pub fn request(&self) -> Request {
        let mut messages = Vec::new();
        for message in &self.request.messages {
            if let (Some(Message::Tool(_) | Message::User(_)), Message::User(_)) =
                (messages.last(), message)
            {
                messages.push(Message::Assistant(Reply {
                    text: ACKNOWLEDGEMENT.into(),
                    tool_calls: Vec::new(),
                    id: None,
                    details: "{}".into(),
                }));
            }
            messages.push(message.clone());
        }
        let request = Request::new(messages).with_tools(self.request.tools.clone());
        match self.reply_tokens {
            Some(tokens) => request.with_settings(&json!({"max_tokens": tokens})),
            None => request,
        }
    }

    /// False if a reply is already held to this many tokens.
    pub fn limit_reply(&mut self, tokens: u32) -> bool {
        let is_shorter = self.reply_tokens.is_none_or(|limit| tokens < limit);
        if is_shorter {
            self.reply_tokens = Some(tokens);
        }
        is_shorter
    }

    pub fn lift_reply_limit(&mut self) {
        self.reply_tokens = None;
    }

    /// Adds a user's message, or adds to one that the model has yet to answer.
    pub fn remark(&mut self, text: &str) {
        match &mut self.request.messages[..] {
            [_, _, .., Message::User(last)] => last.text = format!("{}\n\n{text}", last.text),
            _ => self.push(Message::user(text)),
        }
    }

    pub fn push(&mut self, message: Message) {
        self.request.messages.push(message);
    }

    /// Ends the conversation with this, in place of any remark that the model has yet to answer.
    pub fn end_with(&mut self, remark: &str) {
        self.request.messages.truncate(self.end_of_turns());
        self.remark(remark);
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
            self.drop_through(start, self.end_of_turns());
            return true;
        }
        let had_notes = !std::mem::take(&mut self.notes).is_empty();
        self.restate_task();
        had_notes
    }

    /// Takes back the model's last turn and its results. False if it has had none.
    pub fn take_back_turn(&mut self) -> bool {
        let (start, end) = (self.turn_starts().pop(), self.end_of_turns());
        start.is_some_and(|start| self.request.messages.drain(start..end).count() > 0)
    }

    /// Drops every turn, and leaves no note of their calls. False if there was nothing to drop.
    pub fn start_over(&mut self) -> bool {
        let end = self.end_of_turns();
        if end == OPENING {
            return false;
        }
        self.request.messages.drain(OPENING..end);
        self.notes.clear();
        self.restate_task();
        true
    }

    /// Cuts old results down, and then drops old turns. Returns whether that saved anything.
    pub fn shrink_old_turns(&mut self, target: usize) -> bool {
        let before = self.size();
        let latest = self.turn_starts().pop().unwrap_or(OPENING);
        self.stub_results(OPENING..latest, target);
        while self.size() > target
            && let [first, second, ..] = self.turn_starts()[..]
        {
            self.drop_through(first, second);
        }
        self.size() < before
    }

    /// Leaves a quarter of each long result of the latest turn. False if none is long.
    pub fn cut_latest_results(&mut self) -> bool {
        let before = self.size();
        let latest = self.turn_starts().pop().unwrap_or(OPENING);
        for message in &mut self.request.messages[latest..] {
            if let Message::Tool(result) = message
                && result.content.len() > 2 * STUB_BYTES
            {
                result.content = clip(&result.content, result.content.len() / 4);
            }
        }
        self.size() < before
    }

    /// Shrinks the old turns, and then cuts the latest results. Returns whether that saved anything.
    fn shrink_to(&mut self, target: usize) -> bool {
        let before = self.size();
        self.shrink_old_turns(target);
        if self.size() > self.capacity {
            self.stub_results(OPENING..self.request.messages.len(), target);
        }
        self.size() < before
    }

    /// A remark that the model has yet to answer comes after this, and outlives any turn.
    fn end_of_turns(&self) -> usize {
        let is_remark = matches!(self.request.messages[..], [_, _, .., Message::User(_)]);
        self.request.messages.len() - usize::from(is_remark)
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

    pub fn size(&self) -> usize {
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
