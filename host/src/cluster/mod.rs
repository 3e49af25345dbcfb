//! Attempts on many machines, over NATS JetStream.
//!
//! A work queue hands out tries, a key-value bucket says who holds each and how it ended, and an
//! object store for each run carries its files. The coordinator keeps the answers, and grades.

mod connection;
mod coordinator;
mod ledger;
mod parcel;
mod recent;
mod supplies;
mod worker;

pub use connection::{Access, Cluster};
pub use coordinator::ClusterExecutor;
pub use worker::Worker;
