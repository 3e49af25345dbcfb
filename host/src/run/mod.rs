//! `proctor run` runs an agent on tasks.

mod args;
pub mod dry_run;
mod plan;
pub mod shell;
mod terminal;

use std::sync::Arc;

use anyhow::Result;
use proctor_model::is_outage;
use proctor_run::{CostLimitReached, Machines, Plan, Run, Scores, Summary};
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use crate::interrupt::on_interrupt;
use crate::output::{self, BARS, dollars};
use crate::overlay::set;
use crate::progress::Progress;
use crate::status::Status;
use crate::{default_name, score_table};

pub async fn run(mut args: Args) -> Result<Status> {
    let resume = args.resume.as_deref();
    args.original.translate(&mut args.config, resume)?;
    let mut plan = plan::from_flags(&args).await?;
    if args.dry_run {
        dry_run::show(&plan, !args.cluster.is_given(), args.json).await?;
        return Ok(Status::Done);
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
    let progress = Arc::new(Progress::start(run.unfinished()?.len()));
    let executed = make_attempts(run, args, machines, progress.clone(), cancel).await;
    let ended = progress.finish();
    let scores = Scores::of_run(&folder, &manifest)?;
    let has_model = manifest.config.conditions.model.is_some();
    let path = folder.path().to_string_lossy();
    let path = shlex::try_quote(&path).unwrap_or_default();
    let say_what_is_left = || {
        if has_model {
            tracing::info!("{}", spent(&scores.summary));
        }
        match scores.is_complete() {
            true => tracing::info!("See every step with: proctor view {path}"),
            false => tracing::info!("Finish the run with: proctor run --resume {path}"),
        }
    };
    match executed {
        // What else stops a run before any attempt has ended is bad input, such as a wrong key.
        Err(error) if ended == 0 && !error.is::<CostLimitReached>() && !is_outage(&error) => {
            if has_model {
                say_what_is_left();
                tracing::info!("A resumed run keeps its settings. To change one, start a new run.");
            }
            return Err(error);
        }
        Err(error) => output::error(&error),
        Ok(()) => {}
    }
    score_table::print(&scores, args.json)?;
    say_what_is_left();
    Ok(match scores.is_complete() {
        false if cancel.is_cancelled() => Status::Interrupted,
        is_complete => Status::done_if(is_complete),
    })
}

async fn make_attempts(
    run: Run,
    args: &Args,
    machines: &Machines,
    progress: Arc<Progress>,
    cancel: &CancellationToken,
) -> Result<()> {
    let default_jobs = machines.default_jobs(&run.manifest().config.conditions.limits);
    let jobs = args.jobs.map_or(default_jobs, usize::from);
    let concurrency = args.config.models.model_concurrency;
    let before = run.folder().checks()?;
    let executor = run.executor(machines, |model| set(&mut model.concurrency, concurrency));
    let Some(executor) = cancel.run_until_cancelled(executor).await.transpose()? else {
        return Ok(());
    };
    let after = run.folder().checks()?;
    if after.model_calls > before.model_calls {
        let cost = after
            .cost_usd
            .zip(before.cost_usd)
            .map(|(now, was)| now - was);
        let tokens = after.usage.total().saturating_sub(before.usage.total());
        tracing::info!(
            "The models passed their check. Tokens: {tokens}. Cost: {}.",
            dollars(cost)
        );
    }
    run.execute(executor, jobs, progress, cancel).await
}

fn spent(summary: &Summary) -> String {
    let Summary {
        total_cost_usd: total @ Some(_),
        cost_usd,
        abandoned_cost_usd,
        check_cost_usd,
        ..
    } = summary
    else {
        return "What the run has spent is unknown.".to_owned();
    };
    let [total, ended, unfinished, checks] =
        [total, cost_usd, abandoned_cost_usd, check_cost_usd].map(|cost| dollars(*cost));
    format!(
        "The run has spent {total}: {ended} on attempts, {unfinished} on unfinished tries and \
         {checks} on checks."
    )
}
