//! Wasmtime's settings, and its compiler.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use proctor_core::confinement;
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

/// Confines this process first, since the compiler is not hardened against hostile input.
pub fn compile_confined(component: &[u8]) -> Result<Vec<u8>> {
    let engine = engine();
    rayon::ThreadPoolBuilder::new().build_global()?;
    confinement::confine()?;
    Ok(engine.precompile_component(component)?)
}
