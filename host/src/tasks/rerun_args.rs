//! The commands that rerun capsules share these flags.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use proctor_authoring::{Runner, Subject};
use proctor_core::values;
use proctor_run::fetch_selected;
use proctor_tasks::{Selection, TaskSet};

use crate::interrupt::on_interrupt;
use crate::output::BARS;
use crate::status::Status;
use crate::task_args::TaskArgs;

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
    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    tasks: TaskArgs,
}

impl RerunArgs {
    pub async fn open(&self) -> Result<(TaskSet, Vec<Subject>)> {
        let set = self.tasks.open(None).await?;
        let selection = self.tasks.select(Selection::default());
        ensure!(
            selection.levels.is_empty(),
            "this works on whole capsules, so leave out --level"
        );
        let capsules = fetch_selected(&set, &selection, &BARS).await?;
        let subjects = capsules.iter().map(|capsule| Subject::new(&set, capsule));
        let subjects = subjects.collect::<Result<_>>()?;
        Ok((set, subjects))
    }

    pub async fn runner(&self) -> Result<Runner> {
        Runner::connect(self.image.clone(), self.time_limit).await
    }

    /// Hands over each outcome in the set's order. Returns `Interrupted` or `Done`.
    pub async fn for_each<T>(
        &self,
        subjects: &[Subject],
        work: impl AsyncFn(&Subject) -> Result<T>,
        mut done: impl FnMut(T) -> Result<()>,
    ) -> Result<Status> {
        let all = async {
            let mut outcomes = stream::iter(subjects)
                .map(|subject| work(subject))
                .buffered(self.jobs.get());
            while let Some(outcome) = outcomes.next().await {
                done(outcome?)?;
            }
            Ok(Status::Done)
        };
        let status = on_interrupt()?.run_until_cancelled(all).await;
        if !matches!(status, Some(Ok(_))) {
            proctor_sandbox::sweep().await;
        }
        status.unwrap_or(Ok(Status::Interrupted))
    }
}
