//! A channel carries frames on a stream.

use std::io::{self, Read, Write};

use crate::protocol::{Frame, Message};

pub const CHUNK_BYTES: usize = 64 << 10;

pub struct Receiver<R> {
    reader: R,
    buffer: Vec<u8>,
}

impl<R: Read> Receiver<R> {
    pub fn new(reader: R) -> Self {
        let buffer = Vec::new();
        Self { reader, buffer }
    }

    /// This reads once, and returns false at the end of the stream.
    pub fn fill(&mut self) -> io::Result<bool> {
        let mut chunk = [0; CHUNK_BYTES];
        let count = self.reader.read(&mut chunk)?;
        self.buffer.extend_from_slice(&chunk[..count]);
        Ok(count > 0)
    }

    /// This returns the next frame of those that have been read.
    pub fn pop(&mut self) -> io::Result<Option<Frame>> {
        Ok(Frame::decode(&self.buffer)?.map(|(frame, size)| {
            self.buffer.drain(..size);
            frame
        }))
    }

    /// This waits for a message, and returns None at the end of the stream.
    pub fn receive(&mut self) -> io::Result<Option<Message>> {
        loop {
            if let Some(frame) = self.pop()? {
                return Ok(Some(frame.message));
            }
            if !self.fill()? {
                return Ok(None);
            }
        }
    }
}

/// Without a host there is nothing to live for.
pub fn tell_host(frame: impl Into<Frame>) {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(&frame.into().encode());
    if written.and_then(|()| stdout.flush()).is_err() {
        std::process::exit(1);
    }
}

/// This hands on each chunk as it comes, until the stream ends or `deliver` fails.
pub fn relay(mut reader: impl Read, mut deliver: impl FnMut(Vec<u8>) -> io::Result<()>) {
    let mut chunk = [0; CHUNK_BYTES];
    while let Ok(count @ 1..) = reader.read(&mut chunk)
        && deliver(chunk[..count].to_vec()).is_ok()
    {}
}
