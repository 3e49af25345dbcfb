//! Write agents and graders for Proctor.
//!
//! An agent is a type that implements [`Agent`], named in [`export_agent!`]:
//!
//! ```no_run
//! use proctor_sdk::{Agent, Assignment, Result, report, shell};
//!
//! struct Counter;
//! proctor_sdk::export_agent!(Counter);
//!
//! impl Agent for Counter {
//!     fn run(assignment: Assignment) -> Result {
//!         let files = shell::exec("ls /results | wc -l")?.stdout;
//!         report::write(assignment.questions.iter().map(|question| (question, files.trim())))?;
//!         Ok(())
//!     }
//! }
//! ```
//!
//! A grader implements [`Grader`], and is named in [`export_grader!`].
//! Build either as a `cdylib`, for `wasm32-wasip2` or `wasm32-unknown-unknown`.

mod agent;
#[doc(hidden)]
pub mod bindings;
mod error;
pub mod files;
mod grader;
pub mod model;
mod options;
pub mod report;
pub mod shell;
pub mod task;
pub mod tool_loop;
pub mod vision;

pub use agent::{Agent, Assignment};
pub use error::Error;
pub use grader::{Grader, Question, Submission, Verdict};
pub use options::Options;
pub use serde_json::{self, Value, json};

/// What a plugin returns. Any error converts with `?`, and its text is shown as the reason.
pub type Result<T = (), E = Box<dyn std::error::Error>> = std::result::Result<T, E>;
