//! Property tests try the same cases on every run.

use proptest::test_runner::{Config, RngSeed};

pub fn config() -> Config {
    Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(3128),
        failure_persistence: None,
        ..Config::default()
    }
}
