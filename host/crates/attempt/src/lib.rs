//! One try at a task: the gate, the capabilities behind it, and the executor that runs it here.
//!
//! This crate is internal to Proctor, and any release may change it.

mod attempt;
pub mod bridge;
mod conditions;
mod executor;
mod id;
pub mod limits;
mod local;
mod report_file;

pub use conditions::{COMMAND_AGENT, Conditions, PluginConfig};
pub use executor::{Executor, Job, Outcome};
pub use id::AttemptId;
pub use local::LocalExecutor;
