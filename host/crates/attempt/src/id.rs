//! A capsule, a level and a repeat name an attempt.

use std::fmt;

use proctor_core::task::{Level, Task};
use serde::{Deserialize, Serialize};

/// It displays as the name of the attempt's folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct AttemptId {
    /// This is the capsule's id, or the name of a task in Harbor's format.
    pub capsule: String,
    /// The task was attempted at this level.
    pub level: Level,
    /// Repeats count from 1.
    pub repeat: u32,
}

impl AttemptId {
    pub fn new(task: &Task, repeat: u32) -> Self {
        Self {
            capsule: task.capsule.id.clone(),
            level: task.level,
            repeat,
        }
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.capsule, self.level, self.repeat)
    }
}
