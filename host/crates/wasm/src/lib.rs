//! Agents and graders: compiled once, and given a fresh, bounded instance for each piece of work.
//!
//! No Wasm is compiled, linked or run in the host. Each [`Plugin`] has a confined child process,
//! which [`runtime`] serves, and the rest of this crate is the host's distrustful end of its pipes.
//!
//! This crate is internal to Proctor, and any release may change it.

mod agent;
mod bindings;
mod builtin;
mod cache;
mod grader;
mod host;
mod instance;
pub mod limits;
mod plugin;
mod process;
mod protocol;
pub mod runtime;
mod world;

pub use agent::Agent;
pub use bindings::grader::proctor::eval::grading::{Question, Submission};
pub use grader::{Grader, Grading};
pub use host::{Exit, Host};
pub use plugin::Plugin;
pub use world::World;
