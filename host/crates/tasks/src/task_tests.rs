//! A task's own tests and solution. They are answers, so no crate that runs an attempt can name them.

use std::path::PathBuf;

use proctor_core::task::{Environment, Variables};

/// These take the place of reference answers, for a task that has an environment.
#[derive(Clone, Debug)]
pub struct TaskTests {
    /// This holds `test.sh`. It is None where the verifier's own image has the tests.
    pub folder: Option<PathBuf>,
    /// The tests run in this.
    pub environment: Environment,
    pub environment_folder: PathBuf,
    /// These run in the agent's container, once the agent has stopped.
    pub collect: Vec<CollectCommand>,
    /// A task that lists these has a separate verifier, which gets nothing else of the agent's.
    pub artifacts: Option<Vec<Artifact>>,
    pub solution: Option<Solution>,
}

#[derive(Clone, Debug)]
pub struct CollectCommand {
    pub command: String,
    pub user: Option<String>,
    pub seconds: f64,
}

#[derive(Clone, Debug)]
pub struct Artifact {
    pub path: PathBuf,
    /// These are patterns, as for `tar --exclude`.
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Solution {
    /// This holds `solve.sh`.
    pub folder: PathBuf,
    pub variables: Variables,
}

impl TaskTests {
    /// A container has the tests, the solution and the reward in these folders.
    pub const TESTS: &str = "/tests";
    pub const SOLUTION: &str = "/solution";
    pub const REWARDS: &str = "/logs/verifier";
}
