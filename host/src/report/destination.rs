//! Where output may go. Never into a run, whose files may be signed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::run::RunFolder;

/// Makes the folders above it.
pub fn file<'a>(path: &Path, runs: impl IntoIterator<Item = &'a RunFolder>) -> Result<()> {
    let shown = path.display();
    let whole = std::path::absolute(path).with_context(|| format!("cannot write {shown:?}"))?;
    let nearest = whole
        .ancestors()
        .find_map(|above| above.canonicalize().ok());
    for run in runs {
        let run = run.path().canonicalize()?;
        ensure!(
            !nearest
                .as_ref()
                .is_some_and(|nearest| nearest.starts_with(&run)),
            "{shown} is inside the run, which is never changed; name a place outside it"
        );
    }
    let above = whole.parent().unwrap_or(&whole);
    fs::create_dir_all(above).with_context(|| format!("cannot make {}", above.display()))
}

/// Makes it. It must be empty, so that nothing older is published with what is written now.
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
