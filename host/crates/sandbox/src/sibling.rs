//! A sibling is the container that a `docker run` starts beside the attempt's own.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use proctor_core::failure::{CallError, Failure};
use proctor_core::limits::Limits;
use proctor_core::text;
use tokio::sync::Notify;

use super::Sandbox;
use super::client::{Client, has_hung_up, launch_too_long};
use super::link::Channel;
use super::protocol::{Frame, Launch, MAX_FRAME_BYTES, Message};
use super::share::divide_if_room;
use super::spec::Spec;
use super::volume::Volume;

/// This is the exit code of a container that was killed.
const KILLED: i32 = 137;

impl Sandbox {
    /// This runs a command in a container of `image`, until it ends or its client does. It returns
    /// its exit code.
    pub async fn run_sibling(
        &self,
        image: &str,
        launch: Launch,
        volumes: Vec<Volume>,
        is_interactive: bool,
        client: &mut Client,
    ) -> Result<i32, Failure> {
        let launch = Frame::from(Message::Launch(launch));
        if launch.encode().len() > MAX_FRAME_BYTES {
            Err(launch_too_long())?;
        }
        let _only_one = self.siblings.lock.lock().await;
        if has_hung_up(&client.socket) {
            return Ok(KILLED);
        }
        self.siblings
            .client
            .send_replace(Some(client.socket.clone()));
        let run = async {
            let mut sibling = self.start_sibling(image, volumes).await?;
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

    /// This takes a sibling's limits from the shell's.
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
        if let Err(reason) = self.lower_shell(&kept).await {
            tracing::warn!("cannot lower a container's limits for `docker run`: {reason}");
            return Err(full());
        }
        Ok(rest)
    }

    /// An agent can make this fail, as by holding all its memory, so a failure here is no fault.
    async fn start_sibling(&self, image: &str, volumes: Vec<Volume>) -> Result<Channel, CallError> {
        let limits = self.take_share().await?;
        let spec = Spec {
            image: image.into(),
            limits,
            volumes,
            ..self.spec.clone()
        };
        let (container, channel) = self.start_with_volumes(spec).await?;

        let mut state = self.state.lock().await;
        if state.is_stopped {
            return Err(CallError::Failed("the attempt is over".into()));
        }
        if state.pauses > 0 {
            // The sibling has no command yet, so nothing of the agent's has run in it.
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

/// This passes input one way and output the other, each only as fast as it is taken.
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

    // With input queued in it, the engine would not notice a killed host, and the sibling would
    // live on.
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
