//! `proctor run`.

mod dry_run;
mod plan;
mod resumed;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use proctor_core::task::Task;
use proctor_core::text;
use proctor_run::{Manifest, Run, RunFolder, Scores};

use self::plan::Plan;
use super::cluster_args::ClusterArgs;
use super::machines::Machines;
use super::original_args::OriginalArgs;
use super::progress::Progress;
use super::run_args::{ConfigArgs, set};
use super::{Status, output, score_table};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    original: OriginalArgs,
    /// Attempts at once [default: what fits the machine, and at least 2]
    #[arg(long, short, value_name = "N", help_heading = "Run")]
    jobs: Option<NonZeroUsize>,
    /// The run's folder [default: runs/TIME-NAME]
    #[arg(long, value_name = "DIR", help_heading = "Run")]
    out: Option<PathBuf>,
    /// What reports call the run [default: the agent's name]
    #[arg(long, alias = "experiment_name", help_heading = "Run")]
    name: Option<String>,
    /// Finish this run, under the configuration that it has
    #[arg(long, value_name = "DIR", alias = "resume_path", help_heading = "Run")]
    resume: Option<PathBuf>,
    /// Show the tasks, the downloads and the most that the run can cost
    #[arg(long, help_heading = "Run")]
    dry_run: bool,
    /// Keep each workspace, for debugging
    #[arg(
        long,
        alias = "keep_temp_envs",
        help_heading = "Run",
        conflicts_with = "cluster"
    )]
    keep_workspace: bool,
    /// Print the scores as JSON
    #[arg(long, help_heading = "Run")]
    json: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(mut args: Args) -> Result<Status> {
    let resume = args.resume.as_deref();
    args.original.translate(&mut args.config, resume)?;
    let mut plan = Plan::new(&args).await?;
    if args.dry_run {
        return dry_run::show(&plan, args.json).await.map(|()| Status::Done);
    }
    let machines = Machines::new(&args.cluster, args.keep_workspace).await?;
    if let Machines::Local { .. } = machines {
        plan.check_this_machine().await?;
    }
    let cancel = super::on_interrupt()?;
    match cancel.run_until_cancelled(plan.fetch_capsules()).await {
        Some(fetched) => fetched?,
        None => return Ok(Status::Interrupted),
    }
    let agent = plan.agent.clone();
    let run = Arc::new(open(plan, args.out, &machines).await?);

    let mut manifest = run.manifest();
    let conditions = &mut manifest.config.conditions;
    if let Some(model) = &mut conditions.model {
        set(&mut model.concurrency, args.config.models.model_concurrency);
    }
    let jobs = args
        .jobs
        .map_or(machines.default_jobs(&conditions.limits), usize::from);
    let executor = machines
        .executor(&manifest, agent, run.folder.blobs())
        .await?;

    let progress = Arc::new(Progress::start(run.unfinished()?.len()));
    let executed = run.execute(executor, jobs, progress.clone(), &cancel).await;
    let ended = progress.finish();
    match executed {
        // What stops a run before any attempt has ended is bad input, such as a wrong key.
        Err(error) if ended == 0 => return Err(error),
        Err(error) => output::error(&error),
        Ok(()) => {}
    }

    let scores = Scores::of_run(&run.folder, &manifest)?;
    score_table::print(&scores, args.json)?;
    let folder = run.folder.path().to_string_lossy();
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

/// Makes or locks the run's folder, and sets aside the tasks that need a GPU where there is none.
async fn open(plan: Plan, out: Option<PathBuf>, machines: &Machines) -> Result<Run> {
    let set = plan.judge.tasks.clone();
    let needs_gpu = |task: &Task| task.needs_gpu(&set.pristine(&task.capsule));
    // A run that began with no engine to ask is settled when it is resumed. One that has used a GPU,
    // or that a cluster has taken on, waits for one.
    let planned = plan.manifest.tasks.iter().filter(|task| needs_gpu(task));
    let planned = planned.count() * plan.manifest.config.repeats as usize;
    let is_unsettled = match (&plan.resumed, machines) {
        (None, _) => true,
        (Some(_), Machines::Cluster(_)) => false,
        (Some(resumed), _) => {
            resumed
                .unfinished
                .iter()
                .filter(|task| needs_gpu(task))
                .count()
                == planned
        }
    };
    let lacks_gpu = planned > 0 && is_unsettled && machines.lack_a_gpu().await;

    let run = match plan.resumed {
        Some(resumed) => Run::resume(resumed.folder, plan.judge)?,
        None => {
            let path = out.unwrap_or_else(|| default_folder(&plan.manifest));
            if let Some(archive) = plan.agent_files {
                // Ahead of the manifest, after which the run can be resumed.
                RunFolder::create(&path)?.blobs().put(&archive)?;
            }
            Run::create(&path, plan.manifest, &plan.agent.plugin, plan.judge)?
        }
    };
    if lacks_gpu {
        run.skip("it needs a GPU, and there is none", needs_gpu)?;
    }
    Ok(run)
}

/// `my-agent/agent.wasm` is called `my-agent`.
pub fn default_name(path: &Path) -> String {
    let folder = path.parent().and_then(Path::file_name);
    let name = path.file_stem().filter(|stem| *stem != "agent").or(folder);
    name.map_or("agent".into(), |name| name.to_string_lossy().into_owned())
}

fn default_folder(manifest: &Manifest) -> PathBuf {
    let name = manifest.name.replace(|c: char| !c.is_alphanumeric(), "-");
    let stem = format!(
        "runs/{}-{}",
        manifest.created.format("%Y%m%d-%H%M%S"),
        text::clip(&name, 40)
    );
    let mut path = PathBuf::from(&stem);
    for number in 2.. {
        if !path.exists() {
            break;
        }
        path = format!("{stem}-{number}").into();
    }
    path
}
