//! A run: its configuration, its attempts, its folder, and the proofs that go with it.

mod attempt;
mod config;
mod executor;
mod flags;
mod folder;
mod grading;
mod imported;
mod local;
mod manifest;
mod replay;
mod report_file;
mod result;
mod scheduler;
mod scores;
mod signature;

pub use config::{COMMAND_AGENT, Conditions, Config, PluginConfig, TaskSetConfig};
pub use executor::{Executor, Job, Outcome};
pub use folder::RunFolder;
pub use grading::Judge;
pub use imported::import_results;
pub use local::LocalExecutor;
pub use manifest::{Manifest, Skipped};
pub use replay::replay;
pub use result::{AttemptId, AttemptResult, Flag};
pub use scheduler::{Observer, Run};
pub use scores::{Scores, Summary};
pub use signature::{generate_key, read_public_key, read_signing_key, sign, verify};
