//! `proctor doctor` finds out whether this machine can run attempts, by running one.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use console::style;
use proctor_core::limits::{GIB, Limit, Limits, MIB};
use proctor_core::{storage, text};
use proctor_sandbox::{Engine, ImageSource, Sandbox, Space, Spec, Substitutes, Workspace, recipe};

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
    /// Try without a limit, as `proctor run --waive` would; may be repeated
    #[arg(long, value_name = "LIMIT", value_delimiter = ',', ignore_case = true)]
    waive: Vec<Limit>,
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
        let detail = text::one_line(&detail, 1000);
        output::print(format_args!("{verdict:4}  {subject:9}  {detail}"))
    }
}

pub async fn run(args: Args) -> Result<Status> {
    let mut report = Report::default();
    report.add("disk", disk())?;
    match Engine::connect().await {
        Err(fault) => report.add("engine", Err(fault.into()))?,
        Ok(engine) => {
            let engine = engine.waiving(args.waive.iter().copied().collect());
            report.add("engine", describe(&engine).await)?;
            report.add("gpu", Ok(gpu(&engine).await))?;
            container(&engine, args, &mut report).await?;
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
    ensure!(
        !info.has("userns"),
        "the engine remaps users, so its containers cannot write to a workspace: turn off userns-remap, or use rootless Docker"
    );
    Ok(Finding::Good(format!(
        "{} {} at {}, with cgroup v{}, {} CPUs, {} of memory and {} storage",
        info.name(),
        info.server_version,
        engine.socket().display(),
        info.cgroup_version,
        info.cpus,
        text::size(info.memory_bytes / GIB * GIB),
        info.driver,
    )))
}

/// A container has started, so the limits that are not waived were read back in it.
async fn limits(engine: &Engine, waived: &[Limit]) -> Result<Finding> {
    let info = engine.info().await?;
    let read = [
        Limit::Memory,
        Limit::Cpus,
        Limit::Processes,
        Limit::Seccomp,
        Limit::Signals,
    ];
    let held = read.iter().filter(|limit| !waived.contains(limit));
    let held = Vec::from_iter(held.map(Limit::to_string)).join(", ");
    let detail = format!("a container read these back: {held}");
    Ok(if !waived.is_empty() {
        Finding::Note(format!("{detail}. The rest are waived"))
    } else if !info.swap_limit && info.cgroup_version == "1" {
        Finding::Note(format!(
            "{detail}. The engine cannot limit swap: turn swap off, or boot with swapaccount=1"
        ))
    } else {
        Finding::Good(detail)
    })
}

async fn gpu(engine: &Engine) -> Finding {
    match engine.has_gpu().await {
        true => Finding::Good("tasks that need an NVIDIA GPU get one".into()),
        false => Finding::Note("there is none, so tasks that need one are skipped".into()),
    }
}

async fn container(engine: &Engine, args: Args, report: &mut Report) -> Result<()> {
    let Args {
        image,
        runtime,
        waive,
    } = args;
    if image == recipe::DEFAULT_IMAGE && matches!(engine.image_id(&image).await, Ok(None)) {
        let note = format!(
            "not tried, and no limit was read back, as {image} is not built yet: run `proctor image`, then this again"
        );
        return report.add("container", Ok(Finding::Note(note)));
    }
    let detail = format!("{image} ran a command, and the host read what it wrote");
    let trial = try_container(engine, image, runtime).await;
    if trial.is_ok() {
        report.add("limits", limits(engine, &waive).await)?;
    }
    report.add("container", trial.map(|()| Finding::Good(detail)))
}

async fn try_container(engine: &Engine, image: String, runtime: Option<String>) -> Result<()> {
    let image = engine
        .obtain(&ImageSource::Named(image), &Substitutes::new())
        .await?;
    let limits = Limits {
        memory_bytes: 512 * MIB,
        cpus: 1.0,
        ..Limits::default()
    };
    let spec = Spec {
        image: image.id,
        runtime,
        limits,
        ..Spec::default()
    };
    let workspace = Workspace::create()?;
    let trial = try_command(engine, &workspace, spec).await;
    workspace.remove().await;
    trial
}

/// The container is as at the medium level, and its `docker` calls a socket of the host's.
async fn try_command(engine: &Engine, workspace: &Workspace, mut spec: Spec) -> Result<()> {
    let (listener, mount) = workspace.listen_for_docker()?;
    spec.mounts.push(mount);
    let sandbox = Sandbox::start(engine, workspace, spec).await?;
    let mut has_called = false;
    let hang_up = async {
        has_called = listener.accept().await.is_ok();
        std::future::pending().await
    };
    let command = sandbox.exec(
        "docker info &>/dev/null; umask 077; echo well > file",
        Duration::from_secs(60),
    );
    let output = tokio::select! { output = command => output, never = hang_up => never };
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
    ensure!(
        has_called,
        "a container cannot reach the host's sockets, so it has no proxy, gateway or docker: allow that in SELinux's policy, or give gVisor --host-uds=open"
    );
    Ok(())
}
