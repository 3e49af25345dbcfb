//! `proctor run` takes these flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use proctor_core::values;

use crate::cluster_args::ClusterArgs;
use crate::config_args::ConfigArgs;
use crate::original_args::OriginalArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub config: ConfigArgs,
    #[command(flatten)]
    pub original: OriginalArgs,
    /// Attempts at once [default: what fits the machine, and at least 2]
    #[arg(long, short, value_name = "N", help_heading = "Run")]
    pub jobs: Option<NonZeroUsize>,
    /// The run's folder [default: runs/TIME-NAME]
    #[arg(long, value_name = "DIR", help_heading = "Run")]
    pub out: Option<PathBuf>,
    /// What reports call the run [default: the agent's name]
    #[arg(long, alias = "experiment_name", help_heading = "Run")]
    pub name: Option<String>,
    /// Finish this run, under the configuration that it has
    #[arg(long, value_name = "DIR", alias = "resume_path", help_heading = "Run")]
    pub resume: Option<PathBuf>,
    /// The most that the whole run may spend on models, over all its starts
    #[arg(long, value_name = "USD", value_parser = values::positive, help_heading = "Run")]
    pub run_cost_limit: Option<f64>,
    /// Show the tasks, the downloads and the most that the run can cost
    #[arg(long, help_heading = "Run")]
    pub dry_run: bool,
    /// Keep each workspace, for debugging
    #[arg(
        long,
        alias = "keep_temp_envs",
        help_heading = "Run",
        conflicts_with = "cluster"
    )]
    pub keep_workspace: bool,
    /// Print the scores as JSON
    #[arg(long, help_heading = "Run")]
    pub json: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}
