//! `proctor worker` runs the attempts that a cluster hands out.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use proctor_cluster::Worker;
use proctor_core::limits::Limits;
use proctor_core::values;
use proctor_run::Capacity;
use proctor_sandbox::Engine;

use super::cluster_args::ClusterArgs;
use super::interrupt::on_interrupt;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Attempts at once [default: what fits the machine at the paper's limits, and at least 2]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How long any worker may be silent before its attempts go to others [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    lease: Option<Duration>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Status> {
    let range = Duration::from_secs(1)..=Duration::from_secs(86_400);
    ensure!(
        args.lease.is_none_or(|lease| range.contains(&lease)),
        "--lease is from 1s to 24h"
    );
    let cluster = args
        .cluster
        .connect()
        .await?
        .context("a worker needs --cluster URL")?;
    // Without an engine it would take attempts from workers that have one, only to fail them.
    let has_gpu = Engine::connect().await?.has_gpu().await;
    proctor_sandbox::sweep().await;

    let cancel = on_interrupt()?;
    let default_jobs = Capacity::of_this_machine().jobs(&Limits::default());
    let jobs = args.jobs.map_or(default_jobs, usize::from);
    let worker = Worker::join(cluster, has_gpu, args.lease).await?;
    tracing::info!(
        "ready for {jobs} attempts at once, with {} GPU",
        if has_gpu { "a" } else { "no" }
    );
    worker.work(jobs, cancel).await;
    Ok(Status::Done)
}
