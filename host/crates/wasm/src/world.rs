//! The two kinds of plugin.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    Agent,
    Grader,
}

impl World {
    /// The function that a plugin of this world exports.
    pub(crate) fn export(self) -> &'static str {
        match self {
            Self::Agent => "run",
            Self::Grader => "grade",
        }
    }

    pub(crate) fn other(self) -> Self {
        match self {
            Self::Agent => Self::Grader,
            Self::Grader => Self::Agent,
        }
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Agent => "agent",
            Self::Grader => "grader",
        })
    }
}
