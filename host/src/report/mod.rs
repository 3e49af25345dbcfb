//! What runs add up to: statistics, tables, plots and exports.

mod breakdown;
mod comparison;
pub mod destination;
pub mod export;
pub mod format;
pub mod plot;
mod record;
mod render;
mod statistics;
pub mod steps;
mod summary;
pub mod tables;

pub use comparison::Comparison;
pub use record::{RunRecord, TaskRecord};
pub use render::{markdown, terminal};
pub use statistics::Accuracy;
pub use summary::{Report, RunSummary};
