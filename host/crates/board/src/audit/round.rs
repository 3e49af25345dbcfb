//! A round of an audit is a secret run, which its agent cannot tell from the public one.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use proctor_attempt::{AttemptId, Executor, Job, Outcome};
use proctor_core::task::Task;
use proctor_run::{AttemptResult, Observer, Plan, RunFolder};
use proctor_tasks::TaskSet;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::permits::Permits;
use crate::runner::{Runner, Scope};
use crate::score::Passes;

pub struct Rounds<'a> {
    pub runner: Runner<'a>,
    /// Each round tries these tasks once.
    pub audited: &'a Passes,
    pub permits: &'a Arc<Semaphore>,
    pub cancel: &'a CancellationToken,
}

impl Rounds<'_> {
    /// Runs or resumes a round on `set`, always with the operator's key. Returns None if cancelled.
    pub async fn run(&self, set: &Arc<TaskSet>, path: &Path) -> Result<Option<Passes>> {
        let (runner, board) = (&self.runner, self.runner.board);
        let plan = self.plan(self.scope(set)?, path).await?;
        let run = block_in_place(|| plan.start(path))?;
        let (folder, manifest) = (run.folder().clone(), run.manifest().clone());
        let permits = Permits::new(self.permits.clone(), CancellationToken::new());
        let ran = async {
            let Some(executor) = runner.executor(&run, None, self.cancel).await? else {
                return Ok(());
            };
            let (executor, tasks) = (
                permits.around(executor, Vec::new(), false),
                board.tasks.clone(),
            );
            let executor = Arc::new(PublicPrompt { executor, tasks });
            run.execute(executor, board.jobs, Arc::new(Silent), self.cancel)
                .await
        };
        let ran = ran.await;
        runner
            .server
            .record_spending(runner.submission, &folder, &manifest.id())?;
        ran?;
        if self.cancel.is_cancelled() {
            return Ok(None);
        }
        let faults = folder.unfinished(&manifest)?.len();
        ensure!(
            faults == 0,
            "{faults} of its attempts met a fault; `proctor serve audit` resumes it"
        );
        Ok(Some(Passes::of(&folder.results(&manifest)?)))
    }

    fn scope(&self, set: &Arc<TaskSet>) -> Result<Scope> {
        let board = self.runner.board;
        let is_audited = |task: &&Task| self.audited.at(&task.capsule.id, task.level) > 0;
        let mut tasks = Vec::from_iter(board.tasks.iter().filter(is_audited).cloned());
        for task in &mut tasks {
            task.capsule = set.get(&task.capsule.id)?.0.clone();
        }
        let mut config = board.config.clone();
        (config.tasks, config.repeats) = (set.as_ref().into(), 1);
        let judge = board.judge_on(set.clone());
        Ok(Scope {
            config,
            tasks,
            judge,
        })
    }

    /// A round that began on other variants, or under other settings, starts afresh.
    async fn plan(&self, scope: Scope, path: &Path) -> Result<Plan> {
        if let Ok(folder) = RunFolder::open(path) {
            if let Ok(was) = folder.manifest() {
                let (config, now) = (&was.config, &scope.config);
                if (config.tasks.digest, &config.grader) == (now.tasks.digest, &now.grader)
                    && self.runner.change(&was).await.is_none()
                {
                    return self.runner.resumed_plan(folder, scope.judge).await;
                }
                self.runner.server.machines.abandon(&was).await;
            }
            fs::remove_dir_all(path)?;
        }
        self.runner.new_plan(scope, path).await
    }
}

/// A variant may have fewer questions, which would give it away. So the agent gets the public task,
/// and the grader ignores the answers that the variant has dropped.
struct PublicPrompt {
    executor: Arc<dyn Executor>,
    tasks: Vec<Task>,
}

#[async_trait]
impl Executor for PublicPrompt {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        let mut tasks = self.tasks.iter();
        let task = tasks.find(|task| AttemptId::new(task, job.id.repeat) == job.id);
        let job = Job {
            task: task.context("the board has no such task")?.clone(),
            ..job.clone()
        };
        self.executor.execute(&job, cancel).await
    }

    async fn close(&self) {
        self.executor.close().await;
    }
}

struct Silent;

impl Observer for Silent {
    fn started(&self, _: &AttemptId) {}

    fn ended(&self, _: &AttemptResult) {}
}
