//! `proctor export` writes a run in another tool's format.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_core::task::Level;
use proctor_core::{storage, text};
use proctor_report::export::{atif, corebench, csv};
use proctor_report::{RunRecord, destination};

use super::output;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// A run folder
    run: PathBuf,
    #[arg(long, ignore_case = true)]
    format: Format,
    /// Only the attempts at this level
    #[arg(long, ignore_case = true)]
    level: Option<Level>,
    /// The file to write, or for ATIF a new folder [default: standard output]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The result file of the original harness
    Corebench,
    /// Harbor's trajectories: one to a line, or with --out one to a file
    Atif,
    /// A row for each attempt
    Csv,
}

pub fn run(args: Args) -> Result<Status> {
    let record = RunRecord::open(&args.run)?.only_at(args.level)?;
    let out = args.out.as_deref();
    match args.format {
        Format::Corebench => {
            let json = serde_json::to_string_pretty(&corebench::result_file(&record)?)?;
            write(&record, out, &text::printable_json(&json))?;
        }
        Format::Csv => write(&record, out, csv::table(&record)?.trim_end_matches('\n'))?,
        Format::Atif => write_trajectories(&record, out)?,
    }
    let (missing, faults) = (record.scores.summary.missing, record.scores.summary.faults);
    if missing + faults > 0 {
        tracing::warn!(
            "the run is not finished. Attempts that have not ended, which are left out: {missing}. \
             Faults, which are exported as failed: {faults}."
        );
    }
    Ok(Status::done_if(missing + faults == 0))
}

fn write(record: &RunRecord, out: Option<&Path>, contents: &str) -> Result<()> {
    let Some(path) = out else {
        return output::print(contents);
    };
    destination::file(path, [&record.folder])?;
    storage::write_atomically(path, format!("{contents}\n").as_bytes())
}

fn write_trajectories(record: &RunRecord, out: Option<&Path>) -> Result<()> {
    if let Some(folder) = out {
        destination::folder(folder, [&record.folder])?;
    }
    let mut written = HashSet::new();
    for (task, attempt) in record.ended() {
        let trajectory = atif::trajectory(record, task, attempt, out.is_some())?;
        let Some(folder) = out else {
            output::print(text::printable_json(&trajectory.json.to_string()))?;
            continue;
        };
        let json = format!("{:#}\n", trajectory.json);
        storage::write_atomically(
            &folder.join(format!("{}.json", attempt.id)),
            json.as_bytes(),
        )?;
        for figure in trajectory.figures {
            if written.insert(figure) {
                let bytes = figure.bytes(&record.folder.blobs())?;
                storage::write_atomically(&folder.join(figure.file_name()), &bytes)?;
            }
        }
    }
    Ok(())
}
