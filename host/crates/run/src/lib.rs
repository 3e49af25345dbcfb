//! This crate plans, starts, resumes and grades runs, and keeps their folders and signatures.
//!
//! A caller makes a [`Plan`], starts it as a [`Run`], and executes that on its [`Machines`].
//!
//! This crate is internal to Proctor, and any release may change it.

mod capsules;
mod config;
mod flags;
mod folder;
mod funds;
mod imported;
mod input_error;
mod judge;
pub mod limits;
mod machines;
mod manifest;
mod model_check;
mod needed_images;
mod plan;
mod refusals;
mod replay;
mod result;
mod rewards;
mod run;
mod scheduler;
mod scores;
mod shown_report;
mod signature;
mod spending;
mod test_verifier;
mod verifier;
mod verifier_mode;

pub use capsules::fetch_selected;
pub use config::{Config, TaskSetConfig};
pub use folder::RunFolder;
pub use funds::CostLimitReached;
pub use imported::Imported;
pub use input_error::InputError;
pub use judge::Judge;
pub use machines::{Capacity, Machines};
pub use manifest::{Manifest, Skipped};
pub use needed_images::{NeededImage, NeededImages};
pub use plan::Plan;
pub use replay::replay;
pub use result::{AttemptResult, Flag};
pub use rewards::Rewards;
pub use run::Run;
pub use scheduler::Observer;
pub use scores::{Scores, Summary};
pub use signature::{generate_key, read_public_key, read_signing_key, sign, verify};
pub use test_verifier::missing_input;
pub use verifier::Verifier;
pub use verifier_mode::VerifierMode;
