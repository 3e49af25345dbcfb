//! Decides which tests cannot run on this machine, so that they show as ignored, with the reason.
//!
//! A test that is run without what it needs fails. No test returns early and reports `ok`.

use std::os::unix::fs::MetadataExt;
use std::{env, fs};

fn main() {
    println!("cargo::rustc-check-cfg=cfg(without_root, without_corebench)");
    // Cargo cannot watch who the user is, but USER changes with that.
    for variable in ["CI", "USER", "PROCTOR_COREBENCH_DATA"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
    if !is_root && env::var_os("CI").is_none() {
        println!("cargo::rustc-cfg=without_root");
    }
    if env::var_os("PROCTOR_COREBENCH_DATA").is_none() {
        println!("cargo::rustc-cfg=without_corebench");
    }
}
