//! What must be as it was, for a run to be resumed.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use proctor_core::task::Task;
use proctor_run::{Config, Manifest, RunFolder};
use proctor_sandbox::Engine;
use proctor_tasks::TaskSet;

pub struct Resumed {
    pub folder: RunFolder,
    /// The task of each attempt that is still to be made.
    pub unfinished: Vec<Task>,
}

impl Resumed {
    /// `now` is the configuration that the flags ask for.
    pub fn new(
        folder: RunFolder,
        manifest: &Manifest,
        now: &Config,
        out: Option<&Path>,
    ) -> Result<Self> {
        ensure!(
            out.is_none_or(|out| out.canonicalize().ok() == folder.path().canonicalize().ok()),
            "a resumed run stays in its own folder; leave out --out"
        );
        let differences = manifest.config.differences(now);
        ensure!(
            differences.is_empty(),
            "a resumed run keeps its configuration, but {}; undo that, or start a new run",
            differences.join(", and ")
        );
        let unfinished = folder.unfinished(manifest)?.into_iter();
        Ok(Self {
            unfinished: unfinished.map(|(_, task)| task).collect(),
            folder,
        })
    }

    /// A finished task's own image may have been removed, to make room.
    pub async fn check_images(&self, manifest: &Manifest) -> Result<()> {
        let open = self.unfinished.iter();
        let open = BTreeSet::from_iter(open.map(|task| (task.capsule.id.clone(), task.level)));
        let mut needed = BTreeSet::from([manifest.config.conditions.image.clone()]);
        for result in self.folder.results(manifest)? {
            if open.contains(&(result.id.capsule, result.id.level)) {
                needed.extend(result.images.into_iter().map(|image| image.name));
            }
        }
        for (name, was) in &manifest.images {
            // With no engine there is nothing to compare, and no container will start.
            let Ok(now) = async { Engine::connect().await?.image_id(name).await }.await else {
                break;
            };
            ensure!(
                now.map_or(!needed.contains(name), |now| now == *was),
                "a resumed run keeps its images, but {name} has changed or gone; give that name to \
                 the image {was} again, with `docker tag`, `pull` or `load`, or start a new run"
            );
        }
        Ok(())
    }

    pub fn check_archives(&self, manifest: &Manifest, set: &TaskSet) -> Result<()> {
        for Task { capsule, .. } in &self.unfinished {
            let (was, now) = (manifest.archives.get(&capsule.id), set.receipt(capsule));
            if let Some((was, now)) = was.zip(now) {
                ensure!(
                    now.sha256 == *was,
                    "a resumed run keeps its capsules, but the archive of {} had SHA-256 {was} and \
                     now has {}; name the run's own with --capsules, or start a new run",
                    capsule.id,
                    now.sha256
                );
            }
        }
        Ok(())
    }
}
