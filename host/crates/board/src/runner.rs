//! A runner plans a submission's runs, the public one and those of its audit alike.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use proctor_attempt::{COMMAND_AGENT, Conditions, Executor, Recipe};
use proctor_core::digest::Digest;
use proctor_core::task::Task;
use proctor_core::transcript::Blobs;
use proctor_model::{ApiKey, ModelConfig, Outage};
use proctor_run::{Config, Judge, Manifest, Plan, Run, RunFolder};
use proctor_wasm::{Agent, Plugin, World};
use tokio::task::block_in_place;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::board::Board;
use super::durable::DurableExecutor;
use super::forfeit::ForfeitingExecutor;
use super::inspect::AGENT_NAME;
use super::offers::Offer;
use super::server::Server;
use super::store::{Kind, Submission};
use crate::limits::MODEL_CHECK_TIME;

pub struct Runner<'a> {
    pub server: &'a Server,
    pub board: &'a Board,
    pub submission: &'a Submission,
    offer: Option<&'a Offer>,
}

/// A scope holds all of a run but its agent and its model.
pub struct Scope {
    pub config: Config,
    pub tasks: Vec<Task>,
    pub judge: Judge,
}

impl<'a> Runner<'a> {
    pub fn new(server: &'a Server, board: &'a Board, submission: &'a Submission) -> Result<Self> {
        let offer = submission.model.as_deref().map(|label| {
            let offer = board.offer(label);
            offer.with_context(|| format!("the board no longer has the model {label:?}"))
        });
        Ok(Self {
            server,
            board,
            submission,
            offer: offer.transpose()?,
        })
    }

    /// Plans a run that is to start at `path`.
    pub async fn new_plan(&self, mut scope: Scope, path: &Path) -> Result<Plan> {
        let conditions = &mut scope.config.conditions;
        if let Some(offer) = self.offer {
            conditions.limits.cost_usd = offer.cost_limit_usd;
            set_addresses(conditions.model.insert(offer.config.clone()), None);
        }
        let agent = Agent::new(self.plugin(conditions).await?)?;
        let Submission { name, digest, .. } = self.submission;
        let Scope {
            config,
            tasks,
            judge,
        } = scope;
        let mut plan = Plan::new(name.clone(), config, tasks, agent, None, judge);
        match self.submission.kind {
            Kind::Component => {}
            Kind::Bundle => {
                block_in_place(|| share(&self.server.data.uploads(), *digest, path))?;
                plan = plan.with_stored_files(*digest);
            }
            Kind::Named => plan.install_agent(&self.server.machines).await?,
        }
        Ok(plan)
    }

    /// Loads the component, and names the agent in `conditions`.
    async fn plugin(&self, conditions: &mut Conditions) -> Result<Plugin> {
        let Submission {
            kind,
            digest,
            agent,
            ..
        } = self.submission;
        let upload = || block_in_place(|| self.server.data.uploads().get(*digest));
        if *kind == Kind::Component {
            let plugin = Plugin::compile(AGENT_NAME, upload()?.into()).await?;
            conditions.agent = (&plugin).into();
            conditions.agent.options = self.board.agent_options.clone();
            return Ok(plugin);
        }
        if let Some(name) = agent {
            let recipe = Recipe::built_in(name).with_context(|| format!("there is no {name}"))?;
            let instructions = Some(String::from_utf8(upload()?)?).filter(|text| !text.is_empty());
            let option = instructions.map(|text| (Recipe::INSTRUCTIONS.to_owned(), text));
            conditions.agent.options = Vec::from_iter(option);
            conditions.use_recipe(name, recipe)?;
        }
        Plugin::load(COMMAND_AGENT, World::Agent).await
    }

    pub async fn resumed_plan(&self, folder: RunFolder, judge: Judge) -> Result<Plan> {
        let config = folder.manifest()?.config;
        let agent = Agent::new(folder.plugin(&config.conditions.agent).await?)?;
        Plan::resume(folder, &config, agent, judge)
    }

    /// Names a change that keeps a run from going on, though it would not outdate a finished score.
    pub async fn change(&self, manifest: &Manifest) -> Option<&'static str> {
        let (was, offered) = (&manifest.config.conditions, self.offer.map(|it| &it.config));
        let settings = |model: &ModelConfig| {
            let names = Vec::from_iter(model.choices().map(|choice| choice.name.clone()));
            (
                names,
                Vec::from_iter(model.extra.keys().cloned()),
                model.options.clone(),
            )
        };
        if was.runtime != self.board.config.conditions.runtime {
            Some("the runtime")
        } else if was.model.as_ref().map(settings) != offered.map(settings) {
            Some("the model")
        } else {
            let lost = self.server.machines.lost_images(manifest).await;
            let is_replaced = lost.iter().any(|image| image.is_replaced);
            is_replaced.then_some("an image")
        }
    }

    /// With no `key`, the operator's pays. Returns None if it was cancelled.
    pub async fn executor(
        &self,
        run: &Run,
        key: Option<ApiKey>,
        cancel: &CancellationToken,
    ) -> Result<Option<Arc<dyn Executor>>> {
        let has_own_key = key.is_some();
        let executor = run.executor(&self.server.machines, |model| {
            if let Some(offer) = self.offer {
                set_addresses(model, Some(&offer.config));
                model.concurrency = offer.config.concurrency;
            }
            if let Some(key) = key {
                model.use_key(key);
            }
        });
        // Nothing has begun, so nothing is lost by letting the rest of the queue go first.
        let is_checked = self.offer.is_some() && self.server.machines.is_local();
        let patience = if is_checked {
            MODEL_CHECK_TIME
        } else {
            Duration::MAX
        };
        let Some(executor) = cancel
            .run_until_cancelled(timeout(patience, executor))
            .await
        else {
            return Ok(None);
        };
        let mut executor =
            executor.map_err(|_| Outage("the model does not answer".to_owned()))??;
        if has_own_key {
            executor = ForfeitingExecutor::around(executor, cancel.clone());
        }
        Ok(Some(DurableExecutor::around(executor, run.folder())))
    }
}

/// A bundle may have a gibibyte, so its runs link to the upload where the filesystem lets them.
fn share(uploads: &Blobs, digest: Digest, run: &Path) -> Result<()> {
    let blobs = run.join("blobs");
    if blobs.exists() {
        fs::remove_dir_all(&blobs)?;
    }
    fs::create_dir_all(&blobs)?;
    let (from, to) = (uploads.path(digest), Blobs::at(blobs).path(digest));
    let shared = fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop));
    shared.with_context(|| format!("cannot copy {}", from.display()))
}

/// The operator's model servers are kept out of the manifest, which may be published.
fn set_addresses(model: &mut ModelConfig, from: Option<&ModelConfig>) {
    let mut from = from.into_iter().flat_map(ModelConfig::choices);
    for choice in model.choices_mut() {
        choice.base_url = from.next().and_then(|from| from.base_url.clone());
    }
}
