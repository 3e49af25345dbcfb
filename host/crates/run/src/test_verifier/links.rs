//! A link from the agent's answer to the tests' own would make the two equal.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_attempt::mirror::{Mirror, WithheldReason, target_of};
use proctor_sandbox::ContainerFiles;

use super::folders::is_verifiers;
use crate::limits::FOLLOWED_LINKS;

/// A link that is harmless by itself may lead on through a later one, so this comes after all else.
pub async fn drop_those_to_tests(mirror: &mut Mirror<'_>) -> Result<()> {
    let mut dropped = Vec::new();
    for link in std::mem::take(&mut mirror.links) {
        if leads_to_tests(mirror.to, &link).await? {
            dropped.push(link);
        }
    }
    for link in dropped {
        mirror.to.remove(&link).await?;
        mirror.withhold(&link, WithheldReason::Link);
    }
    Ok(())
}

/// Follows a link a step at a time, since where `/proc` leads depends on who asks.
async fn leads_to_tests(files: ContainerFiles<'_>, link: &Path) -> Result<bool> {
    let steps_of = |path: &Path| Vec::from_iter(path.iter().map(OsString::from));
    let (mut steps, mut place) = (VecDeque::from(steps_of(link)), PathBuf::new());
    let mut followed = 0;
    while let Some(step) = steps.pop_front() {
        if step == ".." {
            place.pop();
        } else if step != "." {
            place.push(step);
        }
        if is_verifiers(&place) || place.starts_with("/proc") || followed > FOLLOWED_LINKS {
            return Ok(true);
        }
        // The tests may yet make what is not there.
        let Some(file) = files.describe(&place).await? else {
            return Ok(true);
        };
        if file.is_link() {
            followed += 1;
            place.pop();
            for step in steps_of(target_of(&file)).into_iter().rev() {
                steps.push_front(step);
            }
        }
    }
    // The verifier's folders lie under these.
    Ok(Path::new(proctor_tasks::TaskTests::REWARDS).starts_with(place))
}
