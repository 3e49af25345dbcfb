//! A separate verifier gets the task's artifacts, each at the path where the agent left it.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use proctor_attempt::mirror::{Change, Filter, Mirror, WithheldReason, target_of};
use proctor_tasks::Artifact;
use regex::Regex;

use super::folders::is_in_verifiers_folder;

/// An artifact that the agent did not make is left out. A folder replaces the image's own.
pub async fn copy(mirror: &mut Mirror<'_>, artifact: &Artifact, workdir: &Path) -> Result<()> {
    let top: PathBuf = workdir.join(&artifact.path).components().collect();
    let (was, now) = (mirror.to.describe(&top), mirror.from.describe(&top));
    let (was, Some(now)) = (was.await?, now.await?) else {
        return Ok(());
    };
    let patterns = artifact.exclude.iter().map(|pattern| wildcards(pattern));
    let mut filter = Within {
        top: top.clone(),
        excluded: patterns.collect::<Result<_>>()?,
    };
    (mirror.copy(&mut filter, &top, was.as_ref(), Some(&now))).await
}

struct Within {
    top: PathBuf,
    excluded: Vec<Regex>,
}

impl Filter for Within {
    fn skips(&self, path: &Path) -> bool {
        let inner = path.strip_prefix(&self.top).unwrap_or(path);
        let inner = format!("./{}", inner.display());
        path != self.top && self.excluded.iter().any(|pattern| pattern.is_match(&inner))
    }

    fn withholds(&self, change: &Change<'_>) -> Option<WithheldReason> {
        if is_in_verifiers_folder(change) {
            return Some(WithheldReason::VerifierFolder);
        }
        let target = target_of(change.now.filter(|file| file.is_link())?);
        // A `..` after a name could climb out of where another link leads.
        let climbs = |part: &Component<'_>| *part == Component::ParentDir;
        let ups = target.components().take_while(climbs).count();
        let start = change.folder().ancestors().nth(ups);
        let stays = target.is_relative()
            && target.components().filter(climbs).count() == ups
            && start.is_some_and(|start| start.starts_with(&self.top));
        (!stays).then_some(WithheldReason::Link)
    }
}

/// As in `tar --exclude`, a pattern matches the end of a path, and `*` matches `/` too.
fn wildcards(pattern: &str) -> Result<Regex> {
    let literal = regex::escape(pattern.trim_end_matches('/'));
    let pattern = literal.replace(r"\*", ".*").replace(r"\?", ".");
    Ok(Regex::new(&format!("(?s)(^|/){pattern}$"))?)
}
