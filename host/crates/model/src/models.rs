//! The models of one run.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Semaphore;

use super::client::ModelClient;
use super::config::ModelConfig;
use super::settings::Options;
use crate::limits::REQUEST_TIME;

/// What all of a run's attempts share: the connections, and the limit on requests in flight.
pub struct Models {
    pub(super) chat: Option<Arc<ModelClient>>,
    pub(super) vision: Arc<ModelClient>,
    pub(super) options: Options,
    pub(super) permits: Semaphore,
}

impl Models {
    /// Finds the keys. It calls nobody.
    pub fn new(config: &ModelConfig) -> Result<Self> {
        let client = |choice| ModelClient::new(choice, &config.options, REQUEST_TIME).map(Arc::new);
        let chat = config.chat.as_ref().map(client).transpose()?;
        let vision = match &chat {
            Some(chat) if chat.choice == config.vision => chat.clone(),
            _ => client(&config.vision)?,
        };
        Ok(Self {
            chat,
            vision,
            options: config.options.clone(),
            permits: Semaphore::new(config.concurrency.get() as usize),
        })
    }
}
