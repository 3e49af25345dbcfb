//! What runs add up to: statistics, tables, plots and exports.
//!
//! This crate is internal to Proctor, and any release may change it.

mod breakdown;
mod comparison;
mod consistency;
pub mod destination;
pub mod export;
pub mod format;
mod grader_comparison;
mod limits;
pub mod plot;
mod record;
mod render;
mod statistics;
mod steps;
mod summary;
pub mod tables;
pub mod web;

pub use comparison::Comparison;
pub use grader_comparison::GraderComparison;
pub use record::{RunRecord, Scored, TaskRecord};
pub use render::{markdown, terminal};
pub use statistics::Accuracy;
pub use summary::{Report, RunSummary};
