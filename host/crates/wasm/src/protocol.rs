//! What the host and a plugin's process say to each other.
//!
//! A frame is a length of four bytes, a line of JSON with an instance's number and a message, and
//! then any file contents that the message carries. Both ends are always the same build.

use std::time::Duration;

use anyhow::{Result, ensure};
use proctor_core::text::count_json_values;
use proctor_core::transcript::chat::ChatRequest;
use proctor_core::transcript::{Call, CallResult, Reply, Start, Stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bindings::grader::proctor::eval::grading::{Submission, Verdict};
use crate::limits::{BATCH_REQUESTS, CALL_BYTES, FRAME_VALUES, PRINT_BYTES};

#[derive(Serialize, Deserialize)]
pub enum HostMessage {
    Run(Start),
    Grade(Submission),
    /// A call has one result, and a batch has one for each request.
    Results(Vec<CallResult>),
    Wake,
    Cancel,
}

/// An agent that has escaped Wasmtime can send any of these. So none can name a `Stop` or a `Fault`.
#[derive(Debug, Serialize, Deserialize)]
pub enum GuestMessage {
    /// The first message, and only the first.
    Loaded(Result<Description, String>),
    Call(Call),
    ChatBatch(Vec<ChatRequest>),
    Print(Stream, String),
    Sleep(Duration),
    Ended(End, Usage),
}

/// What a component imports, and whether it links in each world that it exports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// Each imported interface, with the functions that the plugin takes from it.
    pub imports: Vec<(String, Vec<String>)>,
    pub agent: Option<Result<(), String>>,
    pub grader: Option<Result<(), String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum End {
    /// An agent returns no verdicts.
    Returned(Vec<Verdict>),
    Failed(String),
    MemoryLimit,
    /// The system refused something that any instance needs, such as address space.
    NotStarted(String),
}

/// Figures for the debug log.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub start_microseconds: u64,
    pub memory_bytes: usize,
}

pub trait Message: Serialize + DeserializeOwned {
    /// The bytes that travel after the JSON, in which they would be slow and large.
    fn contents(&mut self) -> Option<&mut Vec<u8>>;
}

impl Message for HostMessage {
    fn contents(&mut self) -> Option<&mut Vec<u8>> {
        let Self::Results(results) = self else {
            return None;
        };
        match &mut results.first_mut()?.result {
            Ok(Reply::Contents(bytes)) => Some(bytes),
            _ => None,
        }
    }
}

impl Message for GuestMessage {
    fn contents(&mut self) -> Option<&mut Vec<u8>> {
        match self {
            Self::Call(Call::Write { contents, .. }) => Some(contents),
            _ => None,
        }
    }
}

impl GuestMessage {
    /// Holds a message to the bounds that an honest process keeps by itself.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Call(Call::Write { contents, .. }) => {
                ensure!(contents.len() as u64 <= CALL_BYTES, "a write is too large");
            }
            Self::ChatBatch(requests) => ensure!(
                (1..=BATCH_REQUESTS).contains(&requests.len()),
                "a batch is empty or too long"
            ),
            // A piece holds up to two writes, and each bad byte becomes a character of three.
            Self::Print(_, text) => ensure!(text.len() <= 6 * PRINT_BYTES, "a line is too long"),
            _ => {}
        }
        Ok(())
    }
}

pub fn encode(instance: u64, mut message: impl Message) -> Vec<u8> {
    let contents = message.contents().map(std::mem::take);
    let mut frame = vec![0; 4];
    serde_json::to_writer(&mut frame, &(instance, message)).expect("plain data");
    frame.push(b'\n');
    frame.extend(contents.unwrap_or_default());
    let length = u32::try_from(frame.len() - 4).unwrap_or(u32::MAX);
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame
}

/// Takes a frame without its length.
pub fn decode<M: Message>(frame: &[u8]) -> Result<(u64, M)> {
    let mut parts = frame.splitn(2, |&byte| byte == b'\n');
    let json = parts.next().unwrap_or_default();
    ensure!(
        json.len() <= FRAME_VALUES || count_json_values(json) <= FRAME_VALUES,
        "a message has too many parts"
    );
    let (instance, mut message): (u64, M) = serde_json::from_slice(json)?;
    if let Some(contents) = message.contents() {
        *contents = parts.next().unwrap_or_default().to_vec();
    }
    Ok((instance, message))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn write(path: &str, contents: &[u8]) -> Call {
        let (path, contents) = (path.to_owned(), contents.to_vec());
        Call::Write { path, contents }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(12),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_call_arrives_as_it_was_made(number: u64, path: String, contents: Vec<u8>) {
            let frame = encode(number, GuestMessage::Call(write(&path, &contents)));
            let (instance, GuestMessage::Call(call)) = decode(&frame[4..]).unwrap() else {
                panic!("it is another message");
            };
            prop_assert_eq!((instance, call), (number, write(&path, &contents)));
        }

        #[test]
        fn a_frame_that_is_cut_inside_its_json_is_refused(cut: prop::sample::Index) {
            let frame = encode(1, GuestMessage::Call(write("a", b"")));
            let json = &frame[4..frame.len() - 1];
            prop_assert!(decode::<GuestMessage>(&json[..cut.index(json.len())]).is_err());
        }
    }
}
