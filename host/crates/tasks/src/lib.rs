//! Task sets: their files, their downloads and their reference answers.
//!
//! This crate is internal to Proctor, and any release may change it.

mod aliases;
mod archive;
mod defaults;
mod download;
mod file;
#[cfg(feature = "_schemas")]
mod file_schema;
mod harbor;
pub mod limits;
pub mod mention;
mod published;
mod references;
mod selection;
mod set;
mod task_tests;
mod test_capsules;

pub use defaults::Defaults;
pub use download::{Download, Location};
pub use file::LANGUAGES;
#[cfg(feature = "_schemas")]
pub use file::TaskFile;
pub use references::References;
pub use selection::Selection;
pub use set::TaskSet;
pub use task_tests::{Artifact, TaskTests};
