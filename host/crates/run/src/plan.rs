//! Every run starts or resumes from a plan, whether a command or a leaderboard asks for it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use indicatif::MultiProgress;
use proctor_attempt::LocalExecutor;
use proctor_attempt::bridge::Image;
use proctor_core::digest::Digest;
use proctor_core::task::{Level, Task};
use proctor_tasks::{Download, TaskSet};
use proctor_wasm::Agent;

use crate::capsules;
use crate::config::Config;
use crate::folder::RunFolder;
use crate::input_error::InputError;
use crate::judge::Judge;
use crate::limits::RETRY_DELAYS;
use crate::machines::Machines;
use crate::manifest::{Manifest, Skipped};
use crate::needed_images::NeededImages;
use crate::run::Run;
use crate::test_verifier::missing_input;

/// A plan holds all that a run needs. It writes nothing to the run's folder until [`Plan::start`].
pub struct Plan {
    manifest: Manifest,
    agent: Agent,
    judge: Judge,
    origin: Origin,
}

enum Origin {
    New {
        agent_files: Option<Vec<u8>>,
    },
    Resumed {
        folder: RunFolder,
        /// This holds the task of each attempt that is still to be made.
        unfinished: Vec<Task>,
    },
}

impl Plan {
    /// Plans a new run. `agent_files` is the archive of an agent that is a program.
    pub fn new(
        name: String,
        mut config: Config,
        tasks: Vec<Task>,
        agent: Agent,
        agent_files: Option<Vec<u8>>,
        judge: Judge,
    ) -> Self {
        config.conditions.agent_files = agent_files.as_ref().map(Digest::of);
        let mut manifest = Manifest::new(name, config, tasks);
        skip_what_cannot_run(&mut manifest, &judge.tasks);
        Self {
            manifest,
            agent,
            judge,
            origin: Origin::New { agent_files },
        }
    }

    /// Names an agent's archive that is too large to hold in memory. The caller puts it among the
    /// run's blobs.
    pub fn with_stored_files(mut self, archive: Digest) -> Self {
        self.manifest.config.conditions.agent_files = Some(archive);
        self.manifest.replayable = false;
        self
    }

    /// Plans the rest of a run. It refuses a `config` that differs from the run's own.
    pub fn resume(folder: RunFolder, config: &Config, agent: Agent, judge: Judge) -> Result<Self> {
        let manifest = folder.manifest()?;
        let differences = manifest.config.differences(config);
        ensure!(
            differences.is_empty(),
            "a resumed run keeps its configuration, but {}; undo that, or start a new run",
            differences.join(", and ")
        );
        let unfinished = folder.unfinished(&manifest)?.into_iter();
        let unfinished = unfinished.map(|(_, task)| task).collect();
        Ok(Self {
            manifest,
            agent,
            judge,
            origin: Origin::Resumed { folder, unfinished },
        })
    }

    /// Bounds all that the run spends, over every start of it.
    pub fn limit_cost(&mut self, usd: f64) -> Result<()> {
        ensure!(
            self.manifest.config.conditions.max_cost_usd().is_some(),
            "a model has no known price, so the run's cost limit cannot be enforced"
        );
        self.manifest.cost_limit_usd = Some(usd);
        Ok(())
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Lists the task of each attempt that is still to be made.
    pub fn work(&self) -> Vec<&Task> {
        match &self.origin {
            Origin::New { .. } => self.manifest.attempts().map(|(_, task)| task).collect(),
            Origin::Resumed { unfinished, .. } => unfinished.iter().collect(),
        }
    }

    /// Returns the most that the work can cost with no retry, if that has a known bound.
    pub fn max_cost_usd(&self) -> Option<f64> {
        let each = self.manifest.config.conditions.max_cost_usd()?;
        Some(self.within_limit(each * self.work().len() as f64))
    }

    /// Each try has a budget of its own, so faults can multiply the cost.
    pub fn max_cost_with_retries_usd(&self) -> Option<f64> {
        Some(self.within_limit(self.max_cost_usd()? * (1 + RETRY_DELAYS.len()) as f64))
    }

    fn within_limit(&self, usd: f64) -> f64 {
        usd.min(self.manifest.cost_limit_usd.unwrap_or(usd))
    }

    /// Lists what [`Plan::fetch_capsules`] would download.
    pub async fn downloads(&self) -> Result<Vec<Download>> {
        let capsules = self.work().into_iter().map(|task| &*task.capsule);
        self.judge.tasks.downloads(capsules).await
    }

    pub fn images(&self) -> NeededImages {
        let (set, conditions) = (&*self.judge.tasks, &self.manifest.config.conditions);
        let mut work = self.work();
        work.dedup();
        let tasks = work.into_iter().map(|task| (set, task));
        NeededImages::of(tasks, &conditions.image, conditions.image_for.clone())
    }

    /// Refuses machines that lack a resumed run's images, or the model's keys.
    pub async fn check_machines(&self, machines: &Machines) -> Result<()> {
        (machines.check_can_verify(&self.manifest.config, &self.judge.tasks)).await?;
        for lost in machines.lost_images(&self.manifest).await {
            let Image { name, id } = &lost.was;
            ensure!(
                !lost.is_replaced && !self.needs_image(name)?,
                "a resumed run keeps its images, but {name} has changed or gone; give that name to \
                 the image {id} again, with `docker tag`, `pull` or `load`, or start a new run"
            );
        }
        match &self.manifest.config.conditions.model {
            Some(model) if machines.is_local() => model.check_keys(),
            _ => Ok(()),
        }
    }

    /// Installs a named agent's package, and records which files that came to. On this machine it
    /// then refuses an image that the agent cannot run in; a worker finds that out for itself.
    pub async fn install_agent(&mut self, machines: &Machines) -> Result<()> {
        let conditions = &mut self.manifest.config.conditions;
        let recipe = conditions.recipe.as_mut();
        if let Some(package) = recipe.and_then(|recipe| recipe.package.as_mut()) {
            package.install().await?;
        }
        // A task's own image is checked when it has been built.
        match machines.is_local() && !self.judge.tasks.has_tests() {
            true => LocalExecutor::check_image(conditions).await,
            false => Ok(()),
        }
    }

    /// A finished task's own image is not needed, so it may have been removed to make room.
    fn needs_image(&self, name: &str) -> Result<bool> {
        let mut is_needed = name == self.manifest.config.conditions.image;
        if let Origin::Resumed { folder, unfinished } = &self.origin {
            let open = unfinished.iter().map(|task| (&task.capsule.id, task.level));
            let open = BTreeSet::from_iter(open);
            is_needed |= folder.results(&self.manifest)?.iter().any(|result| {
                open.contains(&(&result.id.capsule, result.id.level))
                    && result.images.iter().any(|image| image.name == name)
            });
        }
        Ok(is_needed)
    }

    /// Only a capsule that is here shows whether it needs a GPU, so this settles a new run's tasks.
    pub async fn fetch_capsules(&mut self, bars: &MultiProgress) -> Result<()> {
        let set = &self.judge.tasks;
        if let Origin::Resumed { unfinished, .. } = &self.origin {
            let needed = unfinished.iter().map(|task| &*task.capsule);
            return capsules::fetch(set, needed, bars).await;
        }
        let selection = &self.manifest.config.selection;
        capsules::fetch_selected(set, selection, bars).await?;
        self.manifest.tasks = selection.tasks(set)?;
        skip_what_cannot_run(&mut self.manifest, set);
        if self.manifest.tasks.is_empty()
            && let Some(Skipped {
                capsule, reason, ..
            }) = self.manifest.skipped.last()
        {
            bail!("none of the tasks can run. {capsule} cannot, because {reason}");
        }
        Ok(())
    }

    /// Refuses a capsule that is still needed, and came from another archive than the run records.
    pub fn check_archives(&self) -> Result<(), InputError> {
        for Task { capsule, .. } in self.work() {
            if let Some(&was) = self.manifest.archives.get(&capsule.id)
                && let Some(receipt) = self.judge.tasks.receipt(capsule)
                && receipt.sha256 != was
            {
                let (capsule, now) = (capsule.id.clone(), receipt.sha256);
                return Err(InputError::OtherArchive { capsule, was, now });
            }
        }
        Ok(())
    }

    /// Says whether the tasks that need a GPU should be skipped, for want of one.
    ///
    /// A run that began with no engine to ask is settled when it is resumed. One that has used a
    /// GPU, or that a cluster has taken on, waits for one.
    pub async fn lacks_a_gpu(&self, machines: &Machines) -> bool {
        let set = &self.judge.tasks;
        let needs_gpu = |task: &&Task| task.needs_gpu(&set.pristine(&task.capsule));
        let planned = self.manifest.tasks.iter().filter(needs_gpu).count();
        let planned = planned * self.manifest.config.repeats as usize;
        let is_unsettled = match &self.origin {
            Origin::New { .. } => true,
            Origin::Resumed { unfinished, .. } => {
                machines.is_local() && unfinished.iter().filter(needs_gpu).count() == planned
            }
        };
        planned > 0 && is_unsettled && machines.lack_a_gpu().await
    }

    /// Makes a new run's folder at `path`, or locks the one that a resumed run already has.
    pub fn start(mut self, path: &Path) -> Result<Run> {
        self.check_archives()?;
        match self.origin {
            Origin::Resumed { folder, .. } => Run::reopen(folder, self.agent, self.judge)?
                .with_cost_limit(self.manifest.cost_limit_usd),
            Origin::New { agent_files } => {
                record_archives(&mut self.manifest, &self.judge.tasks);
                Run::create(path, self.manifest, self.agent, agent_files, self.judge)
            }
        }
    }
}

/// A new run records each task that Proctor cannot run, or that lacks something under its settings.
fn skip_what_cannot_run(manifest: &mut Manifest, set: &TaskSet) {
    let mut skipped = manifest.config.selection.skipped(set).to_vec();
    manifest.tasks.retain(|task| {
        let reason = missing_input(set, &manifest.config, task);
        skipped.extend(reason.clone().map(|why| (task.capsule.id.clone(), why)));
        reason.is_none()
    });
    let skip = |(capsule, reason)| Skipped {
        capsule,
        level: Level::Hard,
        reason,
    };
    manifest.skipped = skipped.into_iter().map(skip).collect();
}

fn record_archives(manifest: &mut Manifest, set: &TaskSet) {
    let digest = |task: &Task| Some((task.capsule.id.clone(), set.receipt(&task.capsule)?.sha256));
    manifest.archives = manifest.tasks.iter().filter_map(digest).collect();
}
