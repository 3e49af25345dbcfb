//! A trial is one run of a task's tests, from the agent's container to the rewards.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use proctor_attempt::bridge::seconds;
use proctor_attempt::limits::COPYING_TIME;
use proctor_attempt::mirror::{Mirror, Withheld};
use proctor_attempt::{Handover, VerifierContainer};
use proctor_sandbox::protocol::Session;
use proctor_sandbox::{ContainerFiles, LocalImage, Sandbox};
use proctor_tasks::TaskTests;

use super::seal::Seal;
use super::{artifacts, links, survey};
use crate::limits::{REWARD_FILE_BYTES, SETUP_COMMAND_TIME};
use crate::rewards::Rewards;
use crate::verifier_mode::VerifierMode;

/// An image that has its own tests may not have made them executable.
const RUN_TESTS: &str = "if [[ -x /tests/test.sh ]]; then /tests/test.sh; \
                         else bash /tests/test.sh; fi 2>&1";
/// Harbor does this with the container's own `rm`.
const REMOVE_REWARDS: &str = "rm -f -- /logs/verifier/reward.txt /logs/verifier/reward.json";

pub struct Trial<'a> {
    tests: &'a TaskTests,
    pub withheld: Vec<Withheld>,
    /// The tests printed this, and it may quote the answers.
    pub printed: String,
    pub image: Option<LocalImage>,
}

impl<'a> Trial<'a> {
    pub fn new(tests: &'a TaskTests) -> Self {
        Self {
            tests,
            withheld: Vec::new(),
            printed: String::new(),
            image: None,
        }
    }

    /// The error says why there are no rewards.
    pub async fn run(&mut self, agents: &Handover, mode: VerifierMode) -> Result<Rewards> {
        if let Some(damage) = &agents.damage {
            bail!("cannot copy the agent's changes: {damage}");
        }
        let containers = &agents.containers;
        guard_disk(&agents.sandbox, self.collect(agents)).await?;
        let (environment, folder) = (&self.tests.environment, &self.tests.environment_folder);
        let mut container = if mode == VerifierMode::Shared {
            (containers.reuse(&agents.sandbox, environment, folder)).await?
        } else {
            agents.sandbox.end_processes().await?;
            // Under seal, a service would be started from files that the agent wrote.
            let starts_services = mode == VerifierMode::Separate;
            (containers.start(environment, folder, starts_services)).await?
        };
        self.image = Some(container.image.clone());
        let sandbox = container.sandbox.clone();
        let steps = async {
            let prepare = self.prepare(agents, &mut container, mode);
            let prepared = tokio::time::timeout(COPYING_TIME, prepare).await;
            prepared.context("the agent's changes took too long to copy")??;
            self.test(&container, mode).await
        };
        guard_disk(&sandbox, Box::pin(steps)).await
    }

    /// As in Harbor, a command that fails costs only what it would have saved.
    async fn collect(&self, agents: &Handover) -> Result<()> {
        for hook in &self.tests.collect {
            let sandbox = &agents.sandbox;
            let session = agents.containers.agents_session(hook.user.clone());
            sandbox.enter(session.await?).await?;
            sandbox.exec(&hook.command, seconds(hook.seconds)).await?;
        }
        Ok(())
    }

    async fn prepare(
        &mut self,
        agents: &Handover,
        container: &mut VerifierContainer,
        mode: VerifierMode,
    ) -> Result<()> {
        let sandbox = container.sandbox.clone();
        let mut mirror = Mirror::new(&agents.sandbox, &sandbox, &mut self.withheld);
        match mode {
            VerifierMode::Shared => {
                let (user, own) = (String::new(), container.session.clone());
                sandbox.enter(Session { user, ..own }).await?;
                sandbox.exec(REMOVE_REWARDS, SETUP_COMMAND_TIME).await?;
            }
            VerifierMode::Separate => {
                let workdir = agents.containers.agents_folder().await?;
                for artifact in self.tests.artifacts.iter().flatten() {
                    let copied = artifacts::copy(&mut mirror, artifact, workdir.as_ref()).await;
                    copied.with_context(|| format!("cannot copy {}", artifact.path.display()))?;
                }
            }
            VerifierMode::Sealed => {
                let survey = survey::take(&sandbox, &container.session, self.tests).await?;
                // The agent may have changed the table of users.
                let home = survey.home.to_string_lossy().into_owned();
                container.session.environment.push(("HOME".into(), home));
                let mut seal = Seal::new(survey);
                let copied = mirror.copy_changes(&mut seal, agents.created).await;
                copied.context("cannot copy the agent's changes")?;
            }
        }
        links::drop_those_to_tests(&mut mirror).await?;
        if let Some(folder) = &self.tests.folder {
            let upload = (sandbox.files_as_root()).upload(folder, TaskTests::TESTS.as_ref());
            upload.await.context("cannot copy the tests")?;
        }
        Ok(())
    }

    async fn test(&mut self, container: &VerifierContainer, mode: VerifierMode) -> Result<Rewards> {
        let (sandbox, time) = (&container.sandbox, container.time_limit);
        sandbox.enter(container.session.clone()).await?;
        let output = sandbox.exec(RUN_TESTS, time).await?;
        self.printed = output.stdout + &output.stderr;
        ensure!(
            output.exit_code.is_some(),
            "the tests did not end within their {} s",
            time.as_secs_f64()
        );
        if mode != VerifierMode::Shared {
            sandbox.end_processes().await?;
        }
        let rewards = read_rewards(sandbox.files_as_root()).await;
        // Many tests download their runner, and write 0 if they cannot.
        if rewards.as_ref().ok().is_none_or(Rewards::are_nothing)
            && let Some((target, error)) = container.unreached()?.first()
        {
            bail!("the tests gave no reward above 0 after they failed to reach {target}: {error}");
        }
        rewards
    }
}

async fn guard_disk<T>(sandbox: &Sandbox, work: impl Future<Output = Result<T>>) -> Result<T> {
    let done = tokio::select! {
        done = work => done,
        stop = sandbox.watch_disk() => return Err(anyhow!("the tests were stopped: {stop}")),
    };
    sandbox.resume_fully().await;
    done
}

async fn read_rewards(files: ContainerFiles<'_>) -> Result<Rewards> {
    type Parse = fn(&[u8]) -> Result<Rewards>;
    let forms: [(&str, Parse); 2] = [
        ("reward.json", Rewards::from_json),
        ("reward.txt", Rewards::from_text),
    ];
    for (name, parse) in forms {
        let path = Path::new(TaskTests::REWARDS).join(name);
        let rewards = match files.read(&path, 0, REWARD_FILE_BYTES + 1).await {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                Err(anyhow!("it is not a regular file"))
            }
            Err(error) => Err(error.into()),
            Ok(bytes) if bytes.len() as u64 > REWARD_FILE_BYTES => Err(anyhow!("it is too large")),
            Ok(bytes) => parse(&bytes),
        };
        return rewards.with_context(|| format!("bad {}", path.display()));
    }
    let folder = TaskTests::REWARDS;
    bail!("the tests wrote neither reward.json nor reward.txt in {folder}")
}
