//! This crate makes one try at a task. It holds the gate, the capabilities behind it, and the local
//! executor.
//!
//! This crate is internal to Proctor, and any release may change it.

mod allowance;
mod attempt;
pub mod bridge;
mod conditions;
mod executor;
mod handover;
mod id;
pub mod limits;
mod local;
pub mod mirror;
mod model_check;
mod named_agent;
mod report_file;
mod restorer;
#[cfg(test)]
mod seeded;
mod task_containers;

pub use allowance::total_allowance;
pub use conditions::{COMMAND_AGENT, Conditions, PluginConfig};
pub use executor::{Executor, Job, Outcome};
pub use handover::Handover;
pub use id::AttemptId;
pub use local::LocalExecutor;
pub use model_check::ModelCheck;
pub use named_agent::{Package, Recipe};
pub use restorer::Restorer;
pub use task_containers::{TaskContainers, VerifierContainer};
