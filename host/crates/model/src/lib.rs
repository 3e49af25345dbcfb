//! This crate calls a run's chat and vision models, pays for the calls, and outlasts their failures.
//!
//! A run opens its [`Models`] once. Each attempt has a [`Session`], which prepares a request in the
//! provider's wire format and hands it to an exchange. That reserves the money, sends it, and on an
//! error retries, probes or waits.
//!
//! This crate is internal to Proctor, and any release may change it.

mod api;
mod caller;
mod client;
mod config;
mod contents;
mod counts;
mod details;
mod diagnosis;
mod effort;
mod encode;
mod exchange;
mod incoming;
mod json;
mod kept;
mod key;
pub mod limits;
mod memory;
mod models;
mod name;
mod native;
mod outage;
mod parameters;
mod patience;
pub mod picture;
mod prices;
mod probe;
mod prompt;
mod provider_error;
mod quirks;
mod rehearsal;
mod reply;
mod reservations;
mod retry;
mod schema;
mod session;
mod settings;
mod size;
mod unresolved;
mod wire;

pub use api::Api;
pub use caller::{Caller, queue};
pub use config::{ChatModel, ModelChoice, ModelConfig};
pub use details::Details;
pub use json::items;
pub use key::ApiKey;
pub use models::Models;
pub use name::{BaseUrl, ModelName};
pub use native::{NativeReply, NativeRequest};
pub use outage::{Outage, is_outage};
pub use prices::Prices;
pub use prompt::{Pictures, unknown_figure};
pub use reply::FinishReason;
pub use schema::check_references;
pub use session::Session;
pub use settings::Options;
pub use size::{check_json, figures, likely_prompt_tokens};
pub use unresolved::{UnresolvedError, UnresolvedKind};
