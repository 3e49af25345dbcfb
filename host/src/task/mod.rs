//! Task sets, their capsules, and what an agent is given of one at each level.

mod archive;
mod capsule;
mod download;
mod endpoint;
mod file;
mod level;
mod prompt;
mod published;
mod result_names;
mod selection;
mod set;
mod stage;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use capsule::{Capsule, QuestionKind, References};
pub use download::{Download, Location};
pub use endpoint::Endpoint;
pub use file::{FIELDS, LANGUAGES};
pub use level::Level;
pub use result_names::write_result_names;
pub use selection::Selection;
pub use set::TaskSet;

/// A capsule at a level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub capsule: Arc<Capsule>,
    pub level: Level,
}

impl Task {
    /// The easy level runs nothing, so it never does.
    pub fn needs_gpu(&self, pristine: &Path) -> bool {
        self.level != Level::Easy && self.capsule.needs_gpu(pristine)
    }
}
