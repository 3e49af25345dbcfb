//! A task's own tests run in one of three places.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum VerifierMode {
    /// In a fresh container, with the agent's changes less those that could take over the tests
    Sealed,
    /// In the agent's live container, as Harbor does; for trusted agents
    Shared,
    /// Only a task can ask for this.
    #[value(skip)]
    Separate,
}

impl fmt::Display for VerifierMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
