//! Each attempt of a run is held to the same conditions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use proctor_core::digest::Digest;
use proctor_core::limits::{Limit, Limits};
use proctor_core::transcript::{Capability, Options};
use proctor_model::ModelConfig;
use proctor_wasm::Plugin;
use serde::{Deserialize, Serialize};
use tokio_util::task::TaskTracker;

use crate::bridge::{Containers, NetworkPolicy};
use crate::named_agent::Recipe;

/// This built-in agent runs a program in the container.
pub const COMMAND_AGENT: &str = "command";

/// The conditions are all that an executor is told, and they hold no key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub agent: PluginConfig,
    /// The archive of `--agent-files` is among the run's blobs.
    pub agent_files: Option<Digest>,
    /// A named agent has this. Its component is `command`, and its package is never among the blobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
    pub model: Option<ModelConfig>,
    /// This says whether the agent is told the names of the capsule's result files.
    #[serde(default)]
    pub names_results: bool,
    pub limits: Limits,
    pub denied: BTreeSet<Capability>,
    pub network: NetworkPolicy,
    pub image: String,
    /// Each image that a task names comes with the one that is used in its place.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub image_for: BTreeMap<String, String>,
    /// A task may read these variables of the host's. Their values are never stored.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub task_variables: BTreeSet<String>,
    pub runtime: Option<String>,
    /// The engine is not asked to enforce these, since the operator trusts the agent.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub waived: BTreeSet<Limit>,
}

/// The component itself is among the run's blobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginConfig {
    pub name: String,
    pub digest: Digest,
    pub options: Options,
}

impl Conditions {
    pub(crate) fn containers(&self, clearing: &TaskTracker) -> Containers {
        let containers =
            Containers::new(self.image.clone(), self.runtime.clone(), clearing.clone());
        let mut containers = containers.relaxed(&self.image_for, &self.waived);
        containers.recipe.clone_from(&self.recipe);
        containers.task_variables.clone_from(&self.task_variables);
        containers
    }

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
        self.agent_files.is_some() || self.runs_only_a_program()
    }

    /// This says whether the component does nothing but start a program.
    pub fn runs_only_a_program(&self) -> bool {
        self.recipe.is_some() || self.agent.name == COMMAND_AGENT
    }

    /// This makes a named agent of the `command` component. Its options and model must be set first.
    pub fn use_recipe(&mut self, name: &str, mut recipe: Recipe) -> Result<()> {
        recipe.apply(&self.agent.options)?;
        ensure!(
            self.model.is_some() || !recipe.needs_model(),
            "{name} needs a model; name one with --model"
        );
        if let Some(earlier) = &self.recipe {
            recipe.keep_wheels_of(earlier);
        }
        name.clone_into(&mut self.agent.name);
        self.recipe = Some(recipe);
        Ok(())
    }

    /// This is the version of a named agent's package.
    pub fn agent_version(&self) -> Option<&str> {
        self.recipe.as_ref()?.version()
    }

    /// A named agent's prompt ends with these.
    pub fn instructions(&self) -> Option<&str> {
        self.recipe.as_ref()?;
        let mut options = self.agent.options.iter();
        Some(&options.rfind(|(key, _)| key == Recipe::INSTRUCTIONS)?.1)
    }

    /// The component is given these. A named agent's own options are for the host.
    pub(crate) fn component_options(&self) -> Options {
        match &self.recipe {
            Some(recipe) => vec![("command".to_owned(), recipe.command.clone())],
            None => self.agent.options.clone(),
        }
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
