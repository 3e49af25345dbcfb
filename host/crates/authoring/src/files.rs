//! The files of a capsule.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// Returns the regular files under `root`, relative to it and in order, but for git's own.
pub fn list(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !root.is_dir() {
        return Ok(files);
    }
    let walk = WalkDir::new(root).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(root)?.to_owned());
        }
    }
    Ok(files)
}

/// Returns the outermost files and folders under `root` that have one of these names.
pub fn named(root: &Path, names: &[&str]) -> Result<Vec<PathBuf>> {
    let mut found: Vec<PathBuf> = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        let is_inside = found
            .last()
            .is_some_and(|last| entry.path().starts_with(last));
        if !is_inside && names.iter().any(|name| entry.file_name() == *name) {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let found = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|known| found.eq_ignore_ascii_case(known))
}

pub fn is_figure(path: &Path) -> bool {
    let pictures = ["png", "jpg", "jpeg", "gif", "tif", "tiff", "bmp", "webp"];
    has_extension(path, &pictures) || has_extension(path, &["pdf", "svg", "eps", "ps"])
}

/// Says whether a file is a program or its settings.
pub fn is_source(path: &Path) -> bool {
    let programs = [
        "py", "r", "rmd", "qmd", "rnw", "ipynb", "sh", "stan", "jl", "m", "c", "cpp",
    ];
    has_extension(path, &programs)
        || has_extension(path, &["yml", "yaml", "toml", "ini", "cfg"])
        || (has_extension(path, &["json"]) && !path.starts_with("data"))
        || path.file_name().is_some_and(|name| name == "run")
}

/// Says whether a file holds what a program printed.
pub fn is_log(path: &Path) -> bool {
    has_extension(path, &["log", "out", "rout"])
        || path.file_name().is_some_and(|name| name == "output")
}

/// Copies a tree, keeping links as links. The copies can be written, and are new files in name
/// order, so that neither their times nor their order says which were edited.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).sort_by_file_name() {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        let copy = || {
            if entry.file_type().is_dir() {
                fs::create_dir_all(&target)
            } else if entry.file_type().is_symlink() {
                std::os::unix::fs::symlink(fs::read_link(entry.path())?, &target)
            } else if entry.file_type().is_file() {
                // `fs::copy` would for a moment make a setuid file of the host's.
                let mut source = fs::File::open(entry.path())?;
                std::io::copy(&mut source, &mut fs::File::create(&target)?)?;
                let is_program = source.metadata()?.permissions().mode() & 0o100 != 0;
                let mode = if is_program { 0o755 } else { 0o644 };
                fs::set_permissions(&target, Permissions::from_mode(mode))
            } else {
                Ok(())
            }
        };
        copy().with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

pub fn is_readme(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.to_ascii_lowercase().starts_with("readme")
}

/// Returns the text of a file that a person wrote, or None if there is none.
pub fn read_text(path: &Path) -> Option<String> {
    let bytes = proctor_core::storage::read(path, crate::limits::TEXT_FILE_BYTES).ok()?;
    Some(proctor_core::text::decode_lossy(&bytes).replace("\r\n", "\n"))
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    (folder.and_then(|()| fs::write(path, text)))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    proctor_core::storage::write_atomically(path, json.as_bytes())
}

#[cfg(test)]
pub fn write_all(root: &Path, files: &[(&str, impl AsRef<[u8]>)]) {
    for (name, content) in files {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

/// Encodes text as Windows does, with a byte-order mark.
#[cfg(test)]
pub fn utf16(text: &str) -> Vec<u8> {
    let units = [0xfeff].into_iter().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}
