//! `proctor tasks`.

mod check;
mod record;
mod rerun_flags;
mod vary;

use anyhow::Result;

use super::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Test whether capsules are fit for the benchmark
    Check(check::Args),
    /// Run capsules three times, and write their results and reference answers
    Record(record::Args),
    /// Make secretly altered capsules, on which recited answers fail
    Vary(vary::Args),
}

pub async fn run(command: Command) -> Result<Status> {
    match command {
        Command::Check(args) => check::run(args).await,
        Command::Record(args) => record::run(args).await,
        Command::Vary(args) => vary::run(args).await,
    }
}
