//! The recorder writes an attempt's events, and ends the attempt when its transcript is too large.

use proctor_core::failure::Stop;
use proctor_core::transcript::{Event, Transcript};
use proctor_sandbox::Space;

use super::stop_signal::StopSignal;
use crate::limits::{SMALL_TRANSCRIPT_BYTES, TRANSCRIPTS_IN_RESERVE};

pub struct Recorder {
    pub transcript: Transcript,
    stop: StopSignal,
}

impl Recorder {
    pub fn new(transcript: Transcript, stop: StopSignal) -> Self {
        Self { transcript, stop }
    }

    pub fn record(&self, event: Event) -> Result<(), Stop> {
        (self.transcript.record(event))
            .and_then(|()| self.check_disk())
            .map_err(|stop| self.stop.raise(stop))
    }

    /// This writes a message from the host. If that fills the transcript, the attempt ends.
    pub fn notice(&self, text: impl Into<String>) {
        let _ = self.record(Event::Notice { text: text.into() });
    }

    /// A transcript is bounded, but a run has many. A large one may not eat into the disk's reserve.
    pub fn check_disk(&self) -> Result<(), Stop> {
        let bytes = self.transcript.bytes();
        if bytes > SMALL_TRANSCRIPT_BYTES
            && let Some(Space { free, reserve }) = Space::of(self.transcript.path())
            && free < reserve
            && bytes > reserve / TRANSCRIPTS_IN_RESERVE
        {
            let reason = "the transcript is large, and the run folder's disk is nearly full";
            return Err(Stop::ResourceLimit(reason.into()));
        }
        Ok(())
    }
}
