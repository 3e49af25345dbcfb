//! `proctor tasks check` tries a task that has tests with its solution, and with an idle agent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use proctor_authoring::check::{Finding, Status};
use proctor_core::text;
use proctor_run::{AttemptResult, Capacity, Config, Judge, Machines, Plan, Scores, VerifierMode};
use proctor_sandbox::{Engine, Substitutes, Workspace};
use proctor_tasks::{Selection, TaskSet};
use proctor_wasm::{Agent, Grader, Plugin, World};
use tokio_util::sync::CancellationToken;

use crate::interrupt::on_interrupt;
use crate::output;
use crate::progress::Progress;

/// A finding names this many of the changes that were withheld.
const NAMED_CHANGES: usize = 5;

pub struct TestOptions {
    pub set: Arc<TaskSet>,
    pub selection: Selection,
    pub image_for: Substitutes,
    pub cpus: Option<f64>,
    pub time_limit: Duration,
    pub jobs: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Trial {
    Idle,
    Solution,
    SharedSolution,
}

/// This is one task's attempts, each with the verifier's error, or else the reason why it had none.
type Attempts = Result<Vec<(AttemptResult, Option<String>)>, String>;

/// Returns each task's findings, or None if it is interrupted.
pub async fn check(
    options: TestOptions,
    no_run: bool,
    runs: Option<u32>,
) -> Result<Option<BTreeMap<String, Vec<Finding>>>> {
    let mut all = BTreeMap::new();
    for (name, reason) in options.selection.skipped(&options.set) {
        all.insert(name.clone(), vec![failed("format", reason.clone())]);
    }
    let capsules = options.selection.capsules(&options.set)?;
    let ids = BTreeSet::from_iter(capsules.iter().map(|capsule| capsule.id.clone()));
    all.extend(ids.iter().map(|id| (id.clone(), vec![passed("format")])));
    if no_run {
        return Ok(Some(all));
    }
    Engine::connect().await?;
    let cancel = on_interrupt()?;
    let run = |trial, ids| options.run(trial, ids, runs.unwrap_or(1), &cancel);
    let idle = run(Trial::Idle, ids.clone()).await?;
    let sealed = run(Trial::Solution, ids).await?;
    let unsolved = sealed
        .iter()
        .filter(|(_, all)| first_failure(all).is_some());
    let shared = run(
        Trial::SharedSolution,
        unsolved.map(|it| it.0.clone()).collect(),
    )
    .await?;
    for (id, findings) in &mut all {
        findings.extend(idle.get(id).map(check_idle));
        findings.extend(sealed.get(id).map(|it| check_solution(it, shared.get(id))));
    }
    Ok((!cancel.is_cancelled()).then_some(all))
}

impl TestOptions {
    async fn run(
        &self,
        trial: Trial,
        capsules: BTreeSet<String>,
        repeats: u32,
        cancel: &CancellationToken,
    ) -> Result<BTreeMap<String, Attempts>> {
        let mut all = BTreeMap::new();
        if capsules.is_empty() || cancel.is_cancelled() {
            return Ok(all);
        }
        output::say(match trial {
            Trial::Idle => "An idle agent, under seal:",
            Trial::Solution => "The solutions, under seal:",
            Trial::SharedSolution => "The solutions that failed, with the shared verifier:",
        });
        let scratch = Workspace::create()?;
        let plan = self.plan(trial, capsules, repeats).await?;
        let run = plan.start(&scratch.path().join("run"))?;
        let (folder, manifest) = (run.folder().clone(), run.manifest().clone());
        let keep_workspaces = false;
        let executor = (run.executor(&Machines::Local { keep_workspaces }, |_| ())).await?;
        let progress = Arc::new(Progress::start(manifest.attempt_count()));
        let executed = run.execute(executor, self.jobs, progress.clone(), cancel);
        let executed = executed.await;
        progress.finish();
        executed?;
        let scores = Scores::of_run(&folder, &manifest)?;
        all.extend((scores.skipped.into_iter()).map(|task| (task.capsule, Err(task.reason))));
        for result in scores.attempts {
            let error = folder.grading(&result.id)?.and_then(|it| it.error);
            let error = error.or(result.fault.as_ref().map(ToString::to_string));
            let id = result.id.capsule.clone();
            if let Ok(attempts) = all.entry(id).or_insert(Ok(Vec::new())) {
                attempts.push((result, error));
            }
        }
        scratch.remove().await;
        Ok(all)
    }

    async fn plan(&self, trial: Trial, capsules: BTreeSet<String>, repeats: u32) -> Result<Plan> {
        let is_idle = trial == Trial::Idle;
        let name = if is_idle { "script" } else { "oracle" };
        let agent = Agent::new(Plugin::load(name, World::Agent).await?)?;
        let grader = Grader::load(self.set.defaults.grader).await?;
        let mut config = Config::new((&agent.plugin).into(), (&grader.plugin).into(), &self.set);
        (config.selection.capsules, config.repeats) = (capsules, repeats);
        config.gives_solution = !is_idle;
        if trial == Trial::SharedSolution {
            config.verifier = Some(VerifierMode::Shared);
        }
        let (conditions, machine) = (&mut config.conditions, Capacity::of_this_machine());
        conditions.agent.options = Vec::from_iter(is_idle.then(|| ("commands".into(), ":".into())));
        conditions.image_for = self.image_for.clone();
        let limits = &mut conditions.limits;
        limits.seconds = self.time_limit.as_secs_f64();
        limits.cpus = self.cpus.unwrap_or(limits.cpus).min(machine.cpus);
        limits.memory_bytes = limits.memory_bytes.min(machine.memory_bytes);
        let tasks = config.selection.tasks(&self.set)?;
        let judge = Judge::new(grader, Vec::new(), self.set.clone());
        Ok(Plan::new(name.into(), config, tasks, agent, None, judge))
    }
}

fn check_idle(attempts: &Attempts) -> Finding {
    const CHECK: &str = "idle";
    let attempts = match attempts {
        Ok(attempts) => attempts,
        Err(reason) => return finding(CHECK, Status::Unchecked, reason.clone()),
    };
    let complaint = attempts.iter().find_map(|(result, error)| match error {
        Some(error) => Some(format!("the tests did not run: {error}")),
        None if result.passed => Some("an agent that does nothing passes".into()),
        None => None,
    });
    complaint.map_or(passed(CHECK), |complaint| failed(CHECK, complaint))
}

fn check_solution(sealed: &Attempts, shared: Option<&Attempts>) -> Finding {
    const CHECK: &str = "solution";
    if let Err(reason) = sealed {
        return finding(CHECK, Status::Unchecked, reason.clone());
    }
    let Some((result, error)) = first_failure(sealed) else {
        return passed(CHECK);
    };
    let complaint = if shared.is_some_and(|all| all.is_ok() && first_failure(all).is_none()) {
        let withheld = result.withheld.iter().take(NAMED_CHANGES);
        let withheld = withheld.map(|change| format!("{} ({})", change.path, change.reason));
        let withheld = Vec::from_iter(withheld).join(", ");
        let or_change = match withheld.is_empty() {
            true => String::new(),
            false => format!(", or a change that is withheld, such as {withheld}"),
        };
        format!("it passes only with --verifier shared, so it needs a live process{or_change}")
    } else if let Some(error) = error {
        format!("the tests did not run: {error}")
    } else {
        let detail = result.detail.iter().map(|detail| format!("; {detail}"));
        let detail = String::from_iter(detail);
        format!("its reward is {}{detail}", result.marks())
    };
    failed(CHECK, complaint)
}

fn first_failure(attempts: &Attempts) -> Option<&(AttemptResult, Option<String>)> {
    attempts.iter().flatten().find(|(result, _)| !result.passed)
}

fn passed(check: &'static str) -> Finding {
    Finding {
        check,
        status: Status::Passed,
        details: Vec::new(),
    }
}

fn failed(check: &'static str, complaint: String) -> Finding {
    finding(check, Status::Failed, complaint)
}

fn finding(check: &'static str, status: Status, detail: String) -> Finding {
    Finding {
        check,
        status,
        details: vec![text::one_line(&detail, 800)],
    }
}
