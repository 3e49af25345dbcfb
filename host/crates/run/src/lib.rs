//! A run: its configuration, its attempts, its folder, and the proofs that go with it.
//!
//! This crate is internal to Proctor, and any release may change it.

mod config;
mod flags;
mod folder;
mod grading;
mod imported;
pub mod limits;
mod manifest;
mod replay;
mod result;
mod scheduler;
mod scores;
mod shown_report;
mod signature;

pub use config::{Config, TaskSetConfig};
pub use folder::RunFolder;
pub use grading::Judge;
pub use imported::import_results;
pub use manifest::{Manifest, Skipped};
pub use replay::replay;
pub use result::{AttemptResult, Flag};
pub use scheduler::{Observer, Run};
pub use scores::{Scores, Summary};
pub use signature::{generate_key, read_public_key, read_signing_key, sign, verify};
