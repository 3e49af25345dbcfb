//! This verifier runs a task's own tests in a container: a sealed one, a separate one, or the agent's.

mod artifacts;
mod folders;
mod hooks;
mod links;
mod script;
mod seal;
mod survey;
mod trial;
mod verifier;

pub use verifier::{TestVerifier, missing_input};
