//! Makes what the binary embeds.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    compile_supervisor(&out.join("supervisor"))?;
    pack_bundles(&out)
}

/// Static, so that it runs in any image. It needs no crates, so rustc alone builds it.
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

/// Packs each entry of `bundles/` as `NAME.tar`. They are symlinks, which `cargo package` follows.
fn pack_bundles(out: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=bundles");
    for bundle in fs::read_dir("bundles")? {
        let bundle = bundle?;
        let file = fs::File::create(out.join(bundle.file_name()).with_extension("tar"))?;
        let mut archive = tar::Builder::new(file);
        archive.mode(tar::HeaderMode::Deterministic);
        append(&mut archive, &bundle.path(), Path::new(""))?;
        archive.finish()?;
    }
    Ok(())
}

/// In name order, so that the same files always make the same archive.
fn append(archive: &mut tar::Builder<fs::File>, folder: &Path, prefix: &Path) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, name) = (entry.path(), prefix.join(entry.file_name()));
        if !path.is_dir() {
            archive.append_path_with_name(path, name)?;
        } else if entry.file_name() != "__pycache__" {
            append(archive, &path, &name)?;
        }
    }
    Ok(())
}
