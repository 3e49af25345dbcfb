//! `proctor grade` grades stored reports again.

use std::path::PathBuf;

use anyhow::Result;
use proctor_core::task::Level;
use proctor_report::RunRecord;
use proctor_run::Scores;

use super::grading_args::GradingArgs;
use super::score_table;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// A run folder, or a result file of the original harness or HAL. It is not changed
    #[arg(value_name = "RUN|RESULT_FILE")]
    path: PathBuf,
    #[command(flatten)]
    grading: GradingArgs,
    /// Only the attempts at this level. It is also the level of a result file that names none
    #[arg(long, alias = "benchmark_level", ignore_case = true)]
    level: Option<Level>,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Status> {
    let scores = match args.path.is_dir() {
        true => grade_run(&args).await?,
        false => {
            let tasks = args.grading.tasks_for_file().await?;
            (args.grading.grade_file(&args.path, &tasks, args.level)).await?
        }
    };
    score_table::print(&scores, args.json)?;
    Ok(Status::done_if(scores.is_complete()))
}

async fn grade_run(args: &Args) -> Result<Scores> {
    let record = RunRecord::open(&args.path)?.only_at(args.level)?;
    let tasks = args.grading.tasks_for(&record).await?;
    if tasks.digest != record.manifest.config.tasks.digest {
        tracing::warn!(
            "{} is not the set that the run had, so these scores may be against other answers",
            tasks.source
        );
    }
    args.grading.grade_run(&record, tasks).await
}
