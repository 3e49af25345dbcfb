//! Tools for those who write tasks and plugins.
//!
//! This crate is internal to Proctor, and any release may change it.

pub mod check;
pub mod clean;
mod cleaning;
mod entry;
mod files;
mod graders;
mod guessing;
mod history;
mod leak_search;
mod leaks;
mod limits;
pub mod new;
pub mod plugin;
mod reading;
pub mod record;
mod rerun;
mod setup;
mod subject;
mod table;
mod text_file;
mod validation;
pub mod vary;
mod wording;

pub use entry::read_entries;
pub use files::write_json;
pub use graders::Graders;
pub use rerun::Runner;
pub use subject::Subject;
