//! The outside tools that tests use. Each is installed when a test first asks for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, io};

/// Runs `scripts/setup.d/NAME.sh`, once for all the tests. Only tests that need that tool wait.
#[track_caller]
pub fn install(name: &str) {
    static INSTALLED: Mutex<BTreeMap<String, Arc<OnceLock<bool>>>> = Mutex::new(BTreeMap::new());
    let installed = Arc::clone(INSTALLED.lock().unwrap().entry(name.into()).or_default());
    let succeeded = installed.get_or_init(|| {
        let mut setup = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/setup"));
        setup.arg(name).stdin(Stdio::null()).stdout(io::stderr());
        setup.status().unwrap().success()
    });
    assert!(succeeded, "`scripts/setup {name}` failed");
}

/// Installs the tool that the path starts with, as in `scipy/bin/python`, and gives the full path.
#[track_caller]
pub fn tool(path: &str) -> PathBuf {
    install(path.split('/').next().unwrap());
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let tools = env::var_os("PROCTOR_TOOLS").map(PathBuf::from);
    let path = tools.unwrap_or(cache.join("proctor-tools")).join(path);
    assert!(path.exists(), "its setup left no {}", path.display());
    path
}

/// Builds the default image before a command that may start a container.
///
/// Proctor would build it too, but that takes longer than a test waits for anything.
pub(super) fn install_image_for(command: &Command) {
    let program = Path::new(command.get_program()).file_name().unwrap();
    let arguments = Vec::from_iter(command.get_args().filter_map(|word| word.to_str()));
    let may_start_a_container = match arguments[..] {
        ["run", ..] => !arguments.contains(&"easy") && !arguments.contains(&"--level=easy"),
        ["serve" | "worker" | "doctor", ..]
        | ["tasks", "check" | "fetch" | "record" | "vary", ..] => true,
        _ => false,
    };
    if may_start_a_container && program.as_encoded_bytes().starts_with(b"proctor") {
        install("image");
    }
}
