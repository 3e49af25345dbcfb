//! Harbor's format has a folder for each task, with its instruction, environment, tests and solution.

mod config;
mod folders;
mod task;

pub use folders::{Found, holds_tasks, read_all};
