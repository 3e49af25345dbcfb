//! A container's one way out: a proxy in the host, behind a socket.

mod address;
mod admission;
mod environment;
mod hello;
mod policy;
mod proxy;
mod registries;
mod request;
mod route;

pub use admission::Admission;
pub use policy::{NetworkPolicy, Reach, Rules};
pub use proxy::Proxy;
pub use registries::Registries;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 1000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(3128),
        failure_persistence: None,
        ..Default::default()
    }
}
