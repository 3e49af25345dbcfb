//! The leaderboard takes strangers' agents, runs them, and ranks them.
//!
//! The `store` holds the whole truth. Pages, the API and the metrics see only a `Snapshot`, which is
//! the one place that decides what may be known.
//!
//! This crate is internal to Proctor, and any release may change it.

mod api;
mod board;
mod client_address;
mod data;
mod entry;
mod evaluate;
mod handler;
mod idle_timeout;
mod inspect;
mod intake;
mod limits;
mod listener;
mod metrics;
mod names;
mod offers;
mod pages;
mod per_client_limit;
mod permits;
mod problem;
mod publish;
mod queue;
mod quota;
mod rate_limiter;
mod routes;
mod score;
mod secrecy;
mod serve;
mod server;
mod settings;
mod site;
mod snapshot;
mod store;
mod submit;
mod token_bucket;

pub use data::DataFolder;
pub use entry::{Entry, Status};
pub use server::Server;
pub use site::Site;
pub use store::{Order, Submission, time};
