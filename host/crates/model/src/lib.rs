//! The run's chat and vision models: providers, retries, prices and pictures.
//!
//! This crate is internal to Proctor, and any release may change it.

mod api;
mod caller;
mod client;
mod config;
mod contents;
mod key;
pub mod limits;
mod models;
mod name;
mod parameters;
pub mod picture;
mod prices;
mod probe;
mod provider_error;
mod reasoning;
mod reply;
mod request;
mod retry;
mod schema;
mod session;
mod settings;
mod size;

pub use caller::{Caller, queue};
pub use config::{ModelChoice, ModelConfig};
pub use models::Models;
pub use name::{BaseUrl, ModelName};
pub use prices::Prices;
pub use reply::FinishReason;
pub use request::{Pictures, unknown_figure};
pub use session::{Details, Session};
pub use settings::Options;
pub use size::{check_json, figures, likely_prompt_tokens};
