//! Wasmtime's settings, and its compiler.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use proctor_core::child;
use wasmtime::{Config, Engine};

pub fn engine() -> Engine {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // A replay on another processor must compute the same bits.
    config.cranelift_nan_canonicalization(true);
    config.relaxed_simd_deterministic(true);
    // Otherwise a variable in the environment decides.
    config.wasm_backtrace_details(wasmtime::WasmBacktraceDetails::Disable);
    Engine::new(&config).expect("a fixed, valid configuration")
}

/// Differs between any two builds or processors that cannot share compiled code.
pub fn compatibility_hash() -> u64 {
    let mut hasher = DefaultHasher::new();
    engine().precompile_compatibility_hash().hash(&mut hasher);
    hasher.finish()
}

/// The compiler is not hardened against hostile input, so it has a confined process of its own.
pub fn serve_compiler() -> Result<()> {
    let engine = engine();
    rayon::ThreadPoolBuilder::new().build_global()?;
    child::serve(|component| Ok(engine.precompile_component(&component)?))
}
