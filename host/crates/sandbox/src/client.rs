//! A client is a `docker` command in the attempt's container.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use futures::StreamExt;
use proctor_core::failure::CallError;
use proctor_core::text;

use super::link::Channel;
use super::protocol::{MAX_FRAME_BYTES, Message};
use crate::limits::SUPERVISOR_REPLY;

pub struct Client {
    pub(super) channel: Channel,
    pub(super) socket: Arc<UnixStream>,
}

impl Client {
    pub fn new(stream: tokio::net::UnixStream) -> io::Result<Self> {
        let socket = stream.into_std()?;
        let (reader, writer) = tokio::net::UnixStream::from_std(socket.try_clone()?)?.into_split();
        Ok(Self {
            channel: Channel::new(reader, writer),
            socket: Arc::new(socket),
        })
    }

    pub async fn receive(&mut self) -> Option<Message> {
        Some(self.channel.receiver.next().await?.message)
    }

    /// A client that has gone, or does not listen, goes without.
    pub async fn send(&mut self, message: Message) {
        let _ = tokio::time::timeout(SUPERVISOR_REPLY, self.channel.sender.send(message)).await;
    }
}

pub fn launch_too_long() -> CallError {
    let limit = text::size(MAX_FRAME_BYTES as u64);
    CallError::Invalid(format!(
        "the command and its variables are longer than {limit}. Put long text in a file."
    ))
}

/// Unlike a read, this tells even while input is still queued.
pub fn has_hung_up(mut socket: &UnixStream) -> bool {
    (socket.write(&[])).is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock)
}
