//! `proctor run`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::cluster_flags::ClusterFlags;
use super::machines::Machines;
use super::original_flags::OriginalFlags;
use super::progress::Progress;
use super::run_flags::{ConfigFlags, set};
use super::tasks::fetch;
use super::{Status, output, score_table};
use crate::bridge::agent_files;
use crate::digest::Digest;
use crate::plugin::{Agent, Grader, Plugin, World};
use crate::run::{
    COMMAND_AGENT, Config, Judge, Manifest, PluginConfig, Run, RunFolder, Scores, TaskSetConfig,
};
use crate::sandbox::Engine;
use crate::task::{Task, TaskSet};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    original: OriginalFlags,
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
    cluster: ClusterFlags,
}

/// A run that has been checked, and for which nothing has been written yet.
struct Plan {
    manifest: Manifest,
    agent: Agent,
    agent_files: Option<Vec<u8>>,
    judge: Judge,
    resumed: Option<RunFolder>,
}

pub async fn run(mut args: Args) -> Result<Status> {
    let resume = args.resume.as_deref();
    args.original.translate(&mut args.config, resume)?;
    let mut plan = plan(&args).await?;
    if args.dry_run {
        return show(&plan, args.json).await.map(|()| Status::Done);
    }
    let tasks = plan.judge.tasks.clone();
    let machines = match args.cluster.connect().await? {
        Some(cluster) => Machines::Cluster(Box::new(cluster)),
        None => Machines::Local {
            keep_workspaces: args.keep_workspace,
        },
    };
    if let Machines::Local { .. } = machines {
        check_images(&plan.manifest).await?;
        plan.manifest
            .config
            .conditions
            .model
            .iter()
            .try_for_each(|model| model.check_keys())?;
    }
    let cancel = super::on_interrupt()?;
    match cancel.run_until_cancelled(fetch_capsules(&mut plan)).await {
        Some(fetched) => fetched?,
        None => return Ok(Status::Interrupted),
    }
    if plan.resumed.is_none() {
        skip_gpu_tasks(&mut plan.manifest, &tasks, &machines).await;
    }

    let Plan {
        mut manifest,
        agent,
        agent_files,
        judge,
        resumed,
    } = plan;
    let conditions = &mut manifest.config.conditions;
    if let Some(model) = &mut conditions.model {
        set(&mut model.concurrency, args.config.models.model_concurrency);
    }
    let jobs = args
        .jobs
        .map_or(machines.default_jobs(&conditions.limits), usize::from);
    let run = Arc::new(match resumed {
        Some(folder) => Run::resume(folder, judge)?,
        None => {
            let path = args.out.unwrap_or_else(|| default_folder(&manifest));
            Run::create(&path, manifest.clone(), &agent.plugin, judge)?
        }
    });
    if let Some(archive) = agent_files {
        run.folder.blobs().put(&archive)?;
    }
    let executor = machines
        .executor(&manifest, agent, run.folder.blobs())
        .await?;

    let progress = Arc::new(Progress::start(run.unfinished()?.len()));
    let executed = run.execute(executor, jobs, progress.clone(), &cancel).await;
    progress.finish();
    executed?;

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

async fn plan(args: &Args) -> Result<Plan> {
    let flags = &args.config;
    let resumed = args.resume.as_deref().map(RunFolder::open).transpose()?;
    let stored = resumed.as_ref().map(RunFolder::manifest).transpose()?;
    let earlier = resumed
        .as_ref()
        .zip(stored.as_ref().map(|stored| &stored.config));

    let plugin = async |flag: &Option<String>,
                        default,
                        world,
                        pick: fn(&Config) -> &PluginConfig| match (flag, earlier) {
        (None, Some((folder, config))) => folder.plugin(pick(config)).await,
        _ => Plugin::load(flag.as_deref().unwrap_or(default), world).await,
    };
    let agent_files = flags.agent_files.as_deref().map(agent_files::pack);
    let agent_files = agent_files.transpose().context("--agent-files")?;
    let files_digest = agent_files.as_ref().map(Digest::of);
    let default_agent = files_digest.map_or("rules", |_| COMMAND_AGENT);
    let agent = plugin(&flags.agent, default_agent, World::Agent, |config| {
        &config.conditions.agent
    });
    let agent = Agent::new(agent.await?)?;
    let grader = plugin(&flags.grader, "corebench", World::Grader, |config| {
        &config.grader
    });
    let grader = Grader::new(grader.await?)?;
    let tasks = flags
        .tasks
        .open(earlier.map(|(_, config)| &config.tasks))
        .await?;

    let mut config = Config::new(&agent.plugin, &grader.plugin, &tasks);
    let manifest = if let Some(stored) = stored {
        config = stored.config.clone();
        config.conditions.agent.digest = agent.plugin.digest;
        set(&mut config.conditions.agent_files, files_digest.map(Some));
        config.grader.digest = grader.plugin.digest;
        config.tasks = TaskSetConfig::from(&tasks);
        flags.apply(&mut config)?;
        check_unchanged(args, &stored.config, &config)?;
        stored
    } else {
        config.conditions.agent_files = files_digest;
        flags.apply(&mut config)?;
        if !args.cluster.is_given() {
            flags.fit_to_machine(&mut config.conditions.limits)?;
        }
        let name = args
            .name
            .clone()
            .unwrap_or_else(|| default_name(Path::new(&agent.plugin.name)));
        let selected = config.selection.tasks(&tasks)?;
        Manifest::new(name, config, selected)
    };
    let judge = Judge::new(
        grader,
        manifest.config.grader.options.clone(),
        Arc::new(tasks),
    );
    Ok(Plan {
        manifest,
        agent,
        agent_files,
        judge,
        resumed,
    })
}

fn check_unchanged(args: &Args, was: &Config, now: &Config) -> Result<()> {
    let [out, resumed] = [&args.out, &args.resume].map(|path| path.as_ref()?.canonicalize().ok());
    ensure!(
        args.out.is_none() || out == resumed,
        "a resumed run stays in its own folder; leave out --out"
    );
    let differences = was.differences(now);
    ensure!(
        differences.is_empty(),
        "a resumed run keeps its configuration, but {}; undo that, or start a new run",
        differences.join(", and ")
    );
    Ok(())
}

async fn fetch_capsules(plan: &mut Plan) -> Result<()> {
    let (set, manifest) = (&plan.judge.tasks, &mut plan.manifest);
    if plan.resumed.is_some() {
        return fetch::these(set, manifest.tasks.iter().map(|task| &*task.capsule)).await;
    }
    fetch::selected(set, &manifest.config.selection).await?;
    manifest.tasks = manifest.config.selection.tasks(set)?;
    Ok(())
}

/// With no engine there is nothing to compare, and no container will start.
async fn check_images(manifest: &Manifest) -> Result<()> {
    for (name, was) in &manifest.images {
        let now = async { Engine::connect().await?.image_id(name).await };
        ensure!(
            now.await.ok().is_none_or(|now| now.as_ref() == Some(was)),
            "a resumed run keeps its images, but {name} has changed or gone; restore it with \
             `docker tag {was} {name}`, or start a new run"
        );
    }
    Ok(())
}

async fn skip_gpu_tasks(manifest: &mut Manifest, tasks: &TaskSet, machines: &Machines) {
    let needs_gpu = |task: &Task| task.needs_gpu(&tasks.pristine(&task.capsule));
    if manifest.tasks.iter().any(needs_gpu) && machines.lack_a_gpu().await {
        manifest.skip("it needs a GPU, and there is none", needs_gpu);
    }
}

async fn show(plan: &Plan, json: bool) -> Result<()> {
    let manifest = &plan.manifest;
    let attempts = manifest.attempt_count();
    let max_cost_usd = manifest
        .config
        .conditions
        .max_cost_usd()
        .map(|each| each * attempts as f64);
    let capsules = manifest.tasks.iter().map(|task| &*task.capsule);
    let downloads = plan.judge.tasks.downloads(capsules).await?;
    if json {
        let task =
            |task: &Task| serde_json::json!({"capsule": task.capsule.id, "level": task.level});
        let tasks: Vec<_> = manifest.tasks.iter().map(task).collect();
        return output::print_json(&serde_json::json!({
            "tasks": tasks, "attempts": attempts, "max_cost_usd": max_cost_usd,
            "downloads": downloads,
        }));
    }
    for Task { capsule, level } in &manifest.tasks {
        let title = text::one_line(&capsule.title, 70);
        output::print(format_args!(
            "{}  {:6}  {title}",
            capsule.id,
            level.to_string()
        ))?;
    }
    output::print("")?;
    fetch::show(&downloads)?;
    output::print(format_args!(
        "Tasks: {}. Attempts: {attempts}. Cost at most: {}.",
        manifest.tasks.len(),
        output::dollars(max_cost_usd)
    ))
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
