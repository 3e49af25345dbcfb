//! This module shows where a call departs from the recorded one, however long both are.

use std::path::Path;

use anyhow::Result;
use proctor_core::transcript::chat::ChatRequest;
use proctor_core::transcript::{Blobs, Call, Event, Reader, StoredCall, StoredChat};

use crate::limits::DIFFERENCE_BYTES;

/// Describes the call that was made, and the recorded one. `stored` is the former as a transcript
/// would have it.
pub fn describe(
    made: &Call,
    [stored, recorded]: [&StoredCall; 2],
    transcript: &Path,
    blobs: &Blobs,
) -> Result<[String; 2]> {
    // A long file and a message are stored by reference, which says nothing of what differs.
    match (made, stored, recorded) {
        (
            Call::Write { path, contents },
            _,
            Call::Write {
                path: recorded_path,
                contents: recorded,
            },
        ) if path == recorded_path => {
            let texts = excerpts([contents, &recorded.bytes(blobs)?]);
            return Ok(texts.map(|text| format!("a write to {path:?} of `{text}`")));
        }
        (Call::Chat(request), Call::Chat(stored), Call::Chat(recorded)) => {
            if let Some(texts) = in_messages(request, [stored, recorded], transcript)? {
                return Ok(texts);
            }
        }
        _ => {}
    }
    let (stored, recorded) = (serde_json::to_vec(stored)?, serde_json::to_vec(recorded)?);
    Ok(excerpts([&stored, &recorded]))
}

/// Returns None if they agree in all the messages that both have.
fn in_messages(
    request: &ChatRequest,
    chats: [&StoredChat; 2],
    transcript: &Path,
) -> Result<Option<[String; 2]>> {
    let [made, recorded] = chats.map(|chat| chat.messages.iter().cloned().flatten());
    let mut pairs = made.zip(recorded).zip(&request.messages).enumerate();
    let Some((index, ((_, number), made))) = pairs.find(|(_, ((now, was), _))| now != was) else {
        return Ok(None);
    };
    let lines = Reader::open(transcript)?.map_while(|line| line.ok());
    let mut messages = lines.filter_map(|line| match line.event {
        Event::Message { message } => Some(message),
        _ => None,
    });
    let Some(recorded) = messages.nth(number) else {
        return Ok(None);
    };
    let (made, recorded) = (serde_json::to_vec(made)?, serde_json::to_vec(&recorded)?);
    let label = |text| format!("a chat whose message {} is {text}", index + 1);
    Ok(Some(excerpts([&made, &recorded]).map(label)))
}

/// Shows each from a little before the first byte that differs.
fn excerpts([one, other]: [&[u8]; 2]) -> [String; 2] {
    let same = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let [before, after] = DIFFERENCE_BYTES;
    [one, other].map(|bytes| {
        let (start, end) = (same.saturating_sub(before), bytes.len().min(same + after));
        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        let text = String::from_utf8_lossy(&bytes[start..end]).replace('\n', "\\n");
        format!("{}{text}{}", mark(start > 0), mark(end < bytes.len()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proctor_core::transcript::Conversation;
    use proctor_core::transcript::chat::Message;

    #[test]
    fn the_first_message_that_differs_is_shown() {
        let request = |last: &str| ChatRequest {
            messages: ["same", last]
                .map(|text| Message::System { text: text.into() })
                .into(),
            ..Default::default()
        };
        let (mut conversation, mut events) = (Conversation::default(), Vec::new());
        let recorded = Call::Chat(conversation.store(&request("before"), &mut events));
        let stored = Call::Chat(conversation.store(&request("after"), &mut Vec::new()));

        let folder = tempfile::tempdir().unwrap();
        let transcript = folder.path().join("events.jsonl");
        let line = |event| {
            serde_json::to_string(&proctor_core::transcript::Line { ms: 0, event }).unwrap() + "\n"
        };
        let lines: String = events.into_iter().map(line).collect();
        std::fs::write(&transcript, lines).unwrap();
        let (made, blobs) = (
            Call::Chat(request("after")),
            Blobs::at(folder.path().into()),
        );
        let [made, recorded] = describe(&made, [&stored, &recorded], &transcript, &blobs).unwrap();
        assert!(
            made.contains("message 2") && made.contains("after"),
            "{made}"
        );
        assert!(recorded.contains("before"), "{recorded}");
    }
}
