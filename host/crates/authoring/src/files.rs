//! The files of a capsule.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::limits::TEXT_FILE_BYTES;

/// The regular files under `root`, relative to it and in order, but for git's own.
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

/// The outermost files and folders under `root` that have one of these names.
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

/// A text file in an encoding that extends ASCII, which is written back byte for byte.
pub struct Text {
    pub content: String,
    is_utf8: bool,
}

impl Text {
    /// None for a file that is binary or too large.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let context = || format!("cannot read {}", path.display());
        if fs::metadata(path).with_context(context)?.len() > TEXT_FILE_BYTES || is_figure(path) {
            return Ok(None);
        }
        Ok(Self::decode(fs::read(path).with_context(context)?))
    }

    pub fn decode(bytes: Vec<u8>) -> Option<Self> {
        if bytes.contains(&0) {
            return None;
        }
        let (content, is_utf8) = match String::from_utf8(bytes) {
            Ok(content) => (content, true),
            Err(error) => (
                error.as_bytes().iter().copied().map(char::from).collect(),
                false,
            ),
        };
        Some(Self { content, is_utf8 })
    }

    /// Writes new content in this text's encoding.
    pub fn write(&self, path: &Path, content: &str) -> Result<()> {
        let written = if self.is_utf8 {
            fs::write(path, content)
        } else {
            let bytes = content.chars().map(|c| u8::try_from(c).unwrap_or(b'?'));
            fs::write(path, bytes.collect::<Vec<_>>())
        };
        written.with_context(|| format!("cannot write {}", path.display()))
    }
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

/// A program or its settings.
pub fn is_source(path: &Path) -> bool {
    let programs = [
        "py", "r", "rmd", "qmd", "rnw", "ipynb", "sh", "stan", "jl", "m", "c", "cpp",
    ];
    has_extension(path, &programs)
        || has_extension(path, &["yml", "yaml", "toml", "ini", "cfg"])
        || (has_extension(path, &["json"]) && !path.starts_with("data"))
        || path.file_name().is_some_and(|name| name == "run")
}

/// What a program printed.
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
                // Not `fs::copy`, which would for a moment make a setuid file of the host's.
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
