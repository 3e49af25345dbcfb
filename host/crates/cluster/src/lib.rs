//! Attempts on many machines, over NATS JetStream.
//!
//! A work queue hands out tries, a key-value bucket says who holds each and how it ended, and an
//! object store for each run carries its files. The coordinator keeps the answers, and grades.
//!
//! This crate is internal to Proctor, and any release may change it.

mod calls;
mod connection;
mod coordinator;
mod health;
mod ledger;
mod limits;
mod meter;
mod parcel;
mod recent;
mod silence;
mod supplies;
mod worker;

pub use connection::{Access, Cluster};
pub use coordinator::ClusterExecutor;
pub use worker::Worker;
