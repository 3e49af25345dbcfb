//! Tools for those who write tasks and plugins.
//!
//! This crate is internal to Proctor, and any release may change it.

pub mod check;
mod files;
mod graders;
mod history;
mod leaks;
mod limits;
pub mod plugin;
mod reading;
pub mod record;
mod rerun;
mod table;
mod text_file;
pub mod vary;

pub use files::write_json;
pub use graders::Graders;
pub use rerun::{Runner, Subject};
