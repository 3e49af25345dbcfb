//! An instance's line to the host.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proctor_core::locking::Locked;
use proctor_core::transcript::CallResult;
use tokio::sync::mpsc;

use crate::protocol::{self, GuestMessage, HostMessage};

pub struct Channel {
    number: u64,
    pipe: Arc<Mutex<File>>,
    inbox: tokio::sync::Mutex<mpsc::UnboundedReceiver<HostMessage>>,
}

impl Channel {
    /// The sender is for the host's replies to this instance.
    pub fn new(number: u64, pipe: Arc<Mutex<File>>) -> (Self, mpsc::UnboundedSender<HostMessage>) {
        let (replies, inbox) = mpsc::unbounded_channel();
        let inbox = inbox.into();
        (
            Self {
                number,
                pipe,
                inbox,
            },
            replies,
        )
    }

    /// Blocks while the pipe is full, which holds back a guest that prints faster than the host records.
    pub fn send(&self, message: GuestMessage) {
        let frame = protocol::encode(self.number, message);
        // A broken pipe means that the host has gone, which the reader finds too.
        let _ = self.pipe.locked().write_all(&frame);
    }

    /// Sends a call or a batch, and waits for its results.
    pub async fn ask(&self, message: GuestMessage) -> Vec<CallResult> {
        self.send(message);
        loop {
            // A sleep that the guest gave up leaves its `Wake` behind.
            if let HostMessage::Results(results) = self.receive().await {
                return results;
            }
        }
    }

    pub async fn sleep(&self, length: Duration) {
        self.send(GuestMessage::Sleep(length));
        self.receive().await;
    }

    async fn receive(&self) -> HostMessage {
        match self.inbox.lock().await.recv().await {
            Some(message) => message,
            None => std::future::pending().await,
        }
    }
}
