//! The run's chat and vision models: providers, retries, prices and pictures.
//!
//! This crate is internal to Proctor, and any release may change it.

mod account;
mod config;
mod endpoint;
pub mod limits;
mod name;
mod parameters;
pub mod picture;
mod prices;
mod probe;
mod reasoning;
mod reply;
mod request;
mod retry;
mod schema;
mod session;
mod settings;
mod size;
mod trouble;

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Semaphore;

pub use account::{Caller, queue};
pub use config::{ModelChoice, ModelConfig};
pub use name::{BaseUrl, ModelName};
pub use prices::Prices;
pub use reply::FinishReason;
pub use request::{Pictures, unknown_figure};
pub use session::{Details, Session};
pub use settings::Options;
pub use size::{check_json, figures, likely_prompt_tokens};

use crate::limits::REQUEST_TIME;
use endpoint::Endpoint;

/// What all of a run's attempts share: the connections, and the limit on requests in flight.
pub struct Models {
    chat: Option<Arc<Endpoint>>,
    vision: Arc<Endpoint>,
    options: Options,
    slots: Semaphore,
}

impl Models {
    /// Finds the keys. It calls nobody.
    pub fn new(config: &ModelConfig) -> Result<Self> {
        let endpoint = |choice| Endpoint::new(choice, &config.options, REQUEST_TIME).map(Arc::new);
        let chat = config.chat.as_ref().map(endpoint).transpose()?;
        let vision = match &chat {
            Some(chat) if chat.choice == config.vision => chat.clone(),
            _ => endpoint(&config.vision)?,
        };
        Ok(Self {
            chat,
            vision,
            options: config.options.clone(),
            slots: Semaphore::new(config.concurrency.get() as usize),
        })
    }
}
