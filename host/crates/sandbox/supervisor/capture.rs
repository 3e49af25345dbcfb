//! A capture keeps both ends of one of a command's output streams.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

use crate::channel::CHUNK_BYTES;
use crate::protocol::Excerpt;
use crate::sys;

/// This is the most that a pipe can be made to hold.
const PIPE_BYTES: usize = 1 << 20;

pub struct Capture {
    pub pipe: File,
    /// This keeps the pipe from looking finished before the shell has opened it.
    _writer: File,
    all: Ends,
    /// The host has not been told of this yet.
    pub unsent: Ends,
}

#[derive(Default)]
pub struct Ends {
    kept_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Ends {
    fn new(kept_bytes: usize) -> Self {
        Self {
            kept_bytes,
            ..Self::default()
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.kept_bytes - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.kept_bytes);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    fn take(&mut self) -> Excerpt {
        let taken = std::mem::replace(self, Self::new(self.kept_bytes));
        Excerpt {
            head: taken.head,
            omitted: taken.omitted,
            tail: taken.tail.into(),
        }
    }

    /// A character that is only half written waits for the next time.
    pub fn take_text(&mut self) -> Excerpt {
        let mut excerpt = self.take();
        let end = match excerpt.tail.is_empty() {
            true => &mut excerpt.head,
            false => &mut excerpt.tail,
        };
        let last = end.utf8_chunks().last();
        let whole = end.len() - last.map_or(0, |chunk| chunk.invalid().len());
        self.push(&end.split_off(whole));
        excerpt
    }
}

impl Capture {
    /// This makes a new pipe at `path`. Jobs of earlier commands keep the pipe that was there before.
    pub fn new(path: &str, kept_bytes: usize) -> io::Result<Self> {
        let _ = fs::remove_file(path);
        sys::make_fifo(path)?;
        // A process that has changed user may still open `/dev/stdout`.
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        let open = |options: &mut OpenOptions| options.custom_flags(sys::O_NONBLOCK).open(path);
        Ok(Self {
            pipe: open(OpenOptions::new().read(true))?,
            _writer: open(OpenOptions::new().write(true))?,
            all: Ends::new(kept_bytes),
            unsent: Ends::new(kept_bytes),
        })
    }

    /// This reads once, and says how much there was.
    pub fn read(&mut self) -> usize {
        let mut chunk = [0; CHUNK_BYTES];
        let count = self.pipe.read(&mut chunk).unwrap_or(0);
        self.push(&chunk[..count]);
        count
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.all.push(bytes);
        self.unsent.push(bytes);
    }

    /// This returns what was written so far, the part of it that is unsent, and the pipe, which
    /// background jobs may go on writing to.
    pub fn finish(mut self) -> (Excerpt, Ends, File) {
        let mut drained = 0;
        while drained < PIPE_BYTES
            && let count @ 1.. = self.read()
        {
            drained += count;
        }
        (self.all.take(), self.unsent, self.pipe)
    }
}
