//! The texts and figures of a message.

use proctor_core::transcript::chat::{Figure, Message};

pub fn contents(message: &Message) -> (Vec<&str>, &[Figure]) {
    match message {
        Message::System { text } => (vec![text], &[]),
        Message::User { text, figures } => (vec![text], figures),
        Message::Assistant(turn) => {
            let calls = turn.tool_calls.iter();
            let calls = calls.flat_map(|call| [&call.id, &call.name, &call.arguments]);
            let texts = calls.chain([&turn.text]).chain(&turn.id);
            (texts.map(String::as_str).collect(), &[])
        }
        Message::Tool(result) => (vec![&result.call_id, &result.content], &result.figures),
    }
}
