//! A task as its agent may know it, and how it is laid out in a workspace.

mod capsule;
mod endpoint;
mod level;
mod prompt;
mod result_names;
mod stage;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use capsule::{Capsule, QuestionKind};
pub use endpoint::Endpoint;
pub use level::Level;
pub use result_names::write_result_names;

/// A task is a capsule at a level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub capsule: Arc<Capsule>,
    pub level: Level,
}

impl Task {
    /// The easy level runs nothing, so it never needs a GPU.
    pub fn needs_gpu(&self, pristine: &Path) -> bool {
        self.level != Level::Easy && self.capsule.needs_gpu(pristine)
    }
}
