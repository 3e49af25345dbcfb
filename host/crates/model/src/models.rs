//! The models of one run.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use proctor_core::failure::CallError;
use proctor_core::text::clip;
use tokio::sync::Semaphore;

use super::client::ModelClient;
use super::config::{ModelChoice, ModelConfig};
use super::quirks::Quirks;
use super::settings::Options;

/// What all of a run's attempts share: the connections, and the limit on requests in flight.
pub struct Models {
    /// Each has its alias, except for the main model.
    pub(super) chat: Vec<(Option<String>, Arc<Model>)>,
    pub(super) vision: Arc<Model>,
    pub(super) options: Options,
    pub(super) permits: Semaphore,
}

pub struct Model {
    pub client: ModelClient,
    /// Only the run's check writes these, so that no agent can change another's settings.
    pub quirks: Mutex<Quirks>,
}

impl Models {
    /// Finds the keys. It calls nobody.
    pub fn new(config: &ModelConfig) -> Result<Self> {
        let mut all: Vec<Arc<Model>> = Vec::new();
        let mut open = |choice: &ModelChoice| {
            if let Some(same) = all.iter().find(|one| one.client.choice == *choice) {
                return anyhow::Ok(same.clone());
            }
            let model = Arc::new(Model {
                client: ModelClient::new(choice, config)?,
                quirks: Mutex::default(),
            });
            all.push(model.clone());
            Ok(model)
        };
        let mut chat = Vec::new();
        if let Some(main) = &config.chat {
            chat.push((None, open(main)?));
        }
        for (alias, choice) in &config.extra {
            chat.push((Some(alias.clone()), open(choice)?));
        }
        Ok(Self {
            chat,
            vision: open(&config.vision)?,
            options: config.options.clone(),
            permits: Semaphore::new(config.concurrency.get() as usize),
        })
    }

    /// Returns a chat model's place in the list.
    pub(super) fn find(&self, alias: Option<&str>) -> Result<usize, CallError> {
        let found = self
            .chat
            .iter()
            .position(|(own, _)| own.as_deref() == alias);
        found.ok_or_else(|| match alias {
            None => {
                CallError::Denied("this run has no chat model; give it one with --model".into())
            }
            Some(alias) => CallError::Invalid(format!(
                "this run has no extra model `{}`; the operator adds one with --extra-model",
                clip(alias, 80)
            )),
        })
    }

    /// Says whether the vision model was named as one, and so must take pictures.
    pub(super) fn has_own_vision(&self) -> bool {
        !self
            .chat
            .iter()
            .any(|(_, model)| Arc::ptr_eq(model, &self.vision))
    }

    /// Returns once no call is waiting for a provider that answers nobody.
    pub async fn until_up(&self) {
        for model in self
            .chat
            .iter()
            .map(|(_, model)| model)
            .chain([&self.vision])
        {
            model.client.health.until_up().await;
        }
    }
}
