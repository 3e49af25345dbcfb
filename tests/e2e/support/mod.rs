//! What the tests share.

pub mod browser;
mod capsule;
mod desk;
pub mod nats;
pub mod provider;
mod ran;
mod site;
mod small_disk;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use capsule::{ANSWER, CAPSULE, QUESTION};
pub use desk::{Desk, Running};
pub use ran::{Ran, Transcript};
pub use site::{Certificate, Site};
pub use small_disk::SmallDisk;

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

/// A path in the folder where scripts/setup.d installs tools, such as `python/bin/python`.
pub fn tool(path: &str) -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache"));
    let tools = std::env::var_os("PROCTOR_TOOLS").map(PathBuf::from);
    let path = tools.unwrap_or(cache.join("proctor-tools")).join(path);
    assert!(
        path.exists(),
        "{} is missing; scripts/test installs it",
        path.display()
    );
    path
}

/// CORE-Bench's own files, which are not part of the project. Says so when it returns None.
pub fn corebench_data() -> Option<PathBuf> {
    let folder = std::env::var_os("PROCTOR_COREBENCH_DATA").map(PathBuf::from);
    if folder.is_none() {
        eprintln!("skipped: PROCTOR_COREBENCH_DATA is not set");
    }
    folder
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
