//! `proctor serve` serves a leaderboard.

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use proctor_board::{DataFolder, OperatorRules, Server, Site};
use proctor_sandbox::Engine;
use serde::Serialize;

use super::cluster_args::ClusterArgs;
use super::interrupt::on_interrupt;
use super::status::Status;
use super::{operate, output};

/// A server listens here, and `proctor submit` looks here, unless told otherwise.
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

/// These are the boards as they would be served.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json<'a> {
    /// They are in the order of their ids.
    boards: Vec<OperatorRules<'a>>,
}

pub async fn run(args: Args) -> Result<Status> {
    if let Some(command) = args.command {
        return operate::run(command, &args.data).map(|()| Status::Done);
    }
    let machines = args.cluster.machines(false).await?;
    let site = Site::load(args.config.as_deref(), args.jobs, &machines).await?;
    if args.check {
        let boards = site.describe();
        return output::print_json(&Json { boards }).map(|()| Status::Done);
    }
    let socket = TcpListener::bind(args.listen).with_context(|| {
        format!(
            "cannot listen on {}; name another with --listen",
            args.listen
        )
    })?;
    let address = socket.local_addr()?;
    let data = DataFolder::create(&args.data)?;
    let server = Server::open(site, data, machines, address)?;
    let stop = on_interrupt()?;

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
