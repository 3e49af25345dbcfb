//! Attempts on many machines, over NATS JetStream.
//!
//! A work queue hands out tries, a key-value bucket says who holds each and how it ended, and an
//! object store for each run carries its files. The coordinator keeps the answers, and grades.
//!
//! This crate is internal to Proctor, and any release may change it.

mod archive;
mod connection;
mod executor;
mod health;
mod ledger;
mod limits;
mod liveness;
mod meter;
mod object_store;
mod recent;
mod request_reply;
mod retry;
mod worker;
mod worker_cache;

pub use connection::{Access, Cluster};
pub use executor::ClusterExecutor;
pub use worker::Worker;
