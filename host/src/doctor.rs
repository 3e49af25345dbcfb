//! `proctor doctor` finds out whether this machine can run attempts, by running one.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use console::style;
use proctor_core::limits::{GIB, Limits, MIB};
use proctor_core::{storage, text};
use proctor_sandbox::{Engine, Sandbox, Space, Spec, Workspace, recipe};

use super::output;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// The image to try
    #[arg(long, value_name = "NAME", default_value = recipe::DEFAULT_IMAGE)]
    image: String,
    /// The engine's runtime to try, such as `runsc`
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
}

enum Finding {
    Good(String),
    /// Runs work, but not all of them, or not at once.
    Note(String),
}

#[derive(Default)]
struct Report {
    has_problem: bool,
}

impl Report {
    fn add(&mut self, subject: &str, finding: Result<Finding>) -> Result<()> {
        self.has_problem |= finding.is_err();
        let (verdict, detail) = match finding {
            Ok(Finding::Good(detail)) => (style("ok").green(), detail),
            Ok(Finding::Note(detail)) => (style("note").yellow(), detail),
            Err(error) => (style("FAIL").red().bold(), format!("{error:#}")),
        };
        let detail = text::one_line(&detail, 600);
        output::print(format_args!("{verdict:4}  {subject:9}  {detail}"))
    }
}

pub async fn run(args: Args) -> Result<Status> {
    let mut report = Report::default();
    report.add("disk", disk())?;
    match Engine::connect().await {
        Err(fault) => report.add("engine", Err(fault.into()))?,
        Ok(engine) => {
            report.add("engine", describe(&engine).await)?;
            report.add("limits", limits(&engine).await)?;
            report.add("gpu", Ok(gpu(&engine).await))?;
            report.add("container", container(&engine, args).await)?;
        }
    }
    Ok(Status::done_if(!report.has_problem))
}

fn disk() -> Result<Finding> {
    let folder = storage::cache("attempts")?;
    let Space { free, reserve } = Space::of(&folder).context("its free space is unknown")?;
    let detail = format!(
        "{} is free for workspaces in {}",
        text::size(free),
        folder.display()
    );
    let advice = "make room, or set PROCTOR_CACHE to a folder on another disk";
    ensure!(free > reserve, "only {detail}: {advice}");
    Ok(match free - reserve {
        ..20_000_000_000 => Finding::Note(format!("{detail}, too little for the largest capsules")),
        _ => Finding::Good(detail),
    })
}

async fn describe(engine: &Engine) -> Result<Finding> {
    let info = engine.info().await?;
    let mut options = info.security_options.iter().flatten();
    ensure!(
        !options.any(|option| option == "name=userns"),
        "the engine remaps users, so its containers cannot write to a workspace: turn off userns-remap, or use rootless Docker"
    );
    let known = |value: &Option<String>| value.clone().unwrap_or_else(|| "unknown".into());
    Ok(Finding::Good(format!(
        "Docker {}, with {} CPUs, {} of memory and {} storage",
        known(&info.server_version),
        info.ncpu.unwrap_or(0),
        text::size(info.mem_total.unwrap_or(0).unsigned_abs() / GIB * GIB),
        known(&info.driver),
    )))
}

async fn limits(engine: &Engine) -> Result<Finding> {
    let info = engine.info().await?;
    let limits = [
        ("memory", info.memory_limit),
        ("swap", info.swap_limit),
        ("CPU", info.cpu_cfs_quota),
        ("processes", info.pids_limit),
        ("system calls", Some(engine.has_seccomp().await?)),
    ];
    let named = |is_held| {
        let limits = limits
            .iter()
            .filter(|(_, held)| held.unwrap_or(false) == is_held);
        limits.map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    };
    match named(false).as_str() {
        "" => Ok(Finding::Good(format!(
            "the engine can limit {}",
            named(true)
        ))),
        "swap" => Ok(Finding::Note(
            "the engine cannot limit swap: turn swap off, or boot with swapaccount=1".into(),
        )),
        missing => anyhow::bail!(
            "the engine cannot limit {missing}: give it those cgroup controllers and its default seccomp profile"
        ),
    }
}

async fn gpu(engine: &Engine) -> Finding {
    match engine.has_gpu().await {
        true => Finding::Good("tasks that need an NVIDIA GPU get one".into()),
        false => Finding::Note("there is none, so tasks that need one are skipped".into()),
    }
}

async fn container(engine: &Engine, Args { image, runtime }: Args) -> Result<Finding> {
    if image == recipe::DEFAULT_IMAGE && engine.image_id(&image).await?.is_none() {
        return Ok(Finding::Note(format!(
            "not tried, as {image} is not built yet: the first run builds it, and so does `proctor image`"
        )));
    }
    let limits = Limits {
        memory_bytes: 512 * MIB,
        cpus: 1.0,
        ..Limits::default()
    };
    let detail = format!("{image} ran a command, and the host read what it wrote");
    let spec = Spec {
        image,
        runtime,
        limits,
        ..Spec::default()
    };
    let workspace = Workspace::create()?;
    let trial = try_command(engine, &workspace, spec).await;
    workspace.remove().await;
    trial.map(|()| Finding::Good(detail))
}

async fn try_command(engine: &Engine, workspace: &Workspace, spec: Spec) -> Result<()> {
    let sandbox = Sandbox::start(engine, workspace, spec).await?;
    let output = sandbox
        .exec("umask 077; echo well > file", Duration::from_secs(60))
        .await;
    sandbox.stop().await;
    let output = output?;
    ensure!(
        output.exit_code == Some(0),
        "a command failed: {}",
        output.stderr
    );
    let written = workspace.read("file", 0, 16).await.unwrap_or_default();
    ensure!(
        written == b"well\n",
        "the host cannot read what a container writes: the engine must share this machine's files"
    );
    Ok(())
}
