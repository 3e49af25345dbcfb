//! The host's own files: where they live, and how they are read and written.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::text;

/// Returns a folder in the cache, and makes it if it is missing. Only its owner may enter, since it
/// holds compiled code.
pub fn cache(name: &str) -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let root = variable("PROCTOR_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&variable("XDG_CACHE_HOME")?).join("proctor")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/proctor")))
        .context("there is no home folder for the cache; set PROCTOR_CACHE")?;
    let path = std::path::absolute(root.join(name))?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
    made.with_context(|| {
        let path = path.display();
        format!("cannot make {path}; set PROCTOR_CACHE to a folder that you can write")
    })?;
    Ok(path)
}

/// Unpacks an archive that is embedded in the binary into the cache, once.
pub fn unpack_embedded(archive: &[u8]) -> Result<PathBuf> {
    let parent = cache("embedded")?;
    let folder = parent.join(Digest::of(archive).short());
    if !folder.exists() {
        let partial = tempfile::tempdir_in(&parent)?;
        tar::Archive::new(archive).unpack(partial.path())?;
        // Another process may have got there first, with the same files.
        if let Err(error) = fs::rename(partial.path(), &folder) {
            ensure!(folder.exists(), error);
        }
    }
    Ok(folder)
}

/// Reads a whole file, or refuses once it proves longer than `limit`.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{} is larger than the limit of {}",
        path.display(),
        text::size(limit)
    );
    Ok(bytes)
}

/// Replaces a file so that a reader, or a killed writer, leaves either all of it or none.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .prefix(".partial-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The host stores each of its JSON files with the format's version.
pub trait Versioned: Serialize + DeserializeOwned {
    const VERSION: u32;
    /// No larger file is read.
    const MAX_BYTES: u64 = 64 << 20;

    fn save(&self, path: &Path) -> Result<()> {
        #[derive(Serialize)]
        struct Stored<'a, T> {
            version: u32,
            #[serde(flatten)]
            content: &'a T,
        }
        let mut json = serde_json::to_vec_pretty(&Stored {
            version: Self::VERSION,
            content: self,
        })?;
        json.push(b'\n');
        write_atomically(path, &json)
    }

    fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let json = read(path, Self::MAX_BYTES)?;
        let damaged = || format!("{} is damaged", path.display());
        let Header { version } = serde_json::from_slice(&json).with_context(damaged)?;
        check_version(path, version, Self::VERSION)?;
        serde_json::from_slice(&json).with_context(damaged)
    }
}

/// Refuses a file from a later release, rather than misread it.
pub fn check_version(path: &Path, found: u32, known: u32) -> Result<()> {
    ensure!(
        found <= known,
        "{} has format version {found}, and this Proctor reads up to {known}; upgrade Proctor",
        path.display()
    );
    Ok(())
}
