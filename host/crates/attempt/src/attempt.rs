//! One try goes from an empty workspace to the report that is there once every process has ended.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use futures::future::BoxFuture;
use proctor_core::failure::{Fault, Stop};
use proctor_core::task::{Task, write_result_names};
use proctor_core::transcript::{Assignment, Ending, Event, Start, Transcript};
use proctor_sandbox::{Sandbox, Workspace};
use proctor_wasm::Exit;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Handover, Job, LocalExecutor, Outcome, TaskContainers, report_file};
use crate::bridge::{Capabilities, Container, Gate, Ghostscript, ModelAccess, Policy, gateway};
use crate::named_agent::prompt;

impl LocalExecutor {
    pub(super) async fn attempt(
        &self,
        job: &Job,
        workspace: &Arc<Workspace>,
        cancel: &CancellationToken,
    ) -> Result<Option<Outcome>> {
        let staged = stage(job, workspace, self.conditions.names_results, cancel).await;
        if cancel.is_cancelled() {
            return Ok(None);
        }
        let staged = staged?;
        let capabilities = Arc::new(self.capabilities(job, workspace)?);
        let gate = &capabilities.gate;
        let start = Start::now(self.assignment(&job.task));
        let gateway = self.gateway(&capabilities, &start.assignment.prompt)?;

        let work = async {
            gate.recorder.record(Event::Start(start.clone()))?;
            staged.map_err(Stop::Fault)?;
            capabilities.container.start_if_own().await?;
            self.agent.run(&start, capabilities.clone()).await
        };
        let exit = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            exit = work => Some(exit),
            stop = gate.closed() => Some(Err(stop.into())),
            never = gateway => match never {},
        };
        let seconds = gate.clock.elapsed().as_secs_f64();
        let (images, left_running) = capabilities.container.stop().await;
        let Some(exit) = exit else {
            return Ok(None);
        };

        let mut outcome = outcome_of(exit)?;
        if let Some((sandbox, created)) = left_running {
            outcome.handover = Some(Arc::new(self.hand_over(job, workspace, sandbox, created)));
        } else if outcome.fault.is_none() {
            let report = report_file::read(workspace, &gate.recorder).await;
            outcome.report = report.map(|bytes| job.blobs.put(&bytes)).transpose()?;
        }
        let end = Event::End {
            ending: outcome.ending,
            detail: outcome.detail.clone(),
        };
        if let Err(Stop::Abort(reason)) = gate.recorder.transcript.record(end) {
            bail!(reason);
        }
        Ok(Some(Outcome {
            seconds,
            calls: gate.recorder.transcript.calls(),
            spend: capabilities.models.meter.spend(),
            spend_by_model: capabilities.models.meter.by_model(),
            provider_errors: capabilities.models.unresolved(),
            images,
            ..outcome
        }))
    }

    fn hand_over(
        &self,
        job: &Job,
        workspace: &Arc<Workspace>,
        sandbox: Arc<Sandbox>,
        created: SystemTime,
    ) -> Handover {
        let containers = TaskContainers::new(
            &job.task,
            &job.pristine,
            &self.conditions,
            &self.containers,
            &self.clearing,
        );
        containers.adopt(workspace.clone());
        Handover {
            sandbox,
            created,
            containers,
            damage: None,
            _permit: None,
        }
    }

    fn capabilities(&self, job: &Job, workspace: &Arc<Workspace>) -> Result<Capabilities> {
        let limits = match &job.task.capsule.environment {
            Some(environment) => environment.limits(&self.conditions.limits),
            None => self.conditions.limits.clone(),
        };
        let transcript =
            Transcript::create(&job.transcript, job.blobs.clone(), limits.transcript_bytes)?;
        let denied = self.conditions.denied.clone();
        let gate = Arc::new(Gate::open(Policy { denied, limits }, transcript));
        let container = Container::new(
            self.containers.clone(),
            gate.clone(),
            workspace.clone(),
            job.task.clone(),
            job.pristine.clone(),
            self.conditions.network_in_force().rules(&job.task),
            job.provisions.clone(),
        );
        let models = ModelAccess::new(self.models.clone(), gate.clone(), job.funds_usd);
        Ok(Capabilities {
            ghostscript: Ghostscript::new(self.containers.clone(), gate.clone()),
            gate,
            workspace: workspace.clone(),
            container,
            models: Arc::new(models),
        })
    }

    /// This serves the container's requests for the model, if its agent is a program.
    fn gateway(
        &self,
        capabilities: &Capabilities,
        prompt: &str,
    ) -> Result<BoxFuture<'static, Infallible>> {
        if !self.conditions.agent_is_program() {
            return Ok(Box::pin(std::future::pending()));
        }
        let model = self.conditions.model.as_ref();
        let sockets = capabilities.workspace.sockets()?;
        prompt::write(&sockets, prompt, self.conditions.instructions())?;
        let served = gateway::serve(&sockets, capabilities.models.clone(), model);
        Ok(Box::pin(served.context("cannot start the gateway")?))
    }

    fn assignment(&self, task: &Task) -> Assignment {
        let network = self.conditions.network_in_force().rules(task);
        let mut details = json!({"network": network.reach, "allow_hosts": network.hosts()});
        if let Some(task_prompt) = task.task_prompt() {
            details["task_prompt"] = task_prompt.into();
        }
        if let Some(model) = &self.conditions.model {
            model.describe(&mut details);
        }
        if self.conditions.runs_only_a_program() {
            details["program"] = json!({"instructions": self.conditions.instructions()});
        }
        Assignment {
            prompt: task.prompt(),
            level: task.level.to_string(),
            questions: task.capsule.questions.clone(),
            capsule: task.capsule.id.clone(),
            options: self.conditions.component_options(),
            details: details.to_string(),
        }
    }
}

/// No agent has started yet, so a failure here is none of its doing. No retry mends a full disk.
async fn stage(
    job: &Job,
    workspace: &Arc<Workspace>,
    names_results: bool,
    cancel: &CancellationToken,
) -> io::Result<Result<(), Fault>> {
    let capsule = &job.task.capsule.id;
    let (job, workspace, cancel) = (job.clone(), workspace.clone(), cancel.clone());
    let staging = tokio::task::spawn_blocking(move || {
        workspace.stage(&job.task, &job.pristine, &cancel)?;
        match names_results {
            true => write_result_names(&job.pristine, workspace.path()),
            false => Ok(()),
        }
    });
    let Err(error) = staging.await.unwrap_or_else(|error| Err(error.into())) else {
        return Ok(Ok(()));
    };
    match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == ErrorKind::StorageFull => {
            let remedy = "make room, or set PROCTOR_CACHE to a folder on another disk";
            let reason = format!("cannot stage {capsule}: {cause}; {remedy}, then resume the run");
            Err(io::Error::new(cause.kind(), reason))
        }
        _ => Ok(Err(Fault::CapsuleUnavailable(format!(
            "cannot stage the capsule: {error:#}"
        )))),
    }
}

fn outcome_of(exit: Result<(), Exit>) -> Result<Outcome> {
    Ok(match exit {
        Ok(()) => Outcome::new(Ending::Finished, None),
        Err(Exit::Failed(cause)) => Outcome::new(Ending::AgentError, Some(cause)),
        Err(Exit::Stopped(stop)) => match stop {
            Stop::TimeLimit => Outcome::new(Ending::TimeLimit, Some(stop.to_string())),
            Stop::ResourceLimit(which) => Outcome::new(Ending::ResourceLimit, Some(which)),
            Stop::Fault(fault) => fault.into(),
            Stop::Abort(reason) => bail!(reason),
        },
    })
}
