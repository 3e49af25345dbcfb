//! The commands that rerun capsules share these flags.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use proctor_authoring::{Runner, Subject};
use proctor_core::limits::{LEAST_CPUS, processors};
use proctor_core::values;
use proctor_run::fetch_selected;
use proctor_tasks::{Selection, TaskSet};

use super::check_tests::TestOptions;
use crate::image_for_args::ImageForArgs;
use crate::interrupt::on_interrupt;
use crate::output::BARS;
use crate::status::Status;
use crate::task_args::TaskArgs;

#[derive(clap::Args)]
pub struct RunnerArgs {
    /// For each run of a capsule [default: 2]
    #[arg(long, value_name = "N", value_parser = values::positive)]
    cpus: Option<f64>,
    /// Runs of one capsule at once [default: what fits the machine, and at least 2]
    #[arg(long, value_name = "N")]
    parallel_runs: Option<NonZeroUsize>,
    #[command(flatten)]
    image_for: ImageForArgs,
}

impl RunnerArgs {
    pub async fn connect(&self, image: Option<String>, time_limit: Duration) -> Result<Runner> {
        let most = processors() as f64;
        ensure!(
            self.cpus
                .is_none_or(|cpus| (LEAST_CPUS..=most).contains(&cpus)),
            "--cpus must be from {LEAST_CPUS} to this machine's {most}"
        );
        let runner = Runner::connect(image, time_limit).await?;
        let mut runner = runner.with_substitutes(self.image_for.substitutes());
        runner.cpus = self.cpus.unwrap_or(runner.cpus);
        runner.parallel_runs = self.parallel_runs.map_or(runner.parallel_runs, usize::from);
        Ok(runner)
    }
}

#[derive(clap::Args)]
#[command(mut_arg("level", |level| level.hide(true)))]
pub struct RerunArgs {
    /// A local image to run every capsule in, instead of its own
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// For each run of a capsule
    #[arg(long, value_name = "TIME", default_value = "135m", value_parser = values::duration)]
    time_limit: Duration,
    /// Capsules to work on at once
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    runner: RunnerArgs,
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    tasks: TaskArgs,
}

impl RerunArgs {
    pub async fn open(&self) -> Result<(TaskSet, Vec<Subject>)> {
        open_subjects(&self.tasks).await
    }

    /// Returns what the flags mean for tasks with tests of their own, if they name such a set.
    pub async fn for_tests(&self) -> Result<Option<TestOptions>> {
        let source = self.tasks.tasks.as_deref().unwrap_or(TaskSet::SAMPLE);
        if TaskSet::is_name(source) || !TaskSet::is_harbor_folder(source.as_ref()) {
            return Ok(None);
        }
        ensure!(
            self.image.is_none(),
            "Harbor's tasks name their own images; replace one with --image-for, not --image"
        );
        Ok(Some(TestOptions {
            set: Arc::new(self.tasks.open(None).await?),
            selection: self.tasks.select(Selection::default()),
            image_for: self.runner.image_for.substitutes(),
            cpus: self.runner.cpus,
            time_limit: self.time_limit,
            jobs: self.jobs.get(),
        }))
    }

    pub async fn runner(&self) -> Result<Runner> {
        self.runner
            .connect(self.image.clone(), self.time_limit)
            .await
    }

    /// Hands over each outcome in the set's order, and after an interruption all that are ready.
    /// Returns `Interrupted` or `Done`.
    pub async fn for_each<T>(
        &self,
        subjects: &[Subject],
        work: impl AsyncFn(&Subject) -> Result<T>,
        mut done: impl FnMut(T) -> Result<()>,
    ) -> Result<Status> {
        let (mut ready, mut next) = (BTreeMap::new(), 0);
        let all = async {
            let work = &work;
            let mut outcomes = stream::iter(subjects.iter().enumerate())
                .map(|(index, subject)| async move { (index, work(subject).await) })
                .buffer_unordered(self.jobs.get());
            while let Some((index, outcome)) = outcomes.next().await {
                ready.insert(index, outcome?);
                while let Some(outcome) = ready.remove(&next) {
                    next += 1;
                    done(outcome)?;
                }
            }
            Ok(Status::Done)
        };
        let status = until_interrupted(all).await;
        ready.into_values().try_for_each(done)?;
        status
    }
}

pub async fn open_subjects(tasks: &TaskArgs) -> Result<(TaskSet, Vec<Subject>)> {
    let set = tasks.open(None).await?;
    ensure!(
        !set.has_tests(),
        "this works on capsules, and {} holds tasks in Harbor's format",
        set.source
    );
    let selection = tasks.select(Selection::default());
    ensure!(
        selection.levels.is_empty(),
        "this works on whole capsules, so leave out --level"
    );
    let capsules = fetch_selected(&set, &selection, &BARS).await?;
    let subjects = capsules.iter().map(|capsule| Subject::new(&set, capsule));
    let subjects = subjects.collect::<Result<_>>()?;
    Ok((set, subjects))
}

/// Removes the containers of work that was interrupted, or that failed.
pub async fn until_interrupted(work: impl Future<Output = Result<Status>>) -> Result<Status> {
    let status = on_interrupt()?.run_until_cancelled(work).await;
    if !matches!(status, Some(Ok(_))) {
        proctor_sandbox::sweep().await;
    }
    status.unwrap_or(Ok(Status::Interrupted))
}
