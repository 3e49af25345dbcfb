//! From flags, and perhaps an earlier run, to all that a run needs.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Args, default_name};
use crate::bridge::agent_files;
use crate::cli::machines::Machines;
use crate::cli::run_flags::set;
use crate::cli::tasks::fetch;
use crate::digest::Digest;
use crate::plugin::{Agent, Grader, Plugin, World};
use crate::run::{COMMAND_AGENT, Config, Judge, Manifest, PluginConfig, RunFolder, TaskSetConfig};
use crate::sandbox::Engine;
use crate::task::Task;

/// A run that has been checked, and for which nothing has been written yet.
pub struct Plan {
    pub manifest: Manifest,
    pub agent: Agent,
    pub agent_files: Option<Vec<u8>>,
    pub judge: Judge,
    pub resumed: Option<RunFolder>,
}

impl Plan {
    pub async fn new(args: &Args) -> Result<Self> {
        let flags = &args.config;
        let resumed = args.resume.as_deref().map(RunFolder::open).transpose()?;
        let stored = resumed.as_ref().map(RunFolder::manifest).transpose()?;
        let earlier = resumed
            .as_ref()
            .zip(stored.as_ref().map(|stored| &stored.config));

        let plugin = async |flag: &Option<String>,
                            default,
                            world,
                            pick: fn(&Config) -> &PluginConfig| match (
            flag, earlier,
        ) {
            (None, Some((folder, config))) => folder.plugin(pick(config)).await,
            _ => Plugin::load(flag.as_deref().unwrap_or(default), world).await,
        };
        let agent_files = flags.agent_files.as_deref().map(agent_files::pack);
        let agent_files = agent_files.transpose().context("--agent-files")?;
        let files_digest = agent_files.as_ref().map(Digest::of);
        let default_agent = files_digest.map_or("rules", |_| COMMAND_AGENT);
        let agent = plugin(&flags.agent, default_agent, World::Agent, |config| {
            &config.conditions.agent
        });
        let agent = Agent::new(agent.await?)?;
        let grader = plugin(&flags.grader, "corebench", World::Grader, |config| {
            &config.grader
        });
        let grader = Grader::new(grader.await?)?;
        let tasks = flags
            .tasks
            .open(earlier.map(|(_, config)| &config.tasks))
            .await?;

        let mut config = Config::new(&agent.plugin, &grader.plugin, &tasks);
        let manifest = if let Some(stored) = stored {
            config = stored.config.clone();
            config.conditions.agent.digest = agent.plugin.digest;
            set(&mut config.conditions.agent_files, files_digest.map(Some));
            config.grader.digest = grader.plugin.digest;
            config.tasks = TaskSetConfig::from(&tasks);
            flags.apply(&mut config)?;
            check_unchanged(args, &stored.config, &config)?;
            stored
        } else {
            config.conditions.agent_files = files_digest;
            flags.apply(&mut config)?;
            if !args.cluster.is_given() {
                flags.fit_to_machine(&mut config.conditions.limits)?;
            }
            let name = args
                .name
                .clone()
                .unwrap_or_else(|| default_name(Path::new(&agent.plugin.name)));
            let selected = config.selection.tasks(&tasks)?;
            Manifest::new(name, config, selected)
        };
        let judge = Judge::new(
            grader,
            manifest.config.grader.options.clone(),
            Arc::new(tasks),
        );
        Ok(Self {
            manifest,
            agent,
            agent_files,
            judge,
            resumed,
        })
    }

    /// What a cluster's workers have is not known here.
    pub async fn check_this_machine(&self) -> Result<()> {
        for (name, was) in &self.manifest.images {
            // With no engine there is nothing to compare, and no container will start.
            let now = async { Engine::connect().await?.image_id(name).await };
            ensure!(
                now.await.ok().is_none_or(|now| now.as_ref() == Some(was)),
                "a resumed run keeps its images, but {name} has changed or gone; restore it with \
                 `docker tag {was} {name}`, or start a new run"
            );
        }
        let model = self.manifest.config.conditions.model.as_ref();
        model.map_or(Ok(()), |model| model.check_keys())
    }

    /// Only a capsule that is here shows whether it needs a GPU, so a new run's tasks are settled now.
    pub async fn fetch_capsules(&mut self, machines: &Machines) -> Result<()> {
        let (set, manifest) = (&self.judge.tasks, &mut self.manifest);
        if self.resumed.is_some() {
            return fetch::these(set, manifest.tasks.iter().map(|task| &*task.capsule)).await;
        }
        fetch::selected(set, &manifest.config.selection).await?;
        manifest.tasks = manifest.config.selection.tasks(set)?;
        let needs_gpu = |task: &Task| task.needs_gpu(&set.pristine(&task.capsule));
        if manifest.tasks.iter().any(needs_gpu) && machines.lack_a_gpu().await {
            manifest.skip("it needs a GPU, and there is none", needs_gpu);
        }
        Ok(())
    }
}

fn check_unchanged(args: &Args, was: &Config, now: &Config) -> Result<()> {
    let [out, resumed] = [&args.out, &args.resume].map(|path| path.as_ref()?.canonicalize().ok());
    ensure!(
        args.out.is_none() || out == resumed,
        "a resumed run stays in its own folder; leave out --out"
    );
    let differences = was.differences(now);
    ensure!(
        differences.is_empty(),
        "a resumed run keeps its configuration, but {}; undo that, or start a new run",
        differences.join(", and ")
    );
    Ok(())
}
