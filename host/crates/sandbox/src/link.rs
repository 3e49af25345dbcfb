//! A link carries frames to and from a container. Whatever is at the other end may be an impostor.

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
    /// The stream ends at the first thing that is not a frame.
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

/// This holds who waits for each reply. It is None once the link is broken.
type Waiting = Mutex<Option<HashMap<u32, oneshot::Sender<Message>>>>;

/// A link pairs requests with replies. A frame that nobody asked for breaks it for good.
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

    /// This returns the request's id and its reply, which is an error if the link breaks first.
    pub fn request(&self, message: Message) -> (u32, oneshot::Receiver<Message>) {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, reply) = oneshot::channel();
        if let Ok(Some(waiting)) = self.waiting.lock().as_deref_mut() {
            waiting.insert(id, sender);
            self.send(Frame { id, message });
        }
        (id, reply)
    }

    /// This makes a request that is answered by a count, if it is answered in time.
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::protocol::{Excerpt, Launch, Readings};
    use super::*;

    fn frame() -> impl Strategy<Value = Frame> {
        let bytes = || prop::collection::vec(any::<u8>(), 0..40);
        let excerpt = || {
            (bytes(), any::<u64>(), bytes()).prop_map(|(head, omitted, tail)| Excerpt {
                head,
                omitted,
                tail,
            })
        };
        let launch = (
            prop::collection::vec(".{0,6}", 0..3),
            prop::collection::vec((".?", ".?"), 0..3),
        );
        let message = prop_oneof![
            Just(Message::Kill),
            any::<bool>().prop_map(|is_filtered| Message::Ready(Readings {
                is_filtered,
                ..Readings::default()
            })),
            (".{0,20}", any::<u32>()).prop_map(|(command, kept)| Message::Exec(command, kept)),
            (any::<Option<i32>>(), excerpt(), excerpt())
                .prop_map(|(code, out, err)| Message::Done(code, out, err)),
            bytes().prop_map(Message::Stdout),
            launch.prop_map(|(command, environment)| Message::Launch(Launch {
                command,
                environment,
                ..Launch::default()
            })),
        ];
        (any::<u32>(), message).prop_map(|(id, message)| Frame { id, message })
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn frames_arrive_whole_however_the_stream_is_cut(
            frames in prop::collection::vec(frame(), 0..6),
            cut in 1..50_usize,
        ) {
            let stream: Vec<u8> = frames.iter().flat_map(Frame::encode).collect();
            let (mut buffer, mut arrived) = (BytesMut::new(), Vec::new());
            for chunk in stream.chunks(cut) {
                buffer.extend_from_slice(chunk);
                arrived.extend(std::iter::from_fn(|| Frames.decode(&mut buffer).unwrap()));
            }
            prop_assert_eq!(arrived, frames);
        }

        #[test]
        fn output_that_looks_like_a_frame_stays_output(forged in frame()) {
            let frame = Frame::from(Message::Stdout(forged.encode()));
            let bytes = frame.encode();
            prop_assert_eq!(Frame::decode(&bytes), Ok(Some((frame, bytes.len()))));
        }

        #[test]
        fn a_damaged_frame_is_refused_or_means_just_what_its_bytes_say(
            frame in frame(),
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        ) {
            let mut bytes = frame.encode();
            for (place, byte) in damage {
                *place.get_mut(&mut bytes) = byte;
            }
            if let Ok(Some((frame, size))) = Frame::decode(&bytes) {
                prop_assert_eq!(frame.encode(), &bytes[..size]);
            }
        }
    }

    #[tokio::test]
    async fn a_forged_or_oversized_frame_breaks_the_link() {
        let unasked = Frame {
            id: 7,
            message: Message::Count(1),
        };
        for forgery in [unasked.encode(), vec![0xff; 4]] {
            let (host, mut container) = tokio::io::duplex(1024);
            let (reader, writer) = tokio::io::split(host);
            let link = Link::new(Channel::new(reader, writer));
            let (id, reply) = link.request(Message::Finish);
            let honest = Frame {
                id,
                message: Message::Count(1),
            };
            container
                .write_all(&[forgery, honest.encode()].concat())
                .await
                .unwrap();
            assert!(reply.await.is_err());
            assert!(link.request(Message::Finish).1.await.is_err());
        }
    }
}
