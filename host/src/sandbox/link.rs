//! Frames to and from a container. Whatever is at the other end may be an impostor.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use bytes::{Buf, BytesMut};
use futures::stream::BoxStream;
use futures::{StreamExt, future};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::task::AbortOnDropHandle;

use super::protocol::{Frame, Message};

pub struct Channel {
    /// Ends at the first thing that is not a frame.
    pub receiver: BoxStream<'static, Frame>,
    pub sender: Sender,
}

impl Channel {
    pub fn new(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Self {
        let frames =
            FramedRead::new(reader, Frames).scan((), |(), frame| future::ready(frame.ok()));
        Self {
            receiver: frames.fuse().boxed(),
            sender: Sender(Box::pin(writer)),
        }
    }
}

pub struct Sender(Pin<Box<dyn AsyncWrite + Send>>);

impl Sender {
    pub async fn send(&mut self, frame: impl Into<Frame>) -> io::Result<()> {
        self.0.write_all(&frame.into().encode()).await?;
        self.0.flush().await
    }
}

struct Frames;

impl Decoder for Frames {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<Frame>> {
        Ok(Frame::decode(bytes)?.map(|(frame, size)| {
            bytes.advance(size);
            frame
        }))
    }
}

/// Who waits for each reply. None once the link is broken.
type Waiting = Mutex<Option<HashMap<u32, oneshot::Sender<Message>>>>;

/// Requests and their replies. A frame that nobody asked for breaks the link for good.
pub struct Link {
    outgoing: mpsc::UnboundedSender<Frame>,
    waiting: Arc<Waiting>,
    last_id: AtomicU32,
    _pump: AbortOnDropHandle<()>,
}

impl Link {
    pub fn new(channel: Channel) -> Self {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let pump = tokio::spawn(pump(channel, queue, waiting.clone()));
        Self {
            outgoing,
            waiting,
            last_id: AtomicU32::new(0),
            _pump: AbortOnDropHandle::new(pump),
        }
    }

    /// The request's id, and its reply: an error if the link breaks first.
    pub fn request(&self, message: Message) -> (u32, oneshot::Receiver<Message>) {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, reply) = oneshot::channel();
        if let Ok(Some(waiting)) = self.waiting.lock().as_deref_mut() {
            waiting.insert(id, sender);
            self.send(Frame { id, message });
        }
        (id, reply)
    }

    /// Makes a request that is answered by a count, if it is answered in time.
    pub async fn count(&self, message: Message, patience: std::time::Duration) -> Option<u64> {
        match tokio::time::timeout(patience, self.request(message).1).await {
            Ok(Ok(Message::Count(count))) => Some(count),
            _ => None,
        }
    }

    pub fn send(&self, frame: Frame) {
        // Whoever waits for a reply hears of a broken link.
        let _ = self.outgoing.send(frame);
    }
}

async fn pump(channel: Channel, mut queue: mpsc::UnboundedReceiver<Frame>, waiting: Arc<Waiting>) {
    let Channel {
        mut receiver,
        mut sender,
    } = channel;
    let write = async {
        while let Some(frame) = queue.recv().await
            && sender.send(frame).await.is_ok()
        {}
    };
    let asker = |id| waiting.lock().ok()?.as_mut()?.remove(&id);
    let read = async {
        while let Some(frame) = receiver.next().await
            && let Some(asker) = asker(frame.id)
        {
            let _ = asker.send(frame.message);
        }
    };
    tokio::select! { () = write => {}, () = read => {} }
    if let Ok(mut waiting) = waiting.lock() {
        *waiting = None;
    }
}
