//! What the tests share.

pub mod browser;
mod capsule;
mod desk;
pub mod nats;
pub mod programs;
pub mod provider;
mod ran;
mod site;
mod small_disk;
mod tools;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use capsule::{ANSWER, CAPSULE, QUESTION};
pub use desk::{Desk, Running};
pub use ran::{Ran, Transcript};
pub use site::{Certificate, Site};
pub use small_disk::SmallDisk;
pub use tools::{install, tool};

pub const PROCTOR: &str = env!("CARGO_BIN_EXE_proctor-under-test");

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// The path of a component that is built from tests/guests.
pub fn guest(name: &str) -> String {
    let path = repository(&format!("tests/guests/built/{name}.wasm"));
    path.to_str().unwrap().to_owned()
}

/// CORE-Bench's own files, which are not part of the project. Mark the test `without_corebench`.
#[track_caller]
pub fn corebench_data() -> PathBuf {
    let folder = std::env::var_os("PROCTOR_COREBENCH_DATA");
    folder.expect("PROCTOR_COREBENCH_DATA must be set").into()
}

/// Polls until there is a value. The wait is long enough for an overloaded machine.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(180);
    loop {
        if let Some(value) = look() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
