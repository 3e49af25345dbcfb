//! Each attempt of a run is held to the same conditions.

use std::collections::BTreeSet;

use proctor_core::digest::Digest;
use proctor_core::limits::Limits;
use proctor_core::transcript::{Capability, Options};
use proctor_model::ModelConfig;
use proctor_wasm::Plugin;
use serde::{Deserialize, Serialize};

use crate::bridge::NetworkPolicy;

/// This built-in agent runs a program in the container.
pub const COMMAND_AGENT: &str = "command";

/// The conditions are all that an executor is told, and they hold no key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub agent: PluginConfig,
    /// The archive of `--agent-files` is among the run's blobs.
    pub agent_files: Option<Digest>,
    pub model: Option<ModelConfig>,
    /// This says whether the agent is told the names of the capsule's result files.
    #[serde(default)]
    pub names_results: bool,
    pub limits: Limits,
    pub denied: BTreeSet<Capability>,
    pub network: NetworkPolicy,
    pub image: String,
    pub runtime: Option<String>,
}

/// The component itself is among the run's blobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginConfig {
    pub name: String,
    pub digest: Digest,
    pub options: Options,
}

impl Conditions {
    /// An executor needs these from the run's blobs.
    pub fn blobs(&self) -> Vec<Digest> {
        [self.agent.digest]
            .into_iter()
            .chain(self.agent_files)
            .collect()
    }

    /// One attempt can cost at most this. It is None where the cost has no known bound.
    pub fn max_cost_usd(&self) -> Option<f64> {
        match self.model {
            Some(_) => self.limits.cost_usd,
            None => Some(0.0),
        }
    }

    /// `--deny network` overrides every other setting.
    pub fn network_in_force(&self) -> NetworkPolicy {
        match self.denied.contains(&Capability::Network) {
            true => NetworkPolicy::only([]),
            false => self.network.clone(),
        }
    }

    /// This says whether the real agent is a program in the container, which reaches the model by
    /// the gateway.
    pub fn agent_is_program(&self) -> bool {
        self.agent_files.is_some() || self.agent.name == COMMAND_AGENT
    }
}

impl From<&Plugin> for PluginConfig {
    fn from(plugin: &Plugin) -> Self {
        Self {
            name: plugin.name.clone(),
            digest: plugin.digest,
            options: Options::new(),
        }
    }
}
