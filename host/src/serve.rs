//! `proctor serve`.

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use proctor_attempt::Executor;
use proctor_board::{DataFolder, Demand, Fleet, Server, Site};
use proctor_cluster::ClusterExecutor;
use proctor_core::transcript::Blobs;
use proctor_run::Manifest;
use proctor_sandbox::Engine;
use proctor_wasm::Agent;

use super::cluster_args::ClusterArgs;
use super::machines::Machines;
use super::run_args::machine;
use super::{Status, operate, output};

/// Where a server listens, and `proctor submit` looks, unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<operate::Command>,
    /// The folder for the database, the uploads, the runs and the signing key
    #[arg(
        long,
        value_name = "DIR",
        env = "PROCTOR_DATA",
        default_value = "proctor-data",
        global = true
    )]
    data: PathBuf,
    /// The TOML file that defines the boards [default: one public board on the sample set]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Port 0 takes any free port
    #[arg(long, value_name = "ADDRESS:PORT", default_value = DEFAULT_ADDRESS)]
    listen: SocketAddr,
    /// Attempts at once for public boards, and as many for private ones [default: the file's, or what fits]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Check the file, print its boards as JSON, and serve nothing
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    /// A server's logs are for a program to read, unless they go to a terminal.
    pub fn logs_json(&self) -> bool {
        self.command.is_none() && !self.check && !std::io::stderr().is_terminal()
    }
}

pub async fn run(args: Args) -> Result<Status> {
    if let Some(command) = args.command {
        return operate::run(command, &args.data).map(|()| Status::Done);
    }
    let fleet: Arc<dyn Fleet> = Arc::new(Machines::new(&args.cluster, false).await?);
    let site = Site::load(args.config.as_deref(), args.jobs, &*fleet).await?;
    if args.check {
        return output::print_json(&site.describe()).map(|()| Status::Done);
    }
    let socket = TcpListener::bind(args.listen).with_context(|| {
        format!(
            "cannot listen on {}; name another with --listen",
            args.listen
        )
    })?;
    let address = socket.local_addr()?;
    let data = DataFolder::create(&args.data)?;
    let server = Server::open(site, data, fleet)?;
    let stop = super::on_interrupt()?;

    if !address.ip().is_loopback() {
        tracing::warn!("this is plain HTTP, and tokens travel over it; put a TLS proxy in front");
    }
    if !args.cluster.is_given()
        && let Err(fault) = Engine::connect().await
    {
        tracing::warn!("attempts that run a command will fail: {fault}");
    }
    tracing::info!(%address, "listening");
    output::print(format_args!("Serving http://{address}/"))?;
    // Someone who is only trying it out needs no second command.
    if args.config.is_none()
        && let Some(token) = server.first_token()?
    {
        output::print(format_args!(
            "Submit an agent with:\n  PROCTOR_TOKEN={token} proctor submit rules --server http://{address}"
        ))?;
    }
    server.serve(socket, stop).await?;
    Ok(Status::Done)
}

#[async_trait]
impl Fleet for Machines {
    async fn fit(&self, demand: Demand<'_>) -> Result<usize> {
        let limits = demand.limits;
        // A cluster's workers have keys and sizes of their own, and may join later.
        if let Self::Local { .. } = self {
            let mut models = demand.models.iter();
            models.try_for_each(|model| model.check_keys())?;
            ensure!(
                !(demand.gpu && self.lack_a_gpu().await),
                "some tasks need a GPU, and the engine has none; leave them out with `no_gpu = true`"
            );
            let (cpus, memory_bytes) = machine();
            limits.cpus = limits.cpus.min(cpus);
            limits.memory_bytes = limits.memory_bytes.min(memory_bytes);
        } else if demand.gpu && self.lack_a_gpu().await {
            tracing::warn!(
                "some tasks need a GPU, and no worker has one; start one that has, or leave them \
                 out with `no_gpu = true`"
            );
        }
        Ok(self.default_jobs(limits))
    }

    fn knows_its_size(&self) -> bool {
        matches!(self, Self::Local { .. })
    }

    async fn has_other_images(&self, manifest: &Manifest) -> bool {
        if let Self::Local { .. } = self
            && let Ok(engine) = Engine::connect().await
        {
            for (name, was) in &manifest.images {
                if matches!(engine.image_id(name).await, Ok(Some(now)) if now != *was) {
                    return true;
                }
            }
        }
        false
    }

    async fn abandon(&self, manifest: &Manifest) {
        if let Self::Cluster(cluster) = self {
            ClusterExecutor::abandon(cluster, &manifest.id()).await;
        }
    }

    async fn executor(
        &self,
        manifest: &Manifest,
        agent: Agent,
        blobs: Blobs,
    ) -> Result<Arc<dyn Executor>> {
        Machines::executor(self, manifest, agent, blobs).await
    }
}
