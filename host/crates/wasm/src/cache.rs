//! From a component's bytes to a running process, by way of the cache of compiled code.

use std::fs::{self, File};
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use proctor_core::digest::Digest;
use proctor_core::{child, storage, text};

use crate::limits::{COMPILE, COMPILED_BYTES, ERROR_CHARACTERS};
use crate::process::Process;
use crate::protocol::Description;
use crate::runtime;

static COMPATIBILITY: LazyLock<u64> = LazyLock::new(runtime::compatibility_hash);

/// Starts a process for a component, which is compiled unless the cache has code that loads.
pub async fn start(bytes: &[u8], digest: Digest) -> Result<(Process, Description)> {
    let folder = storage::cache("compiled")?;
    let path = folder.join(format!("{digest}-{:016x}", *COMPATIBILITY));
    if path.exists()
        && let Ok(started) = Process::start(&path).await?
    {
        mark_used(&path);
        return Ok(started);
    }
    let code = child::run(&["compile"], bytes, COMPILE).await?;
    let code = code.map_err(|reason| anyhow!("it does not compile: {reason}"))?;
    trim(&folder, COMPILED_BYTES.saturating_sub(code.len() as u64));
    storage::write_atomically(&path, &code)?;
    Process::start(&path).await?.map_err(|reason| {
        let reason = text::clip(&reason, ERROR_CHARACTERS);
        anyhow!("its compiled code does not load: {reason}")
    })
}

fn mark_used(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Removes the least recently used files until `most_bytes` are left. Loaded code outlives its file.
fn trim(folder: &Path, most_bytes: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.filter_map(|entry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    }));
    files.sort();
    let mut kept = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        kept += bytes;
        if kept > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
}
