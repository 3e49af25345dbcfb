//! The host's end of a plugin's process: it starts it, and sorts its messages by instance.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use proctor_core::child;
use proctor_core::locking::Locked;
use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::{SetOnce, mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::limits::{EXIT_TIME, FRAME_BYTES, LOAD_TIME};
use crate::protocol::{self, Description, GuestMessage, HostMessage};

/// The process is killed when this is dropped.
pub struct Process {
    outbox: mpsc::UnboundedSender<Outgoing>,
    shared: Arc<Shared>,
    instances: AtomicU64,
    _pump: AbortOnDropHandle<()>,
}

/// A frame, with a sender that is dropped once the frame has been written.
type Outgoing = (Vec<u8>, oneshot::Sender<()>);

#[derive(Default)]
struct Shared {
    inboxes: Mutex<HashMap<u64, mpsc::Sender<GuestMessage>>>,
    death: SetOnce<Death>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Death {
    /// The process can send no signal, so somebody else did this.
    #[error("its process was killed ({0})")]
    Killed(String),
    #[error("its process crashed ({0})")]
    Crashed(String),
}

impl Process {
    /// Starts a process on a file of compiled code. The inner error says why that does not load.
    pub async fn start(code: &Path) -> Result<Result<(Self, Description), String>> {
        let mut command = child::command(&["wasm"]);
        let child = command.arg(code).stderr(Stdio::null()).spawn();
        let mut child = child.context("cannot start a process for Wasm")?;
        let (stdin, stdout) = (child.stdin.take().zip(child.stdout.take())).expect("piped");
        let mut stdout = BufReader::new(stdout);
        let first = timeout(LOAD_TIME, receive(&mut stdout)).await;
        let description = match first.context("it takes too long to load")? {
            Ok((_, GuestMessage::Loaded(Ok(description)))) => description,
            Ok((_, GuestMessage::Loaded(Err(reason)))) => return Ok(Err(reason)),
            Ok(_) => bail!("its process did not say what it had loaded"),
            Err(error) => return Ok(Err(cause_of_death(child, error).await.to_string())),
        };
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let shared = Arc::<Shared>::default();
        let pump = pump(child, (stdin, stdout), outgoing, shared.clone());
        let process = Self {
            outbox,
            shared,
            instances: AtomicU64::new(0),
            _pump: AbortOnDropHandle::new(tokio::spawn(pump)),
        };
        Ok(Ok((process, description)))
    }

    pub fn is_alive(&self) -> bool {
        !self.shared.death.initialized()
    }

    /// A line to a new instance.
    pub fn connect(&self) -> Connection<'_> {
        let number = self.instances.fetch_add(1, Relaxed);
        // A guest that outruns its host is made to wait, by way of the pipe.
        let (sender, inbox) = mpsc::channel(1);
        self.shared.inboxes.locked().insert(number, sender);
        Connection {
            process: self,
            number,
            inbox,
        }
    }
}

/// The instance is ended when this is dropped.
pub struct Connection<'a> {
    process: &'a Process,
    number: u64,
    inbox: mpsc::Receiver<GuestMessage>,
}

impl Connection<'_> {
    /// Waits for the write, so that a process that never reads cannot pile replies up in the host.
    pub async fn send(&self, message: HostMessage) {
        let _ = self.post(message).await;
    }

    pub async fn receive(&mut self) -> Result<GuestMessage, Death> {
        tokio::select! {
            biased;
            Some(message) = self.inbox.recv() => Ok(message),
            death = self.process.shared.death.wait() => Err(death.clone()),
        }
    }

    /// Gives `work` up if the process dies first.
    pub async fn while_alive<T>(&self, work: impl Future<Output = T>) -> Result<T, Death> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            death = self.process.shared.death.wait() => Err(death.clone()),
        }
    }

    fn post(&self, message: HostMessage) -> oneshot::Receiver<()> {
        let (written, wait) = oneshot::channel();
        let frame = protocol::encode(self.number, message);
        let _ = self.process.outbox.send((frame, written));
        wait
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.process.shared.inboxes.locked().remove(&self.number);
        drop(self.post(HostMessage::Cancel));
    }
}

/// Carries frames both ways until the process dies, or says something that no honest one would.
async fn pump(
    child: Child,
    (mut stdin, mut stdout): (ChildStdin, BufReader<ChildStdout>),
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
    shared: Arc<Shared>,
) {
    let write = async {
        while let Some((frame, _written)) = outgoing.recv().await {
            // A broken pipe means a dead process, which the reader finds too.
            let _ = stdin.write_all(&frame).await;
        }
        std::future::pending().await
    };
    let read = async {
        loop {
            let (number, message) = match receive(&mut stdout).await {
                Ok(received) => received,
                Err(error) => break error,
            };
            // A cancelled instance may have had messages on their way.
            let inbox = shared.inboxes.locked().get(&number).cloned();
            if let Some(inbox) = inbox {
                let _ = inbox.send(message).await;
            }
        }
    };
    let error = tokio::select! { error = read => error, error = write => error };
    let _ = shared.death.set(cause_of_death(child, error).await);
}

async fn receive(pipe: &mut (impl AsyncRead + Unpin)) -> Result<(u64, GuestMessage)> {
    let length = u64::from(pipe.read_u32().await?);
    anyhow::ensure!(length <= FRAME_BYTES, "a message is too large");
    let mut frame = Vec::new();
    if (pipe.take(length).read_to_end(&mut frame).await? as u64) < length {
        bail!(io::Error::from(ErrorKind::UnexpectedEof));
    }
    let (number, message) = protocol::decode::<GuestMessage>(&frame)?;
    message.check()?;
    Ok((number, message))
}

/// Takes the error that ended the reading. A process that is still running is killed.
async fn cause_of_death(mut child: Child, error: anyhow::Error) -> Death {
    if !error.is::<io::Error>() {
        return Death::Crashed(format!("it sent a bad message: {error}"));
    }
    let Ok(Ok(status)) = timeout(EXIT_TIME, child.wait()).await else {
        return Death::Crashed("it closed its pipe".into());
    };
    let from_outside = [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP];
    match from_outside
        .map(|signal| Some(signal.as_raw()))
        .contains(&status.signal())
    {
        true => Death::Killed(status.to_string()),
        false => Death::Crashed(status.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use proctor_core::transcript::{Call, Stream};

    use super::*;
    use crate::limits::{BATCH_REQUESTS, CALL_BYTES, FRAME_VALUES, PRINT_BYTES};

    async fn refusal(bytes: &[u8]) -> String {
        receive(&mut &*bytes).await.unwrap_err().to_string()
    }

    #[tokio::test]
    async fn the_host_holds_a_process_to_its_bounds() {
        assert_eq!(refusal(&[0xff; 4]).await, "a message is too large");
        let line = GuestMessage::Print(Stream::Stdout, "x".repeat(7 * PRINT_BYTES));
        assert_eq!(
            refusal(&protocol::encode(0, line)).await,
            "a line is too long"
        );
        for length in [0, BATCH_REQUESTS + 1] {
            let batch = GuestMessage::ChatBatch(vec![Default::default(); length]);
            let refusal = refusal(&protocol::encode(0, batch)).await;
            assert_eq!(refusal, "a batch is empty or too long");
        }
        let figures = vec![String::new(); FRAME_VALUES];
        let ask = GuestMessage::Call(Call::Ask {
            question: "\\".into(),
            figures,
        });
        assert_eq!(
            refusal(&protocol::encode(0, ask)).await,
            "a message has too many parts"
        );
        let write = GuestMessage::Call(Call::Write {
            path: "a".into(),
            contents: vec![0; CALL_BYTES as usize + 1],
        });
        assert_eq!(
            refusal(&protocol::encode(0, write)).await,
            "a write is too large"
        );
        assert!(
            refusal(b"\0\0\0\x0b[0,\"Fault\"]")
                .await
                .contains("unknown variant")
        );
    }

    #[tokio::test]
    async fn only_a_signal_from_outside_counts_as_a_kill() {
        let death = async |script: &str, error: anyhow::Error| {
            let mut shell = tokio::process::Command::new("sh");
            let child = shell.args(["-c", script]).kill_on_drop(true).spawn();
            cause_of_death(child.unwrap(), error).await
        };
        let closed = || io::Error::from(ErrorKind::UnexpectedEof).into();
        assert!(matches!(
            death("kill -KILL $$", closed()).await,
            Death::Killed(_)
        ));
        assert!(matches!(
            death("exit 137", closed()).await,
            Death::Crashed(_)
        ));
        assert!(matches!(
            death("kill -PIPE $$", closed()).await,
            Death::Crashed(_)
        ));
        let nonsense = anyhow::anyhow!("nonsense");
        assert!(matches!(
            death("exec sleep 600", nonsense).await,
            Death::Crashed(_)
        ));
    }
}
