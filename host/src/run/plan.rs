//! The flags, and perhaps an earlier run, become a plan.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use proctor_attempt::bridge::agent_files;
use proctor_attempt::{COMMAND_AGENT, Recipe};
use proctor_core::digest::Digest;
use proctor_run::{Config, Judge, Plan, RunFolder, TaskSetConfig};
use proctor_wasm::{Agent, Grader, Plugin, World};

use super::args::Args;
use crate::default_name;

pub async fn from_flags(args: &Args) -> Result<Plan> {
    let agent_files = args.config.agent_files.as_deref().map(agent_files::pack);
    let agent_files = agent_files.transpose().context("--agent-files")?;
    let mut plan = match &args.resume {
        Some(path) => resumed(args, RunFolder::open(path)?, agent_files).await?,
        None => new(args, agent_files).await?,
    };
    if let Some(usd) = args.run_cost_limit {
        let limited = plan.limit_cost(usd);
        limited.map_err(|error| anyhow!("{error}; give its price with --prices FILE"))?;
    }
    Ok(plan)
}

async fn new(args: &Args, agent_files: Option<Vec<u8>>) -> Result<Plan> {
    let flags = &args.config;
    let set = flags.tasks.open(None).await?;
    let defaults = set.defaults;
    let agent_name = (flags.agent.as_deref())
        .or(agent_files.as_ref().and(Some(COMMAND_AGENT)))
        .or(defaults.agent)
        .context("these tasks have no default agent; name one with --agent, such as `oracle`")?;
    let grader_name = flags.grader.as_deref().unwrap_or(defaults.grader);
    // Each plugin waits for a process of its own to start.
    let ((plugin, recipe), grader) =
        tokio::try_join!(load_agent(agent_name), Grader::load(grader_name))?;
    let agent = Agent::new(plugin)?;

    let mut config = Config::new((&agent.plugin).into(), (&grader.plugin).into(), &set);
    flags.apply(&mut config)?;
    config.gives_solution = defaults.solution_agent == Some(agent_name);
    if let Some(recipe) = recipe {
        config.conditions.use_recipe(agent_name, recipe)?;
    }
    if !args.cluster.is_given() {
        flags.fit_to_machine(&mut config.conditions.limits)?;
    }
    let tasks = config.selection.tasks(&set)?;
    let judge = Judge::new(grader, config.grader.options.clone(), Arc::new(set));
    judge.check_options().await?;
    let name = args.name.clone();
    let name = name.unwrap_or_else(|| default_name::of_agent(Path::new(agent_name)));
    Ok(Plan::new(name, config, tasks, agent, agent_files, judge))
}

/// A recipe's program is started by the component `command`.
async fn load_agent(name: &str) -> Result<(Plugin, Option<Recipe>)> {
    let recipe = Recipe::find(name)?;
    let component = recipe.as_ref().map_or(name, |_| COMMAND_AGENT);
    match Plugin::load(component, World::Agent).await {
        Err(unknown) if recipe.is_none() && !Path::new(name).exists() => {
            Err(anyhow!("{unknown}, {}", Recipe::names().join(", ")))
        }
        plugin => Ok((plugin?, recipe)),
    }
}

/// The flags are laid over the stored configuration, which must come out unchanged.
async fn resumed(args: &Args, folder: RunFolder, agent_files: Option<Vec<u8>>) -> Result<Plan> {
    let (flags, mut config) = (&args.config, folder.manifest()?.config);
    let stored = &config.conditions;
    let (plugin, recipe) = match &flags.agent {
        Some(name) => load_agent(name).await?,
        None => (folder.plugin(&stored.agent).await?, stored.recipe.clone()),
    };
    let agent = Agent::new(plugin)?;
    let grader = match &flags.grader {
        Some(name) => Grader::load(name).await?,
        None => Grader::new(folder.plugin(&config.grader).await?)?,
    };
    let set = flags.tasks.open(Some(&config.tasks)).await?;

    config.conditions.agent.digest = agent.plugin.digest;
    if let Some(archive) = agent_files {
        config.conditions.agent_files = Some(Digest::of(archive));
    }
    config.grader.digest = grader.plugin.digest;
    config.tasks = TaskSetConfig::from(&set);
    flags.apply(&mut config)?;
    let conditions = &mut config.conditions;
    match recipe {
        Some(recipe) => conditions.use_recipe(&conditions.agent.name.clone(), recipe)?,
        None => conditions.recipe = None,
    }
    let own = folder.path().canonicalize().ok();
    ensure!(
        (args.out.as_ref()).is_none_or(|out| out.canonicalize().ok() == own),
        "a resumed run stays in its own folder; leave out --out"
    );
    let judge = Judge::new(grader, config.grader.options.clone(), Arc::new(set));
    Plan::resume(folder, &config, agent, judge)
}
