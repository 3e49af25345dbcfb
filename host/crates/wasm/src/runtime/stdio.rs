//! Carries what a guest prints to its host, in whole lines.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use proctor_core::locking::Locked;
use proctor_core::transcript::Stream;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use super::channel::Channel;
use crate::limits::PRINT_BYTES;
use crate::protocol::GuestMessage;

#[derive(Clone)]
pub struct Printer {
    stream: Stream,
    channel: Arc<Channel>,
    unfinished_line: Arc<Mutex<Vec<u8>>>,
}

impl Printer {
    pub fn new(stream: Stream, channel: Arc<Channel>) -> Self {
        Self {
            stream,
            channel,
            unfinished_line: Arc::default(),
        }
    }

    /// Sends even an unfinished line.
    pub fn drain(&self) {
        self.send(&[], <[u8]>::len);
    }

    fn send(&self, more: &[u8], ready: impl Fn(&[u8]) -> usize) {
        let mut held = self.unfinished_line.locked();
        held.extend_from_slice(more);
        let count = ready(&held);
        if count == 0 {
            return;
        }
        let text = String::from_utf8_lossy(&held[..count]).into_owned();
        held.drain(..count);
        self.channel.send(GuestMessage::Print(self.stream, text));
    }
}

impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        if bytes.len() > PRINT_BYTES {
            return Err(StreamError::trap(
                "a write was larger than check-write allows",
            ));
        }
        let line_end = bytes.iter().rposition(|&byte| byte == b'\n');
        let ready = |held: &[u8]| match line_end {
            Some(end) => held.len() - bytes.len() + end + 1,
            None if held.len() < PRINT_BYTES => 0,
            None => {
                let cut_character = held.utf8_chunks().last().map(|chunk| chunk.invalid().len());
                held.len() - cut_character.unwrap_or(0)
            }
        };
        self.send(&bytes, ready);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(PRINT_BYTES)
    }
}

#[async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
