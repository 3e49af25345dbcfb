//! `proctor run` runs an agent on tasks.

mod args;
mod dry_run;
mod plan;
pub mod shell;
mod terminal;

use std::sync::Arc;

use anyhow::Result;
use proctor_run::{Machines, Plan, Run, Scores};
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use crate::interrupt::on_interrupt;
use crate::output::{self, BARS};
use crate::overlay::set;
use crate::progress::Progress;
use crate::status::Status;
use crate::{default_name, score_table};

pub async fn run(mut args: Args) -> Result<Status> {
    let resume = args.resume.as_deref();
    args.original.translate(&mut args.config, resume)?;
    let mut plan = plan::from_flags(&args).await?;
    if args.dry_run {
        return dry_run::show(&plan, args.json).await.map(|()| Status::Done);
    }
    let machines = args.cluster.machines(args.keep_workspace).await?;
    plan.check_machines(&machines).await?;
    let cancel = on_interrupt()?;
    let fetch = async {
        plan.install_agent(&machines).await?;
        plan.fetch_capsules(&BARS).await
    };
    match cancel.run_until_cancelled(fetch).await {
        Some(fetched) => fetched?,
        None => return Ok(Status::Interrupted),
    }
    let run = start(plan, &args, &machines).await?;
    execute(run, &args, &machines, &cancel).await
}

async fn start(plan: Plan, args: &Args, machines: &Machines) -> Result<Run> {
    let lacks_a_gpu = plan.lacks_a_gpu(machines).await;
    let path = args.out.clone();
    let path = path.unwrap_or_else(|| default_name::of_folder(plan.manifest()));
    let mut run = plan.start(&path)?;
    if lacks_a_gpu {
        run.skip_gpu_tasks()?;
    }
    Ok(run)
}

async fn execute(
    run: Run,
    args: &Args,
    machines: &Machines,
    cancel: &CancellationToken,
) -> Result<Status> {
    let (folder, manifest) = (run.folder().clone(), run.manifest().clone());
    let default_jobs = machines.default_jobs(&manifest.config.conditions.limits);
    let jobs = args.jobs.map_or(default_jobs, usize::from);
    let concurrency = args.config.models.model_concurrency;
    let executor = run.executor(machines, |model| set(&mut model.concurrency, concurrency));
    let executor = executor.await?;

    let progress = Arc::new(Progress::start(run.unfinished()?.len()));
    let executed = run.execute(executor, jobs, progress.clone(), cancel).await;
    let ended = progress.finish();
    match executed {
        // What stops a run before any attempt has ended is bad input, such as a wrong key.
        Err(error) if ended == 0 => return Err(error),
        Err(error) => output::error(&error),
        Ok(()) => {}
    }

    let scores = Scores::of_run(&folder, &manifest)?;
    score_table::print(&scores, args.json)?;
    let folder = folder.path().to_string_lossy();
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    if scores.is_complete() {
        tracing::info!("See every step with: proctor view {folder}");
        return Ok(Status::Done);
    }
    tracing::info!("Finish the run with: proctor run --resume {folder}");
    Ok(if cancel.is_cancelled() {
        Status::Interrupted
    } else {
        Status::Failed
    })
}
