//! The conditions that a task set brings with it.

use std::time::Duration;

use proctor_core::task::{BenchmarkVersion, Level};

use crate::limits::V1_1_TIME;

/// Each of these holds unless a flag or a board's setting says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Defaults {
    /// This names a built-in agent that needs no model. With none, the user must name an agent.
    pub agent: Option<&'static str>,
    /// This names the built-in agent that is given each task's solution.
    pub solution_agent: Option<&'static str>,
    /// This names a built-in grader.
    pub grader: &'static str,
    /// With none, every level is taken.
    pub level: Option<Level>,
    /// With none, an attempt has the usual limit.
    pub time_limit: Option<Duration>,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            agent: Some("rules"),
            solution_agent: None,
            grader: "corebench",
            level: None,
            time_limit: None,
        }
    }
}

impl From<BenchmarkVersion> for Defaults {
    fn from(version: BenchmarkVersion) -> Self {
        match version {
            BenchmarkVersion::V1 => Self::default(),
            BenchmarkVersion::V1_1 => Self {
                grader: "corebench-1.1",
                level: Some(Level::Hard),
                time_limit: Some(V1_1_TIME),
                ..Self::default()
            },
        }
    }
}
