//! The leaderboard: it takes strangers' agents, runs them, and ranks them.
//!
//! The `store` holds the whole truth. Pages, the API and the metrics see only a `Standing`, which is
//! the one place that decides what may be known.
//!
//! This crate is internal to Proctor, and any release may change it.

mod api;
mod crowd;
mod data;
mod entry;
mod evaluate;
mod fleet;
mod idle;
mod inspect;
mod intake;
mod lane;
pub mod limits;
mod listener;
mod metrics;
mod names;
mod offers;
mod pages;
mod problem;
mod publish;
mod quota;
mod routes;
mod rules;
mod score;
mod seats;
mod secrecy;
mod server;
mod settings;
mod site;
mod standing;
mod store;
mod throttle;

pub use data::DataFolder;
pub use entry::{Entry, Status};
pub use fleet::{Demand, Fleet};
pub use server::Server;
pub use site::Site;
pub use store::{Order, Submission, time};
