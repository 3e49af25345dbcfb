//! Where output may go. Never into a run, whose files may be signed.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proctor_run::RunFolder;

/// Makes the folders above the file.
pub fn file<'a>(path: &Path, runs: impl IntoIterator<Item = &'a RunFolder>) -> Result<()> {
    let shown = path.display();
    let whole = std::path::absolute(path).with_context(|| format!("cannot write {shown}"))?;
    let whole = resolved(&whole);
    for run in runs {
        let run = run.path().canonicalize()?;
        ensure!(
            !whole.starts_with(&run),
            "{shown} is inside the run, which is never changed; name a place outside it"
        );
    }
    let above = whole.parent().unwrap_or(&whole);
    fs::create_dir_all(above).with_context(|| format!("cannot make {}", above.display()))
}

/// Makes the folder. It must be empty, so that nothing older is published with what is written now.
pub fn folder<'a>(path: &Path, runs: impl IntoIterator<Item = &'a RunFolder>) -> Result<()> {
    file(path, runs)?;
    let shown = path.display();
    fs::create_dir_all(path).with_context(|| format!("cannot make {shown}"))?;
    ensure!(
        fs::read_dir(path)?.next().is_none(),
        "{shown} is not empty; --out names a new folder"
    );
    Ok(())
}

/// Returns where an absolute path leads, though some of it may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let mut place = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = place.pop(),
            part => place.push(part),
        }
        place = place.canonicalize().unwrap_or(place);
    }
    place
}
