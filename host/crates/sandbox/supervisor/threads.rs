//! A library sizes its thread pool by the machine's cores, unless a variable tells it the limit.

use std::env;

use crate::protocol::THREADS;

const VARIABLES: [&str; 16] = [
    "BLIS_NUM_THREADS",
    "GOMAXPROCS",
    "JULIA_CPU_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "MC_CORES",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "PYTHON_CPU_COUNT",
    "RAYON_NUM_THREADS",
    "RCPP_PARALLEL_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "VECLIB_MAXIMUM_THREADS",
];

/// This leaves alone a variable that the image sets, since results may depend on its value.
///
/// # Safety
///
/// There must be no other thread.
pub unsafe fn size_pools() {
    let Some(count) = env::var_os(THREADS) else {
        return;
    };
    for name in VARIABLES.iter().filter(|name| env::var_os(name).is_none()) {
        // SAFETY: the caller has no other thread.
        unsafe { env::set_var(name, &count) };
    }
    // SAFETY: the caller has no other thread.
    unsafe { env::remove_var(THREADS) };
}
