//! A task as its agent may know it, and how it is laid out in a workspace.

mod benchmark_version;
mod capsule;
mod endpoint;
mod environment;
mod level;
mod prompt;
mod result_names;
mod stage;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use benchmark_version::BenchmarkVersion;
pub use capsule::{Capsule, QuestionKind};
pub use endpoint::Endpoint;
pub use environment::{Environment, Healthcheck, MissingVariable, Variables};
pub use level::Level;
pub use result_names::write_result_names;

/// A task is a capsule at a level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub capsule: Arc<Capsule>,
    pub level: Level,
}

impl Task {
    /// Says whether the agent goes without this file or folder, whose path is relative to the capsule.
    pub fn withholds(&self, path: &Path, is_folder: bool) -> bool {
        let version = self.capsule.benchmark_version;
        let by_version = match is_folder {
            true => version.withholds_folder(path),
            false => version.withholds_file(path),
        };
        self.level.withholds(path) || (self.level == Level::Hard && by_version)
    }

    /// The easy level runs nothing, so it never needs a GPU.
    pub fn needs_gpu(&self, pristine: &Path) -> bool {
        self.level != Level::Easy && self.capsule.needs_gpu(pristine)
    }
}
