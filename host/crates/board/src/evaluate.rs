//! An evaluation takes a submission from its upload, or from wherever a killed server left it, to
//! its score.

use std::sync::Arc;

use anyhow::{Context, Result};
use proctor_attempt::{AttemptId, COMMAND_AGENT};
use proctor_model::ModelConfig;
use proctor_run::{AttemptResult, Manifest, Observer, Plan, RunFolder};
use proctor_wasm::{Agent, Plugin, World};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::board::Board;
use super::offers::Offer;
use super::permits::Permits;
use super::publish::publish;
use super::score::FinalScore;
use super::server::Server;
use super::store::{Kind, Submission};

/// Every uploaded component has this name in its run. A name of the submitter's could be `command`.
pub const AGENT_NAME: &str = "agent.wasm";

/// Returns whether it came to a score, rather than being cancelled.
pub async fn evaluate(
    server: Arc<Server>,
    mut submission: Submission,
    permits: Permits,
    cancel: CancellationToken,
) -> Result<bool> {
    let board = server.site.board(&submission.board).context("no board")?;
    let offer = submission.model.as_deref().map(|label| {
        let offer = board.offer(label);
        offer.with_context(|| format!("the board no longer has the model {label:?}"))
    });
    let offer = offer.transpose()?;
    let Some(plan) = plan(&server, board, &mut submission, offer).await? else {
        return Ok(false);
    };
    let run = block_in_place(|| plan.start(&server.data.run(&submission)))?;
    let (folder, unfinished) = (run.folder().clone(), run.unfinished()?);
    let watcher = Arc::new(Watcher {
        server: server.clone(),
        submission: submission.clone(),
        is_public: !board.is_private(),
    });
    watcher.advance(board.attempts().saturating_sub(unfinished.len()));
    let executor = run.executor(&server.machines, |model| {
        if let Some(offer) = offer {
            set_addresses(model, Some(&offer.config));
            model.concurrency = offer.config.concurrency;
        }
    });
    let executor = permits.around(executor.await?, unfinished, !board.is_private());
    run.execute(executor, board.jobs, watcher, &cancel).await?;
    if cancel.is_cancelled() {
        return Ok(false);
    }
    let score = conclude(&server, board, &submission, &folder)?;
    server.store.finish(&submission, board, &score)?;
    Ok(true)
}

/// Grades the stored reports with the board's grader and answers of today.
pub async fn regrade(
    server: &Server,
    board: &Board,
    submission: &Submission,
) -> Result<FinalScore> {
    let folder = RunFolder::open(&server.data.run(submission))?;
    board.judge().regrade(&folder, &board.config).await?;
    conclude(server, board, submission, &folder)
}

/// Resumes the submission's run if it can go on. Returns None if the operator has stepped in.
async fn plan(
    server: &Server,
    board: &Board,
    submission: &mut Submission,
    offer: Option<&Offer>,
) -> Result<Option<Plan>> {
    while let Ok(folder) = RunFolder::open(&server.data.run(submission)) {
        let changed = match change(server, board, offer, &folder.manifest()?).await {
            Some(changed) => changed,
            None => match resumed_plan(board, folder).await? {
                plan if plan.check_archives().is_ok() => return Ok(Some(plan)),
                _ => "a capsule's archive",
            },
        };
        tracing::info!(submission = submission.id, changed, "starting afresh");
        if !server.store.next_run(submission)? {
            return Ok(None);
        }
    }
    let earlier = Submission {
        run: submission.run.saturating_sub(1),
        ..submission.clone()
    };
    abandon(server, &earlier).await;
    new_plan(server, board, submission, offer).await.map(Some)
}

/// A run is first brought up to the board's grader and answers, if those have changed.
async fn resumed_plan(board: &Board, folder: RunFolder) -> Result<Plan> {
    let (was, now) = (folder.manifest()?.config, &board.config);
    if (&was.grader, was.tasks.digest) != (&now.grader, now.tasks.digest) {
        board.judge().regrade(&folder, now).await?;
    }
    let config = folder.manifest()?.config;
    let agent = Agent::new(folder.plugin(&config.conditions.agent).await?)?;
    Plan::resume(folder, &config, agent, board.judge())
}

/// Names a change that keeps a run from going on, though it would not outdate a finished score.
async fn change(
    server: &Server,
    board: &Board,
    offer: Option<&Offer>,
    manifest: &Manifest,
) -> Option<&'static str> {
    let was = &manifest.config.conditions;
    let settings = |model: &ModelConfig| {
        let names = [model.main(), &model.vision].map(|choice| choice.name.clone());
        (names, model.options.clone())
    };
    if was.runtime != board.config.conditions.runtime {
        Some("the runtime")
    } else if was.model.as_ref().map(settings) != offer.map(|offer| settings(&offer.config)) {
        Some("the model")
    } else {
        let lost = server.machines.lost_images(manifest).await;
        let is_replaced = lost.iter().any(|image| image.is_replaced);
        is_replaced.then_some("an image")
    }
}

/// Stops whatever a killed server left under way for the submission's run.
pub async fn abandon(server: &Server, submission: &Submission) {
    let folder = RunFolder::open(&server.data.run(submission));
    if let Ok(manifest) = folder.and_then(|folder| folder.manifest()) {
        server.machines.abandon(&manifest).await;
    }
}

async fn new_plan(
    server: &Server,
    board: &Board,
    submission: &Submission,
    offer: Option<&Offer>,
) -> Result<Plan> {
    let upload = block_in_place(|| server.data.uploads().get(submission.digest))?;
    let mut config = board.config.clone();
    let conditions = &mut config.conditions;
    let (plugin, files) = match submission.kind {
        Kind::Component => {
            let plugin = Plugin::compile(AGENT_NAME, upload.into()).await?;
            conditions.agent = (&plugin).into();
            conditions.agent.options = board.agent_options.clone();
            (plugin, None)
        }
        Kind::Bundle => (
            Plugin::load(COMMAND_AGENT, World::Agent).await?,
            Some(upload),
        ),
    };
    if let Some(offer) = offer {
        conditions.limits.cost_usd = offer.cost_limit_usd;
        set_addresses(conditions.model.insert(offer.config.clone()), None);
    }
    let (name, tasks) = (submission.name.clone(), board.tasks.clone());
    let (agent, judge) = (Agent::new(plugin)?, board.judge());
    Ok(block_in_place(|| {
        Plan::new(name, config, tasks, agent, files, judge)
    }))
}

/// The operator's model servers are kept out of the manifest, which may be published.
fn set_addresses(model: &mut ModelConfig, from: Option<&ModelConfig>) {
    model.vision.base_url = from.and_then(|from| from.vision.base_url.clone());
    if let Some(chat) = &mut model.chat {
        chat.base_url = from.and_then(|from| from.main().base_url.clone());
    }
}

fn conclude(
    server: &Server,
    board: &Board,
    submission: &Submission,
    folder: &RunFolder,
) -> Result<FinalScore> {
    block_in_place(|| {
        if !board.is_private() {
            publish(folder, &server.key, &server.data, submission.id)?;
        }
        FinalScore::of(folder)
    })
}

/// A watcher tells the world of a run's progress, if the world may know.
struct Watcher {
    server: Arc<Server>,
    submission: Submission,
    is_public: bool,
}

impl Watcher {
    fn advance(&self, attempts: usize) {
        if self.is_public
            && let Some(active) = self.server.active().get_mut(&self.submission.id)
        {
            active.done += attempts;
        }
    }
}

impl Observer for Watcher {
    fn started(&self, _: &AttemptId) {}

    fn ended(&self, result: &AttemptResult) {
        self.advance(1);
        if self.is_public {
            self.server.metrics.attempt(&self.submission.board, result);
        }
    }
}
