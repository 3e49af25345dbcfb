//! The container that a `docker run` starts beside the attempt's own.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use proctor_core::failure::{CallError, Failure};
use proctor_core::limits::{Limits, MIB};
use proctor_core::text;
use tokio::sync::{Mutex, Notify, watch};

use super::Sandbox;
use super::container::{Container, Role, Spec};
use super::link::Channel;
use super::protocol::{Frame, Launch, MAX_FRAME_BYTES, Message};
use crate::limits::SUPERVISOR_REPLY;

/// The exit code of a container that was killed.
const KILLED: i32 = 137;

/// A `docker` command in the attempt's container.
pub struct Client {
    channel: Channel,
    socket: Arc<UnixStream>,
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
fn has_hung_up(mut socket: &UnixStream) -> bool {
    (socket.write(&[])).is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock)
}

/// One runs at a time, so that it and the shell can divide the attempt's limits between them.
#[derive(Default)]
pub(super) struct Siblings {
    turn: Mutex<()>,
    client: watch::Sender<Option<Arc<UnixStream>>>,
    /// A sibling's limits, where they were set aside before the shell started.
    reserved: Option<Limits>,
    deleted_bytes: AtomicU64,
}

impl Siblings {
    /// The running one's last word on its deleted but open files.
    pub fn deleted_bytes(&self) -> u64 {
        self.deleted_bytes.load(Ordering::Relaxed)
    }

    /// Sets about three quarters aside for good, and returns the shell's share.
    pub fn reserve_share(&mut self, whole: &Limits) -> Limits {
        let (kept, rest) = divide(whole, whole.memory_bytes / 5, (whole.processes / 8).into());
        self.reserved = Some(rest);
        kept
    }

    /// Waits for the end of a sibling whose `docker` command has been killed.
    pub async fn settle(&self) {
        let mut client = self.client.subscribe();
        let settled = client.wait_for(|client| !client.as_deref().is_some_and(has_hung_up));
        let _ = settled.await;
    }
}

impl Sandbox {
    /// Runs a command in a container of `image`, until it ends or its client does. Returns its exit code.
    pub async fn run_sibling(
        &self,
        image: &str,
        launch: Launch,
        is_interactive: bool,
        client: &mut Client,
    ) -> Result<i32, Failure> {
        let launch = Frame::from(Message::Launch(launch));
        if launch.encode().len() > MAX_FRAME_BYTES {
            Err(launch_too_long())?;
        }
        let _turn = self.siblings.turn.lock().await;
        if has_hung_up(&client.socket) {
            return Ok(KILLED);
        }
        self.siblings
            .client
            .send_replace(Some(client.socket.clone()));
        let run = async {
            let mut sibling = self.start_sibling(image).await?;
            if has_hung_up(&client.socket) || sibling.sender.send(launch).await.is_err() {
                return Ok(KILLED);
            }
            converse(
                sibling,
                client,
                is_interactive,
                &self.siblings.deleted_bytes,
            )
            .await
        };
        let result = run.await;
        self.kill_sibling().await;
        self.siblings.deleted_bytes.store(0, Ordering::Relaxed);
        if self.siblings.reserved.is_none()
            && let Err(reason) = self.shell.set_limits(&self.spec.limits).await
        {
            tracing::debug!("cannot give a container its limits back: {reason}");
        }
        self.siblings.client.send_replace(None);
        if !matches!(result, Ok(0)) {
            self.engine.probe().await?;
        }
        Ok(result?)
    }

    /// Takes a sibling's limits from the shell's.
    async fn take_share(&self) -> Result<Limits, CallError> {
        if let Some(reserved) = &self.siblings.reserved {
            return Ok(reserved.clone());
        }
        let silent = || CallError::Failed("the shell's container does not answer".into());
        let memory = (self.count(Message::MeasureMemory).await).ok_or_else(silent)?;
        let threads = (self.count(Message::CountThreads).await).ok_or_else(silent)?;
        let full = || {
            let advice = "End its background jobs, and empty /dev/shm.";
            CallError::Exhausted(format!(
                "the shell holds too much memory to share. {advice}"
            ))
        };
        let (kept, rest) = divide_if_room(&self.spec.limits, memory, threads).ok_or_else(full)?;
        if let Err(reason) = self.shell.set_limits(&kept).await {
            tracing::debug!("cannot lower a container's limits: {reason}");
            return Err(full());
        }
        Ok(rest)
    }

    /// An agent can make this fail, as by holding all its memory, so a failure here is no fault.
    async fn start_sibling(&self, image: &str) -> Result<Channel, CallError> {
        let limits = self.take_share().await?;
        let spec = Spec {
            image: image.into(),
            limits,
            ..self.spec.clone()
        };
        let started = Container::start(&self.engine, &self.slot, &spec, Role::Sibling).await;
        let (container, channel) = started.map_err(|failure| {
            // The engine's own words may name the host's paths.
            tracing::warn!("a container for `docker run` did not start: {failure}");
            CallError::Failed("the container did not start".into())
        })?;

        let mut state = self.state.lock().await;
        if state.is_stopped {
            return Err(CallError::Failed("the attempt is over".into()));
        }
        if state.pauses > 0 {
            container.set_paused(true).await;
        }
        state.sibling = Some(container);
        Ok(channel)
    }

    pub(super) async fn kill_sibling(&self) {
        let mut state = self.state.lock().await;
        if let Some(sibling) = &state.sibling {
            sibling.kill().await;
        }
        state.sibling = None;
    }
}

/// None if the shell's share would hardly hold its memory. Cgroup v2 would lower the limit all the
/// same, and the kernel would kill the container.
fn divide_if_room(whole: &Limits, memory: u64, threads: u64) -> Option<(Limits, Limits)> {
    let (kept, rest) = divide(whole, memory, threads);
    (memory <= kept.memory_bytes - kept.memory_bytes / 16).then_some((kept, rest))
}

/// The shell's share, which is what it holds and a little more, and the sibling's, which is the rest.
fn divide(whole: &Limits, memory: u64, threads: u64) -> (Limits, Limits) {
    let share = |whole: u64, needed: u64| needed.clamp(whole / 16, whole - whole / 4);
    let kept = Limits {
        memory_bytes: share(
            whole.memory_bytes,
            memory.saturating_add(memory / 4 + 48 * MIB),
        ),
        processes: share(
            whole.processes.into(),
            threads.saturating_mul(2).saturating_add(16),
        ) as u32,
        cpus: whole.cpus / 8.0,
        ..whole.clone()
    };
    let rest = Limits {
        memory_bytes: whole.memory_bytes - kept.memory_bytes,
        processes: whole.processes - kept.processes,
        cpus: whole.cpus - kept.cpus,
        ..whole.clone()
    };
    (kept, rest)
}

/// Passes input one way and output the other, each only as fast as it is taken.
async fn converse(
    sibling: Channel,
    client: &mut Client,
    is_interactive: bool,
    deleted_bytes: &AtomicU64,
) -> Result<i32, CallError> {
    let Channel {
        receiver: mut from_sibling,
        sender: mut to_sibling,
    } = sibling;
    let Channel {
        receiver: from_client,
        sender: to_client,
    } = &mut client.channel;

    // With input queued in it, the engine would not notice a killed host, and the sibling would live on.
    let hunger = Notify::new();
    let input = async {
        if !is_interactive {
            let _ = to_sibling.send(Message::Stdin(Vec::new())).await;
        }
        while let Some(frame) = from_client.next().await
            && matches!(frame.message, Message::Stdin(_))
        {
            // If the sibling has ended, its output says how.
            let _ = to_sibling.send(frame).await;
            hunger.notified().await;
        }
    };
    let output = async {
        if is_interactive {
            to_client.send(Message::WantStdin).await.ok()?;
        }
        loop {
            match from_sibling.next().await?.message {
                chunk @ (Message::Stdout(_) | Message::Stderr(_)) => {
                    to_client.send(chunk).await.ok()?
                }
                Message::WantStdin => hunger.notify_one(),
                Message::Count(bytes) => deleted_bytes.store(bytes, Ordering::Relaxed),
                Message::Exit(code) => return Some(Ok(code)),
                Message::Failed(reason) => {
                    return Some(Err(CallError::Failed(text::one_line(&reason, 400))));
                }
                _ => return None,
            }
        }
    };
    let hang_up = async {
        while !has_hung_up(&client.socket) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        ending = output => ending.unwrap_or(Ok(KILLED)),
        () = input => Ok(KILLED),
        () = hang_up => Ok(KILLED),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_add_up_whatever_the_container_claims_to_hold() {
        let whole = Limits::default();
        for claim in [0, 100, 1 << 33, u64::MAX] {
            let (kept, rest) = divide(&whole, claim, claim);
            assert_eq!(kept.memory_bytes + rest.memory_bytes, whole.memory_bytes);
            assert_eq!(kept.processes + rest.processes, whole.processes);
            assert_eq!(kept.cpus + rest.cpus, whole.cpus);
            // The engine reads zero as no limit.
            assert!(kept.memory_bytes.min(rest.memory_bytes) >= whole.memory_bytes / 16);
            assert!(kept.processes.min(rest.processes) >= whole.processes / 16);
        }
    }

    #[test]
    fn the_shells_limit_is_never_lowered_to_what_it_holds() {
        let whole = Limits::default();
        let kept = |held| divide_if_room(&whole, held, 1).map(|(kept, _)| kept.memory_bytes);
        assert_eq!(kept(11 << 30), Some(12 << 30));
        assert_eq!([kept(12 << 30), kept(u64::MAX)], [None; 2]);
    }
}
