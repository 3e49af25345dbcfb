//! Appends to a transcript, from any task.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Context, Result};

use super::{Blobs, Call, CallResult, Content, Conversation, Event, Line, Origin};
use crate::digest::Digest;
use crate::failure::Stop;
use crate::locking::Locked;
use crate::text;

/// Nothing is ever cut: the event that fills a transcript is written whole, and ends the attempt.
pub struct Transcript {
    path: PathBuf,
    began: Instant,
    limit_bytes: u64,
    blobs: Blobs,
    state: Mutex<State>,
}

struct State {
    file: File,
    bytes: u64,
    calls: u64,
    conversation: Conversation,
    /// An attempt pays for its own blobs, whether or not another stored them first.
    blobs: HashSet<Digest>,
    ended: bool,
}

impl Transcript {
    pub fn create(path: &Path, blobs: Blobs, limit_bytes: u64) -> Result<Self> {
        let file =
            File::create_new(path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            began: Instant::now(),
            limit_bytes,
            blobs,
            state: Mutex::new(State {
                file,
                bytes: 0,
                calls: 0,
                conversation: Conversation::default(),
                blobs: HashSet::new(),
                ended: false,
            }),
        })
    }

    pub fn record(&self, event: Event) -> Result<(), Stop> {
        self.append(&mut self.state(), [event])
    }

    /// Returns the call's id, which counts from 1.
    pub fn record_call(&self, origin: Origin, call: &Call) -> Result<u64, Stop> {
        if let Call::Write { contents, .. } = call {
            self.keep_content(contents)?;
        }
        let mut state = self.state();
        let mut events = Vec::new();
        let call = call.to_stored(|request| state.conversation.store(request, &mut events));
        state.calls += 1;
        let id = state.calls;
        events.push(Event::Call { id, origin, call });
        self.append(&mut state, events).map(|()| id)
    }

    pub fn record_result(&self, id: u64, answer: &CallResult) -> Result<(), Stop> {
        let result = match &answer.result {
            Ok(reply) => Ok(reply.convert(|bytes| self.keep_content(bytes))?),
            Err(error) => Err(error.clone()),
        };
        self.record(Event::Reply {
            id,
            clock_ns: answer.clock.as_nanos().try_into().unwrap_or(u64::MAX),
            result,
        })
    }

    /// Stores bytes that an event will name. They count towards the transcript's size.
    pub fn keep(&self, bytes: &[u8]) -> Result<Digest, Stop> {
        let digest = self.blobs.put(bytes).map_err(unwritable)?;
        let mut state = self.state();
        if state.blobs.insert(digest) {
            state.bytes += bytes.len() as u64;
        }
        Ok(digest)
    }

    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The size includes the transcript's blobs.
    pub fn bytes(&self) -> u64 {
        self.state().bytes
    }

    pub fn calls(&self) -> u64 {
        self.state().calls
    }

    fn keep_content(&self, bytes: &[u8]) -> Result<Content, Stop> {
        let content = Content::of(bytes);
        if let Content::Blob { blob, .. } = &content
            && !self.state().blobs.contains(blob)
        {
            self.keep(bytes)?;
        }
        Ok(content)
    }

    fn append(
        &self,
        state: &mut State,
        events: impl IntoIterator<Item = Event>,
    ) -> Result<(), Stop> {
        if state.ended {
            return Err(Stop::ResourceLimit("the attempt has ended".into()));
        }
        let ms = self.began.elapsed().as_millis() as u64;
        let mut lines = Vec::new();
        for event in events {
            state.ended |= matches!(event, Event::End { .. });
            serde_json::to_writer(&mut lines, &Line { ms, event }).map_err(unwritable)?;
            lines.push(b'\n');
        }
        state.file.write_all(&lines).map_err(unwritable)?;
        state.bytes += lines.len() as u64;
        if state.bytes > self.limit_bytes {
            return Err(Stop::ResourceLimit(format!(
                "the transcript reached its limit of {} (--transcript-limit)",
                text::size(self.limit_bytes)
            )));
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }
}

/// What cannot be recorded must not happen.
fn unwritable(error: impl Into<anyhow::Error>) -> Stop {
    Stop::Abort(format!("cannot write the transcript: {:#}", error.into()))
}
