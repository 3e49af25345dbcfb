//! These flags choose tasks, for every command that takes some.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use proctor_core::task::Level;
use proctor_run::TaskSetConfig;
use proctor_tasks::{Location, Selection, TaskSet};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Tasks")]
pub struct TaskArgs {
    /// A task file, a folder of Harbor's tasks, `sample`, `corebench/v1.1`, `corebench/extended`, `corebench/train` or `corebench/test` [default: sample]
    #[arg(long, value_name = "SET", alias = "dataset_file")]
    pub tasks: Option<String>,
    /// The folder of capsules [default: `capsules` beside the task file]
    #[arg(long, value_name = "DIR")]
    pub capsules: Option<PathBuf>,
    #[command(flatten)]
    mirror: MirrorArgs,
    /// Only these levels [default: hard for v1.1, and else all]
    #[arg(
        long,
        alias = "benchmark_level",
        value_delimiter = ',',
        ignore_case = true
    )]
    pub level: Vec<Level>,
    /// Only this capsule; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    capsule: Vec<String>,
    /// Only capsules in this language
    #[arg(long)]
    language: Option<String>,
    /// Only capsules in this field
    #[arg(long)]
    field: Option<String>,
    /// Leave out capsules that need a GPU
    #[arg(long, alias = "no_gpu")]
    no_gpu: bool,
    /// At most this many capsules, counted after the filters
    #[arg(long, value_name = "N", alias = "task_limit")]
    limit: Option<NonZeroUsize>,
}

#[derive(clap::Args, Clone)]
pub struct MirrorArgs {
    /// Fetch task files and capsules from here [env: PROCTOR_MIRROR]
    #[arg(long = "mirror", value_name = "URL|DIR")]
    pub location: Option<Location>,
}

impl TaskArgs {
    /// Opens the set that the flags name, or else the one that a run had.
    pub async fn open(&self, earlier: Option<&TaskSetConfig>) -> Result<TaskSet> {
        let source = match (&self.tasks, earlier) {
            (Some(source), _) => source.as_str(),
            (None, Some(earlier)) => earlier.checked_source()?,
            (None, None) => TaskSet::SAMPLE,
        };
        let capsules = self
            .capsules
            .as_ref()
            .or(earlier.and_then(|set| set.capsules.as_ref()));
        TaskSet::open_from(
            source,
            capsules.map(PathBuf::as_path),
            self.mirror.location.clone(),
        )
        .await
    }

    /// Returns `earlier`, with whatever the flags say instead.
    pub fn select(&self, earlier: Selection) -> Selection {
        let mut selection = Selection {
            language: self.language.clone().or(earlier.language),
            field: self.field.clone().or(earlier.field),
            no_gpu: self.no_gpu || earlier.no_gpu,
            limit: self.limit.map(usize::from).or(earlier.limit),
            ..earlier
        };
        if !self.level.is_empty() {
            selection.levels = self.level.iter().copied().collect();
        }
        if !self.capsule.is_empty() {
            selection.capsules = self.capsule.iter().cloned().collect();
        }
        selection
    }
}
