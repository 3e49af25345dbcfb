//! From a component's bytes to machine code, by way of the cache.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use proctor_core::digest::Digest;
use proctor_core::{child, storage};
use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use crate::limits::{COMPILE, COMPILED_BYTES, TIME_SLICE};

/// The process's one engine, with the ticker that interrupts its guests.
pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let engine = new_engine();
    let ticking = engine.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(TIME_SLICE);
            ticking.increment_epoch();
        }
    });
    engine
});

fn new_engine() -> Engine {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // A replay on another processor must compute the same bits.
    config.cranelift_nan_canonicalization(true);
    config.relaxed_simd_deterministic(true);
    // Otherwise a variable in the host's environment decides.
    config.wasm_backtrace_details(wasmtime::WasmBacktraceDetails::Disable);
    Engine::new(&config).expect("a fixed, valid configuration")
}

/// The work of the child process: the compiler is not hardened against hostile input.
pub fn precompile(component: &[u8]) -> Result<Vec<u8>> {
    Ok(new_engine().precompile_component(component)?)
}

pub async fn compile(bytes: &[u8], digest: Digest) -> Result<Component> {
    let mut settings = DefaultHasher::new();
    ENGINE.precompile_compatibility_hash().hash(&mut settings);
    let name = format!("{digest}-{:016x}", settings.finish());
    let folder = storage::cache("compiled")?;
    let path = folder.join(name);
    if let Ok(component) = load_cached(&path) {
        mark_used(&path);
        return Ok(component);
    }
    let code = child::run(&["compile"], bytes, COMPILE).await?;
    let code = code.map_err(|reason| anyhow!("it does not compile: {reason}"))?;
    trim(&folder, COMPILED_BYTES.saturating_sub(code.len() as u64));
    storage::write_atomically(&path, &code)?;
    load_cached(&path).context("its compiled code does not load")
}

fn load_cached(path: &Path) -> Result<Component> {
    // SAFETY: only `compile` writes to this folder, which is private to the user. It stores nothing
    // but the compiler's output, and replaces a file rather than change it.
    Ok(unsafe { Component::deserialize_file(&ENGINE, path) }?)
}

fn mark_used(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Removes the least recently used files until `most_bytes` are left. Loaded code outlives its file.
fn trim(folder: &Path, most_bytes: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.filter_map(|entry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    }));
    files.sort();
    let mut kept = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        kept += bytes;
        if kept > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
}
