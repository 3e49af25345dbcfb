//! A broker in the host serves the container's `docker`.

mod broker;
mod listings;
mod volumes;

pub use broker::Broker;
