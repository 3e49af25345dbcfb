//! A sandbox is the running container of an attempt, which takes its commands.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::join_all;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::limits::{Limit, Limits};
use proctor_core::text;
use proctor_core::transcript::Output;
use tokio::sync::{Mutex, watch};

use super::attempt_folder::AttemptFolder;
use super::container::Container;
use super::disk_state::DiskState;
use super::engine::Engine;
use super::link::Link;
use super::protocol::{BROKER, Excerpt, Frame, Message, Reclaim};
use super::read_back;
use super::sibling_state::SiblingState;
use super::spec::{Role, Spec};
use super::volume::Resolver;
use super::workspace::Workspace;
use crate::limits::{COMMAND_BYTES, OUTPUT_END_BYTES, SUPERVISOR_REPLY};

pub struct Sandbox {
    pub(super) engine: Engine,
    pub(super) folder: Arc<AttemptFolder>,
    pub(super) resolver: Resolver,
    pub(super) spec: Spec,
    pub(super) shell: Container,
    pub(super) link: Arc<Link>,
    pub(super) siblings: SiblingState,
    pub(super) disk: DiskState,
    pub(super) state: Mutex<State>,
    /// Each command holds this lock, as there is one shell.
    shell_lock: Mutex<()>,
    is_paused: watch::Sender<bool>,
}

#[derive(Default)]
pub(super) struct State {
    pub pauses: u32,
    pub is_frozen: bool,
    pub is_stopped: bool,
    pub sibling: Option<Container>,
}

impl Sandbox {
    /// No other container may be working in the workspace, since its volumes are resolved now.
    pub async fn start(
        engine: &Engine,
        workspace: &Workspace,
        mut spec: Spec,
    ) -> Result<Self, Failure> {
        let resolver = Resolver::new(workspace.path(), workspace.capsule.as_deref());
        let resolver =
            resolver.map_err(|error| Stop::Abort(format!("cannot open a workspace: {error}")))?;
        let resolved = resolver
            .resolve(&spec.volumes)
            .map_err(|refusal| refusal.error)?;
        spec.volumes = resolved.into_iter().map(|one| one.volume).collect();
        if !spec.hides_workspace {
            let mut own = resolver.capsule_volumes();
            own.retain(|own| spec.volumes.iter().all(|other| other.target != own.target));
            spec.volumes.extend(own);
        }
        let folder = &workspace.folder;
        let (shell, channel) = Container::start(engine, folder, &spec, Role::Shell).await?;
        let mut sandbox = Self {
            engine: engine.clone(),
            folder: folder.clone(),
            resolver,
            shell,
            link: Arc::new(Link::new(channel)),
            shell_lock: Mutex::default(),
            spec,
            siblings: SiblingState::default(),
            disk: DiskState {
                settled_at_start: workspace.settled().await,
                ..DiskState::default()
            },
            state: Mutex::default(),
            is_paused: watch::Sender::new(false),
        };
        if sandbox
            .spec
            .mounts
            .iter()
            .any(|(_, target)| target == BROKER)
        {
            sandbox.check_freezing().await?;
            sandbox.check_sharing().await?;
        }
        folder.set_supervisor(Arc::downgrade(&sandbox.link));
        Ok(sandbox)
    }

    /// A sibling's volumes need a freeze. An engine that enforces every limit has the cgroups for it.
    async fn check_freezing(&self) -> Result<(), Stop> {
        let waived = self.engine.waived();
        if waived.is_empty() || waived.contains(&Limit::Freeze) {
            return Ok(());
        }
        if !self.pause().await {
            let unheld = [(Limit::Freeze, "a container could not be paused".into())];
            let refusal = read_back::refusal(self.engine.info().await?, &unheld);
            return Err(Stop::Abort(refusal));
        }
        self.resume().await;
        Ok(())
    }

    /// gVisor and Podman 4 cannot change a container's limits, so there they are divided in advance.
    async fn check_sharing(&mut self) -> Result<(), Failure> {
        if self.spec.runtime.is_none() && !self.engine.is_podman() {
            return Ok(());
        }
        let (mut share, mut divided) = (self.spec.clone(), SiblingState::default());
        share.limits = divided.reserve_share(&self.spec.limits);
        if self.lower_shell(&share.limits).await.is_ok()
            && self.shell.set_limits(&self.spec.limits).await.is_ok()
        {
            return Ok(());
        }
        self.shell.kill().await;
        let (shell, channel) =
            Container::start(&self.engine, &self.folder, &share, Role::Shell).await?;
        (self.shell, self.link, self.siblings) = (shell, Arc::new(Link::new(channel)), divided);
        Ok(())
    }

    /// This lowers the shell's limits, and reads them back.
    pub(super) async fn lower_shell(&self, limits: &Limits) -> Result<(), String> {
        self.shell.set_limits(limits).await?;
        let (_, reply) = self.link.request(Message::ReadBounds);
        let Some(Ok(Message::Bounds(bounds))) = self.within(SUPERVISOR_REPLY, reply).await else {
            return Err("the container does not answer".into());
        };
        let spec = Spec {
            limits: limits.clone(),
            ..self.spec.clone()
        };
        match self.shell.exceeded(&bounds, &spec).await.first() {
            Some((limit, why)) => Err(format!("the engine ignored a change to {limit} ({why})")),
            None => Ok(()),
        }
    }

    /// This runs a command in the shell. Time spent paused does not count towards `timeout`.
    pub async fn exec(&self, command: &str, timeout: Duration) -> Result<Output, Failure> {
        if command.len() > COMMAND_BYTES || command.contains('\0') {
            Err(CallError::Invalid(format!(
                "a command has at most {}, and no NUL; write larger text to a file",
                text::size(COMMAND_BYTES as u64)
            )))?;
        }
        let _shell = self.shell_lock.lock().await;
        let request = Message::Exec(command.into(), OUTPUT_END_BYTES);
        let (id, mut reply) = self.link.request(request);
        let mut message = self.within(timeout, &mut reply).await;
        if message.is_none() {
            let kill = Message::Kill;
            self.link.send(Frame { id, message: kill });
            message = self.within(SUPERVISOR_REPLY, &mut reply).await;
            self.siblings.settle().await;
        }
        match message {
            Some(Ok(Message::Done(exit_code, stdout, stderr)))
                if fits(&stdout) && fits(&stderr) =>
            {
                Ok(Output {
                    exit_code,
                    omitted_bytes: stdout.omitted.saturating_add(stderr.omitted),
                    stdout: to_text(stdout),
                    stderr: to_text(stderr),
                })
            }
            Some(Ok(Message::Failed(reason))) => {
                Err(CallError::Failed(text::one_line(&reason, 400)))?
            }
            _ => Err(self.lost().await),
        }
    }

    /// This returns the stdout and stderr that the last command has added since this was last called.
    pub async fn printed(&self) -> Option<[String; 2]> {
        let (_, reply) = self.link.request(Message::Follow);
        match self.within(SUPERVISOR_REPLY, reply).await? {
            Ok(Message::Printed(stdout, stderr)) if fits(&stdout) && fits(&stderr) => {
                Some([stdout, stderr].map(to_text))
            }
            _ => None,
        }
    }

    /// This asks the supervisor for a count, and waits out any pause.
    pub(super) async fn count(&self, request: Message) -> Option<u64> {
        let (_, reply) = self.link.request(request);
        match self.within(SUPERVISOR_REPLY, reply).await? {
            Ok(Message::Count(count)) => Some(count),
            _ => None,
        }
    }

    /// A container that dies or stops answering is the agent's doing, unless the engine is down.
    pub(super) async fn lost(&self) -> Failure {
        // If the disk's guard froze it and killed it, the guard says why.
        let _ = self.is_paused.subscribe().wait_for(|paused| !paused).await;
        if let Err(fault) = self.engine.probe().await {
            return fault.into();
        }
        self.shell.kill().await;
        let reason = "the container died or stopped answering, perhaps for want of memory";
        Stop::ResourceLimit(reason.into()).into()
    }

    /// The result is None if the containers run for all of `time` before `work` is done.
    pub(super) async fn within<T>(
        &self,
        mut time: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let mut is_paused = self.is_paused.subscribe();
        let expiry = async {
            loop {
                let _ = is_paused.wait_for(|is_paused| !is_paused).await;
                let since = Instant::now();
                let pause = tokio::time::timeout(time, is_paused.changed());
                if pause.await.is_err() {
                    return;
                }
                time = time.saturating_sub(since.elapsed());
            }
        };
        tokio::select! { biased; done = work => Some(done), () = expiry => None }
    }

    /// This freezes every process of the attempt, until each `pause` has had its `resume`.
    /// The result is false if the engine failed to freeze one.
    pub async fn pause(&self) -> bool {
        let mut state = self.state.lock().await;
        state.pauses += 1;
        self.apply_pauses(&mut state).await;
        state.is_frozen
    }

    pub async fn resume(&self) {
        let mut state = self.state.lock().await;
        state.pauses = state.pauses.saturating_sub(1);
        self.apply_pauses(&mut state).await;
    }

    async fn apply_pauses(&self, state: &mut State) {
        let is_paused = state.pauses > 0;
        if self.is_paused.send_replace(is_paused) != is_paused {
            let containers = state.sibling.iter().chain([&self.shell]);
            let done = join_all(containers.map(|container| container.set_paused(is_paused))).await;
            state.is_frozen = is_paused && !done.contains(&false);
        }
    }

    /// Afterwards no process of the attempt lives, and the host can read the whole workspace.
    pub async fn stop(&self) {
        let mut state = self.state.lock().await;
        if std::mem::replace(&mut state.is_stopped, true) {
            return;
        }
        if let Some(sibling) = state.sibling.take() {
            sibling.kill().await;
        }
        let finish = async { self.link.count(Message::Finish, SUPERVISOR_REPLY).await };
        let is_readable = self.spec.hides_workspace
            || rustix::process::geteuid().is_root()
            || (state.pauses == 0 && finish.await.is_some());
        self.shell.kill().await;
        self.folder.set_supervisor(Weak::new());
        if !is_readable && let Err(error) = self.folder.reclaim_afresh(Reclaim::Everything).await {
            tracing::warn!("cannot take back a workspace's files: {error:#}");
        }
    }
}

fn fits(excerpt: &Excerpt) -> bool {
    excerpt.head.len().max(excerpt.tail.len()) <= OUTPUT_END_BYTES as usize
}

fn to_text(excerpt: Excerpt) -> String {
    let mut bytes = excerpt.head;
    if excerpt.omitted > 0 {
        bytes.extend(format!("\n[{} bytes omitted]\n", excerpt.omitted).bytes());
    }
    bytes.extend(excerpt.tail);
    String::from_utf8_lossy(&bytes).into_owned()
}
