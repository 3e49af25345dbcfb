//! The leaderboard takes strangers' agents, runs them, and ranks them.
//!
//! The `store` holds the whole truth. Pages, the API and the metrics see only a `Snapshot`, which is
//! the one place that decides what may be known.
//!
//! This crate is internal to Proctor, and any release may change it.

mod api;
mod audit;
mod board;
mod budget;
mod bundle;
mod choices;
mod client_address;
mod credential;
mod data;
mod durable;
mod entry;
mod evaluate;
mod forfeit;
mod handler;
mod idle_timeout;
mod inspect;
mod intake;
mod limits;
mod listener;
mod metrics;
mod names;
mod offers;
mod own_keys;
mod pages;
mod per_client_limit;
mod permits;
mod problem;
mod publish;
mod queue;
mod quota;
mod rate_limiter;
mod routes;
mod rules;
mod runner;
mod score;
mod secrecy;
mod secret;
mod serve;
mod server;
mod settings;
mod sign_in;
mod site;
mod snapshot;
mod store;
mod submit;
mod test_settings;
mod token_bucket;
mod view;

pub use api::KEY_HEADER;
pub use audit::rule as audit_rule;
pub use data::DataFolder;
pub use entry::{Entry, Status};
pub use rules::OperatorRules;
pub use score::{Passes, Score};
pub use server::Server;
#[cfg(feature = "_schemas")]
pub use settings::Settings;
pub use sign_in::is_local;
pub use site::Site;
pub use store::{Access, Kind, Order, Spending, State, Submission, Submitter, TokenCounts, time};
