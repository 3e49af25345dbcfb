//! Agents and graders: compiled once, and given a fresh, bounded instance for each piece of work.
//!
//! This crate is internal to Proctor, and any release may change it.

mod agent;
mod bindings;
mod builtin;
mod clock;
mod compile;
mod convert;
mod grader;
mod guest;
pub mod limits;
mod link;
mod load;
mod stdio;

pub use agent::Agent;
pub use compile::precompile;
pub use grader::{Grader, Grading, Question, Submission};
pub use guest::{Exit, Host};
pub use load::{Plugin, World};
