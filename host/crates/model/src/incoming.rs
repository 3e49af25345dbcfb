//! A reply arrives as server-sent events or, from a server that ignores `stream`, as one JSON value.

use serde_json::Value;

use super::api::Api;
use super::provider_error::{Kind, ProviderError};
use super::wire;
use crate::limits::{REPLY_BYTES, STREAM_BYTES};

/// The model's words come under these keys, in the events of one format or another.
const WRITTEN_KEYS: &[&str] = &["delta", "candidates", "choices"];

pub struct Incoming {
    api: Api,
    /// This is unknown until the first byte that is not white space.
    is_stream: Option<bool>,
    /// This holds the JSON so far, or the part of a stream's line that has come.
    unread: Vec<u8>,
    /// This holds the data lines of the event that is being read.
    data: Vec<u8>,
    bytes: usize,
    is_whole: bool,
    /// The stream has said that nothing follows.
    pub is_over: bool,
    /// This counts the events that were more than a sign of life.
    pub events: u64,
    /// This counts the bytes that the model is seen to have written.
    pub written: usize,
    /// This is the reply so far.
    pub body: Value,
}

impl Incoming {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            is_stream: None,
            unread: Vec::new(),
            data: Vec::new(),
            bytes: 0,
            is_whole: false,
            is_over: false,
            events: 0,
            written: 0,
            body: Value::Null,
        }
    }

    pub fn push(&mut self, mut bytes: &[u8]) -> Result<(), ProviderError> {
        self.bytes += bytes.len();
        if self.bytes > STREAM_BYTES || self.unread.len() + self.data.len() > REPLY_BYTES {
            return Err(ProviderError::new(Kind::Broken, "the reply is too large"));
        }
        if self.is_stream.is_none() {
            bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
            bytes = bytes.trim_ascii_start();
            let first = bytes.first();
            self.is_stream = first.map(|first| b":deir".contains(first));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unread.extend_from_slice(piece);
            if self.is_stream == Some(true) && piece.ends_with(b"\n") {
                self.read_line()?;
            }
        }
        Ok(())
    }

    /// An event is taken as soon as its data parses, since some servers leave out the blank line.
    fn read_line(&mut self) -> Result<(), ProviderError> {
        let line = std::mem::take(&mut self.unread);
        let line = line.trim_ascii_end();
        if line.is_empty() && !self.data.is_empty() {
            let message = "the stream has an event that is not JSON";
            return Err(ProviderError::new(Kind::Broken, message));
        }
        // llama.cpp has named an error in the place of `data`.
        if let Some(error) = line.strip_prefix(b"error:") {
            let error: Value = serde_json::from_slice(error).unwrap_or(true.into());
            return self.take(serde_json::json!({"error": error}));
        }
        match line.strip_prefix(b"data:").map(<[u8]>::trim_ascii) {
            Some(b"[DONE]") => {
                self.is_whole |= self.api == Api::OpenAiChat;
                self.is_over = true;
            }
            Some(data) => {
                self.data.extend_from_slice(data);
                if let Ok(event) = serde_json::from_slice(&self.data) {
                    self.data.clear();
                    self.take(event)?;
                }
            }
            None => {}
        }
        Ok(())
    }

    fn take(&mut self, event: Value) -> Result<(), ProviderError> {
        let error = ProviderError::within(&event);
        if event.is_object() && event["type"] != "ping" && event["type"] != "keepalive" {
            self.events += u64::from(error.is_none());
            let written = WRITTEN_KEYS.iter().map(|key| text_bytes(&event[key]));
            self.written += written.sum::<usize>();
            let is_last = event["type"] == "message_stop";
            self.is_whole |= wire::assemble(self.api, &mut self.body, event);
            self.is_over |= is_last || (self.is_whole && self.api == Api::OpenAiResponses);
        }
        error.map_or(Ok(()), Err)
    }

    /// Completes the body, once the response has ended.
    pub fn end(&mut self) -> Result<(), ProviderError> {
        if self.is_stream == Some(true) {
            self.read_line()?;
        } else {
            match serde_json::from_slice(&self.unread) {
                // Gemini streams a list, where a proxy has dropped the query that asks for events.
                Ok(Value::Array(events)) => {
                    events.into_iter().try_for_each(|one| self.take(one))?
                }
                Ok(body) => {
                    self.body = body;
                    return Ok(());
                }
                Err(error) if error.is_eof() && !self.unread.is_empty() => {}
                Err(_) => return Err(ProviderError::new(Kind::Transient, "the reply is not JSON")),
            }
        }
        if !self.is_whole {
            return Err(ProviderError::new(Kind::Broken, "the reply was cut short"));
        }
        wire::finish(self.api, &mut self.body);
        Ok(())
    }
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(values) => values.iter().map(text_bytes).sum(),
        Value::Object(fields) => {
            let is_label = |key: &str| matches!(key, "type" | "role" | "finish_reason");
            let fields = fields.iter().filter(|(key, _)| !is_label(key));
            let errors_apart = fields.filter(|(key, _)| *key != "error");
            errors_apart.map(|(_, value)| text_bytes(value)).sum()
        }
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STREAM: &str = ": waiting\r\n\r\n\
        data: {\"choices\": [{\"delta\": {\"content\": \"é\"}}]}\r\n\r\n\
        data:{\"choices\":\ndata: [{\"delta\": {\"content\": \"!\"}, \"finish_reason\": \"stop\"}]}\n\n";

    fn read(api: Api, bytes: &[u8], piece: usize) -> Result<String, Kind> {
        let mut incoming = Incoming::new(api);
        let pushed = bytes
            .chunks(piece)
            .try_for_each(|piece| incoming.push(piece));
        let ended = pushed.and_then(|()| incoming.end());
        let reply = ended.and_then(|()| wire::read(api, incoming.body));
        reply.map(|reply| reply.text).map_err(|error| error.kind)
    }

    #[test]
    fn a_stream_reads_the_same_however_it_is_split_and_is_no_reply_until_it_is_whole() {
        let bytes = STREAM.as_bytes();
        for size in 1..bytes.len() - 2 {
            assert_eq!(read(Api::OpenAiChat, bytes, size).unwrap(), "é!");
            assert_eq!(read(Api::OpenAiChat, &bytes[..size], 7), Err(Kind::Broken));
        }
    }

    fn any_event() -> impl Strategy<Value = Value> {
        let words = "type|choices|delta|message|content|tool_calls|index|usage|candidates|parts|\
            text|item|response|output|content_block|partial_json|message_start|message_delta|\
            content_block_start|content_block_delta|response\\.completed|finish_reason";
        let leaf = prop_oneof![words.prop_map(Value::from), (0..3).prop_map(Value::from)];
        leaf.prop_recursive(4, 40, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((words, inner), 0..8).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 128,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_stream_panics_the_host(events in prop::collection::vec(any_event(), 0..8)) {
            let lines = events.iter().map(|event| format!("data: {event}\n\n"));
            let stream = lines.collect::<String>() + "data: [DONE]\n\n";
            for api in [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic, Api::Gemini] {
                prop_assert_eq!(read(api, stream.as_bytes(), 1), read(api, stream.as_bytes(), 999));
            }
        }
    }
}
