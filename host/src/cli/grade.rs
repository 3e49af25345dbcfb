//! `proctor grade`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::task_flags::MirrorFlag;
use super::{Status, score_table, values};
use crate::plugin::{Grader, Grading};
use crate::report::RunRecord;
use crate::run::{AttemptResult, Judge, Scores, import_results};
use crate::task::{Level, TaskSet};

#[derive(clap::Args)]
pub struct Args {
    /// A run folder, or a result file of the original harness. It is not changed
    #[arg(value_name = "RUN|RESULT_FILE")]
    path: PathBuf,
    /// The set that holds the answers; its capsules are not needed [default: the run's own]
    #[arg(long, value_name = "SET", alias = "dataset_file")]
    tasks: Option<String>,
    #[command(flatten)]
    mirror: MirrorFlag,
    /// `corebench`, `tolerant` or a .wasm file [default: the run's own, or corebench]
    #[arg(long, value_name = "NAME|FILE")]
    grader: Option<String>,
    /// A setting for the grader; may be repeated
    #[arg(long, value_name = "K=V", value_parser = values::option)]
    grader_option: Vec<(String, String)>,
    /// A result file's level [default: the one in its name]
    #[arg(long, alias = "benchmark_level", ignore_case = true)]
    level: Option<Level>,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Status> {
    let scores = if args.path.is_dir() {
        grade_run(&args).await?
    } else {
        grade_file(&args).await?
    };
    score_table::print(&scores, args.json)?;
    Ok(Status::done_if(scores.is_complete()))
}

async fn grade_run(args: &Args) -> Result<Scores> {
    let folder = RunRecord::checked_folder(&args.path)?;
    let manifest = RunRecord::checked_manifest(&folder)?;
    let config = &manifest.config;
    let tasks = match &args.tasks {
        Some(source) => TaskSet::open_from(source, None, args.mirror.location.clone()).await?,
        None => {
            let mirror = args.mirror.location.clone();
            config
                .tasks
                .confirm(TaskSet::open_from(&config.tasks.source, None, mirror).await?)?
        }
    };
    let (grader, mut options) = match &args.grader {
        Some(name) => (Grader::load(name).await?, Vec::new()),
        None => (
            Grader::new(folder.plugin(&config.grader).await?)?,
            config.grader.options.clone(),
        ),
    };
    super::run_flags::set_all(&mut options, &args.grader_option);
    let judge = Judge::new(grader, options, Arc::new(tasks));

    let mut results = folder.results(&manifest)?;
    for result in &mut results {
        let grading = judge.grade_stored(result, &folder.blobs()).await?;
        judge.flag(result, &folder).await?;
        warn_of_failure(result, &grading);
    }
    scores(results, &judge).within(&folder, &manifest)
}

async fn grade_file(args: &Args) -> Result<Scores> {
    let tasks = TaskSet::open_from(
        args.tasks.as_deref().unwrap_or(TaskSet::SAMPLE),
        None,
        args.mirror.location.clone(),
    )
    .await?;
    let imported = import_results(&args.path, &tasks, args.level)?;
    let grader = Grader::load(args.grader.as_deref().unwrap_or("corebench")).await?;
    let judge = Judge::new(grader, args.grader_option.clone(), Arc::new(tasks));

    let mut results = Vec::new();
    for (mut result, report) in imported {
        let grading = judge.grade(&mut result, report.as_deref()).await?;
        warn_of_failure(&result, &grading);
        results.push(result);
    }
    Ok(scores(results, &judge))
}

fn scores(results: Vec<AttemptResult>, judge: &Judge) -> Scores {
    Scores::new(
        results,
        &judge.grader.plugin.name,
        judge.grader.plugin.digest,
    )
}

fn warn_of_failure(result: &AttemptResult, grading: &Grading) {
    if let Some(error) = &grading.error {
        tracing::warn!("the grader failed on {}: {error}", result.id);
    }
}
