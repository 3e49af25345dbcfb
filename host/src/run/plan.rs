//! From flags, and perhaps an earlier run, to all that a run needs.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use proctor_attempt::COMMAND_AGENT;
use proctor_attempt::bridge::agent_files;
use proctor_core::digest::Digest;
use proctor_core::task::Task;
use proctor_run::{Config, Judge, Manifest, RunFolder, TaskSetConfig};
use proctor_wasm::{Agent, Grader, Plugin, World};

use super::resumed::Resumed;
use super::{Args, default_name};
use crate::run_args::set;
use crate::tasks::fetch;

/// A run that has been checked, and for which nothing has been written yet.
pub struct Plan {
    pub manifest: Manifest,
    pub agent: Agent,
    pub agent_files: Option<Vec<u8>>,
    pub judge: Judge,
    pub resumed: Option<Resumed>,
}

impl Plan {
    pub async fn new(args: &Args) -> Result<Self> {
        let agent_files = args.config.agent_files.as_deref().map(agent_files::pack);
        let agent_files = agent_files.transpose().context("--agent-files")?;
        match &args.resume {
            Some(path) => Self::resume(args, RunFolder::open(path)?, agent_files).await,
            None => Self::start(args, agent_files).await,
        }
    }

    async fn start(args: &Args, agent_files: Option<Vec<u8>>) -> Result<Self> {
        let flags = &args.config;
        let default_agent = agent_files.as_ref().map_or("rules", |_| COMMAND_AGENT);
        let agent = flags.agent.as_deref().unwrap_or(default_agent);
        let agent = Agent::new(Plugin::load(agent, World::Agent).await?)?;
        let grader = Grader::load(flags.grader.as_deref().unwrap_or("corebench")).await?;
        let tasks = flags.tasks.open(None).await?;

        let mut config = Config::new(&agent.plugin, &grader.plugin, &tasks);
        config.conditions.agent_files = agent_files.as_ref().map(Digest::of);
        flags.apply(&mut config)?;
        if !args.cluster.is_given() {
            flags.fit_to_machine(&mut config.conditions.limits)?;
        }
        let selected = config.selection.tasks(&tasks)?;
        let judge = Judge::new(grader, config.grader.options.clone(), Arc::new(tasks));
        judge.check_options().await?;
        let name = args.name.clone();
        let name = name.unwrap_or_else(|| default_name(Path::new(&agent.plugin.name)));
        Ok(Self {
            manifest: Manifest::new(name, config, selected),
            agent,
            agent_files,
            judge,
            resumed: None,
        })
    }

    /// The flags are laid over the stored configuration, which must come out unchanged.
    async fn resume(args: &Args, folder: RunFolder, agent_files: Option<Vec<u8>>) -> Result<Self> {
        let (flags, manifest) = (&args.config, folder.manifest()?);
        let was = &manifest.config;
        let agent = Agent::new(match &flags.agent {
            Some(name) => Plugin::load(name, World::Agent).await?,
            None => folder.plugin(&was.conditions.agent).await?,
        })?;
        let grader = match &flags.grader {
            Some(name) => Grader::load(name).await?,
            None => Grader::new(folder.plugin(&was.grader).await?)?,
        };
        let tasks = flags.tasks.open(Some(&was.tasks)).await?;

        let mut now = was.clone();
        now.conditions.agent.digest = agent.plugin.digest;
        let files = agent_files
            .as_ref()
            .map(|archive| Some(Digest::of(archive)));
        set(&mut now.conditions.agent_files, files);
        now.grader.digest = grader.plugin.digest;
        now.tasks = TaskSetConfig::from(&tasks);
        flags.apply(&mut now)?;
        Ok(Self {
            resumed: Some(Resumed::new(folder, &manifest, &now, args.out.as_deref())?),
            judge: Judge::new(grader, now.grader.options, Arc::new(tasks)),
            manifest,
            agent,
            agent_files,
        })
    }

    /// The task of each attempt that is still to be made.
    pub fn work(&self) -> Vec<&Task> {
        match &self.resumed {
            Some(resumed) => resumed.unfinished.iter().collect(),
            None => self.manifest.attempts().map(|(_, task)| task).collect(),
        }
    }

    /// What a cluster's workers have is not known here.
    pub async fn check_this_machine(&self) -> Result<()> {
        if let Some(resumed) = &self.resumed {
            resumed.check_images(&self.manifest).await?;
        }
        let model = self.manifest.config.conditions.model.as_ref();
        model.map_or(Ok(()), |model| model.check_keys())
    }

    /// Only a capsule that is here shows whether it needs a GPU, so a new run's tasks are settled now.
    pub async fn fetch_capsules(&mut self) -> Result<()> {
        let (set, manifest) = (&self.judge.tasks, &mut self.manifest);
        if let Some(resumed) = &self.resumed {
            fetch::these(set, resumed.unfinished.iter().map(|task| &*task.capsule)).await?;
            return resumed.check_archives(manifest, set);
        }
        for capsule in fetch::selected(set, &manifest.config.selection).await? {
            let archive = set.receipt(&capsule).map(|receipt| receipt.sha256);
            (manifest.archives).extend(archive.map(|digest| (capsule.id.clone(), digest)));
        }
        manifest.tasks = manifest.config.selection.tasks(set)?;
        Ok(())
    }
}
