//! This crate makes one try at a task. It holds the gate, the capabilities behind it, and the local
//! executor.
//!
//! This crate is internal to Proctor, and any release may change it.

mod allowance;
mod attempt;
pub mod bridge;
mod conditions;
mod executor;
mod id;
pub mod limits;
mod local;
mod model_check;
mod named_agent;
mod report_file;
#[cfg(test)]
mod seeded;

pub use allowance::total_allowance;
pub use conditions::{COMMAND_AGENT, Conditions, PluginConfig};
pub use executor::{Executor, Job, Outcome};
pub use id::AttemptId;
pub use local::LocalExecutor;
pub use model_check::ModelCheck;
pub use named_agent::{Package, Recipe};
