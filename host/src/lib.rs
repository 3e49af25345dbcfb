//! Proctor evaluates untrusted AI agents on CORE-Bench.
//!
//! This crate is the command line, with a file for each subcommand. [`main`] is its whole interface.

mod clean;
mod cluster_args;
mod config_args;
mod default_name;
mod doctor;
mod export;
mod grade;
mod grading_args;
mod harbor_args;
mod hint;
mod image;
mod image_for_args;
mod internal;
mod interrupt;
mod limits;
mod model_args;
mod network_args;
mod operate;
mod operate_json;
mod original_args;
mod output;
mod overlay;
mod plugin;
mod progress;
mod replay;
mod report;
mod reported;
mod run;
#[cfg(feature = "_schemas")]
#[doc(hidden)]
pub mod schemas;
mod score_table;
mod serve;
mod sign;
mod status;
mod submit;
mod task_args;
mod tasks;
mod view;
mod worker;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::status::Status;

/// Evaluates AI agents on CORE-Bench, without trusting them
#[derive(Parser)]
#[command(name = "proctor", bin_name = "proctor", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an agent on tasks, and grade its reports
    Run(Box<run::Args>),
    /// Grade a run again, or a result file of the original harness
    Grade(grade::Args),
    /// Show the statistics of runs, and compare them
    Report(report::Args),
    /// Read runs in a browser, step by step
    View(view::Args),
    /// Write a run in another tool's format
    Export(export::Args),
    /// Check that a run's agent, fed its transcripts, does the same again
    Replay(replay::Args),
    /// Sign a run
    Sign(sign::SignArgs),
    /// Check that a run is as it was signed
    Verify(sign::VerifyArgs),
    /// Open a terminal in a task's container, as an agent gets it
    Shell(Box<run::shell::Args>),
    /// Work with task sets
    #[command(subcommand)]
    Tasks(Box<tasks::Command>),
    /// Serve a leaderboard, or manage its tokens and submissions
    Serve(Box<serve::Args>),
    /// Send an agent to a leaderboard
    Submit(submit::Args),
    /// Build the default image, unless it is current
    Image(image::Args),
    /// Check that this machine can run attempts
    Doctor(doctor::Args),
    /// Remove the containers and workspaces that dead runs left
    Clean(clean::Args),
    /// Run attempts that a cluster hands out
    Worker(worker::Args),
    /// Start, build and check agents and graders
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(subcommand, hide = true)]
    Internal(internal::Command),
}

/// Runs the `proctor` command on this process's arguments.
pub fn main() -> ExitCode {
    let status = match Cli::parse().command {
        Command::Internal(command) => return internal::run(command),
        command => start(command),
    };
    match status {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            output::error(&error);
            ExitCode::from(2)
        }
    }
}

fn start(command: Command) -> Result<Status> {
    match &command {
        Command::Serve(args) if args.logs_json() => output::start_json_logging(),
        _ => output::start_logging(),
    }
    // Each attempt holds a few files open, and the usual soft limit is 1,024.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    let _ = setrlimit(Resource::Nofile, files);

    let runtime = tokio::runtime::Runtime::new()?;
    let status = runtime.block_on(dispatch(command));
    runtime.shutdown_background();
    status
}

async fn dispatch(command: Command) -> Result<Status> {
    match command {
        Command::Run(args) => run::run(*args).await,
        Command::Grade(args) => grade::run(args).await,
        Command::Report(args) => report::run(args).await,
        Command::View(args) => view::run(args).await,
        Command::Export(args) => export::run(args),
        Command::Replay(args) => replay::run(args).await,
        Command::Sign(args) => sign::sign(args),
        Command::Verify(args) => sign::verify(args),
        Command::Shell(args) => run::shell::run(*args).await,
        Command::Tasks(command) => tasks::run(*command).await,
        Command::Serve(args) => serve::run(*args).await,
        Command::Submit(args) => submit::run(args).await,
        Command::Image(args) => image::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Clean(args) => clean::run(args).await,
        Command::Worker(args) => worker::run(args).await,
        Command::Plugin(command) => plugin::run(command).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "proctor", &mut script);
            output::print(String::from_utf8_lossy(&script))?;
            Ok(Status::Done)
        }
        Command::Internal(_) => unreachable!("it runs without a runtime"),
    }
}

#[cfg(test)]
#[test]
fn the_command_line_is_well_formed() {
    Cli::command().debug_assert();
}
