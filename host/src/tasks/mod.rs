//! `proctor tasks` has these subcommands.

pub mod check;
mod check_tests;
pub mod clean;
pub mod fetch;
mod findings;
pub mod images;
pub mod list;
pub mod new;
mod picks;
pub mod record;
mod rerun_args;
pub mod vary;

use anyhow::Result;

use super::status::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a set's capsules and images, and count its tasks and questions
    List(list::Args),
    /// Download a set's capsules and images, as a run would
    Fetch(fetch::Args),
    /// Turn a paper's repository into a task
    New(new::Args),
    /// Test whether capsules are fit for the benchmark
    Check(check::Args),
    /// Copy a set without the answers that its capsules give away
    Clean(clean::Args),
    /// Run capsules three times, and write their results and reference answers
    Record(record::Args),
    /// Make secretly altered capsules, on which recited answers fail
    Vary(vary::Args),
}

pub async fn run(command: Command) -> Result<Status> {
    match command {
        Command::List(args) => list::run(args).await,
        Command::Fetch(args) => fetch::run(args).await,
        Command::New(args) => new::run(args).await,
        Command::Clean(args) => clean::run(args).await,
        Command::Check(args) => check::run(args).await,
        Command::Record(args) => record::run(args).await,
        Command::Vary(args) => vary::run(args).await,
    }
}
