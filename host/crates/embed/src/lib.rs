//! Packs a folder for a build script, so that its crate can embed it.
//!
//! This crate is internal to Proctor, and any release may change it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Packs `folder` as `NAME.tar` in `OUT_DIR`. It may be a symlink, which `cargo package` follows.
pub fn pack(folder: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed={folder}");
    let folder = Path::new(folder);
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let name = folder.file_name().expect("a folder with a name");
    let mut archive = tar::Builder::new(fs::File::create(out.join(name).with_extension("tar"))?);
    archive.mode(tar::HeaderMode::Deterministic);
    append(&mut archive, folder, Path::new(""))?;
    archive.finish()
}

/// Entries go in name order, so that the same files always make the same archive.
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
