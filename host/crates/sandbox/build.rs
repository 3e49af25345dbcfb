//! This makes the supervisor and the default image's recipe, which the crate embeds.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    compile_supervisor(&out.join("supervisor"))?;
    proctor_embed::pack("image")
}

/// The supervisor is static, so that it runs in any image. It needs no crates, so rustc alone
/// builds it.
fn compile_supervisor(program: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=supervisor");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["supervisor/main.rs", "--edition=2024"]);
    rustc.args(["--crate-name=supervisor", "-Ctarget-feature=+crt-static"]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.arg("--target").arg(variable("TARGET"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if !rustc.arg("-o").arg(program).status()?.success() {
        return Err(io::Error::other(
            "cannot compile the supervisor, which needs a static C library (glibc-static on Fedora)",
        ));
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(program)?);
    println!("cargo::rustc-env=SUPERVISOR_HASH={:016x}", hasher.finish());
    Ok(())
}
