//! Holds each message once, though every request to a model repeats all the earlier ones.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use super::Event;
use super::call::StoredChat;
use super::chat::ChatRequest;

#[derive(Default)]
pub struct Conversation {
    messages: Numbering,
    tools: Numbering,
}

impl Conversation {
    /// Follows a transcript as it is read, to number things as its writer did.
    pub fn learn(&mut self, event: &Event) {
        match event {
            Event::Message { message } => drop(self.messages.number(message, || ())),
            Event::Tools { tools } => drop(self.tools.number(tools, || ())),
            _ => {}
        }
    }

    /// Adds to `unseen` the events that must be recorded ahead of the request.
    pub fn store(&mut self, request: &ChatRequest, unseen: &mut Vec<Event>) -> StoredChat {
        let tools = (!request.tools.is_empty()).then(|| {
            self.tools.number(&request.tools, || {
                let tools = request.tools.clone();
                unseen.push(Event::Tools { tools });
            })
        });
        let mut messages: Vec<Range<usize>> = Vec::new();
        for message in &request.messages {
            let number = self.messages.number(message, || {
                let message = message.clone();
                unseen.push(Event::Message { message });
            });
            match messages.last_mut() {
                Some(stretch) if stretch.end == number => stretch.end += 1,
                _ => messages.push(number..number + 1),
            }
        }
        StoredChat {
            messages,
            tools,
            settings: request.settings.clone(),
        }
    }
}

/// The hash is keyed, so that an agent cannot pass off one message as another.
#[derive(Default)]
struct Numbering(HashMap<u64, usize>);

impl Numbering {
    fn number(&mut self, item: &impl Hash, if_new: impl FnOnce()) -> usize {
        let (hash, next) = (self.0.hasher().hash_one(item), self.0.len());
        *self.0.entry(hash).or_insert_with(|| {
            if_new();
            next
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::chat::Message;

    fn request(texts: &[&str]) -> ChatRequest {
        let message = |text: &&str| Message::System {
            text: text.to_string(),
        };
        ChatRequest {
            messages: texts.iter().map(message).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn a_request_that_drops_its_middle_stores_only_what_is_new() {
        let (mut conversation, mut events) = (Conversation::default(), Vec::new());
        conversation.store(&request(&["a", "b", "c", "d"]), &mut events);
        let stored = conversation.store(&request(&["a", "c", "d", "e"]), &mut events);
        assert_eq!(stored.messages, [0..1, 2..5]);
        assert_eq!(events.len(), 5);
    }
}
