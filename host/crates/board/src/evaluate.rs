//! Takes a submission from its upload, or from wherever a killed server left it, to its score.

use std::sync::Arc;

use anyhow::{Context, Result};
use proctor_attempt::{AttemptId, COMMAND_AGENT};
use proctor_model::ModelConfig;
use proctor_run::{AttemptResult, Manifest, Observer, Run, RunFolder};
use proctor_wasm::{Agent, Plugin, World};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::offers::Offer;
use super::publish::publish;
use super::rules::Board;
use super::seats::Seats;
use super::server::Server;
use super::store::{Finish, Kind, Submission};

/// What every uploaded component is called in its run. A name of the submitter's could be `command`.
pub const AGENT_NAME: &str = "agent.wasm";

/// Returns whether it came to a score, rather than being cancelled.
pub async fn evaluate(
    server: Arc<Server>,
    mut submission: Submission,
    seats: Seats,
    cancel: CancellationToken,
) -> Result<bool> {
    let board = server.site.board(&submission.board).context("no board")?;
    let offer = submission.model.as_deref().map(|label| {
        let offer = board.offer(label);
        offer.with_context(|| format!("the board no longer has the model {label:?}"))
    });
    let offer = offer.transpose()?;
    let folder = loop {
        let Ok(folder) = RunFolder::open(&server.data.run(&submission)) else {
            break create(&server, board, &submission, offer).await?;
        };
        let Some(changed) = change(&server, board, offer, &folder.manifest()?).await else {
            break folder;
        };
        tracing::info!(submission = submission.id, changed, "starting afresh");
        if !server.store.next_run(&mut submission)? {
            return Ok(false);
        }
    };
    let (was, now) = (folder.manifest()?.config, &board.config);
    if (&was.grader, was.tasks.digest) != (&now.grader, now.tasks.digest) {
        grade_again(board, &folder).await?;
    }

    let mut manifest = folder.manifest()?;
    let conditions = &mut manifest.config.conditions;
    if let Some((model, offer)) = conditions.model.as_mut().zip(offer) {
        set_addresses(model, Some(&offer.config));
        model.concurrency = offer.config.concurrency;
    }
    let agent = Agent::new(folder.plugin(&conditions.agent).await?)?;
    let run = Arc::new(Run::resume(folder.clone(), board.judge())?);
    let unfinished = run.unfinished()?;
    let watcher = Arc::new(Watcher {
        server: server.clone(),
        submission: submission.clone(),
        is_public: !board.is_private(),
    });
    watcher.advance(board.attempts().saturating_sub(unfinished.len()));
    let executor = server
        .fleet
        .executor(&manifest, agent, folder.blobs())
        .await?;
    let attempts = unfinished.into_iter().map(|(id, _)| id).collect();
    let executor = seats.around(executor, attempts, !board.is_private());
    run.execute(executor, board.jobs, watcher, &cancel).await?;
    drop(run);
    if cancel.is_cancelled() {
        return Ok(false);
    }
    let finish = conclude(&server, board, &submission, &folder)?;
    server.store.finish(&submission, board, &finish)?;
    Ok(true)
}

/// Grades the stored reports with the board's grader and answers of today.
pub async fn regrade(server: &Server, board: &Board, submission: &Submission) -> Result<Finish> {
    let folder = RunFolder::open(&server.data.run(submission))?;
    grade_again(board, &folder).await?;
    conclude(server, board, submission, &folder)
}

/// What keeps a run from being continued, of the things that leave a finished score standing.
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
        let has_changed = server.fleet.has_other_images(manifest).await;
        has_changed.then_some("an image")
    }
}

/// Stops whatever a killed server left under way for the submission's run.
pub async fn abandon(server: &Server, submission: &Submission) {
    let folder = RunFolder::open(&server.data.run(submission));
    if let Ok(manifest) = folder.and_then(|folder| folder.manifest()) {
        server.fleet.abandon(&manifest).await;
    }
}

async fn create(
    server: &Server,
    board: &Board,
    submission: &Submission,
    offer: Option<&Offer>,
) -> Result<RunFolder> {
    let earlier = Submission {
        run: submission.run.saturating_sub(1),
        ..submission.clone()
    };
    abandon(server, &earlier).await;
    let path = server.data.run(submission);
    let upload = block_in_place(|| server.data.uploads().get(submission.digest))?;
    let mut config = board.config.clone();
    let conditions = &mut config.conditions;
    let agent = match submission.kind {
        Kind::Component => {
            let agent = Plugin::compile(AGENT_NAME, upload.into()).await?;
            conditions.agent = (&agent).into();
            conditions.agent.options = board.agent_options.clone();
            agent
        }
        Kind::Bundle => {
            let blobs = RunFolder::create(&path)?.blobs();
            conditions.agent_files = Some(block_in_place(|| blobs.put(&upload))?);
            Plugin::load(COMMAND_AGENT, World::Agent).await?
        }
    };
    if let Some(offer) = offer {
        conditions.limits.cost_usd = offer.cost_limit_usd;
        set_addresses(conditions.model.insert(offer.config.clone()), None);
    }
    let manifest = Manifest::new(submission.name.clone(), config, board.tasks.clone());
    let run = block_in_place(|| Run::create(&path, manifest, &agent, board.judge()))?;
    Ok(run.folder)
}

/// The operator's model servers are kept out of the manifest, which may be published.
fn set_addresses(model: &mut ModelConfig, from: Option<&ModelConfig>) {
    model.vision.base_url = from.and_then(|from| from.vision.base_url.clone());
    if let Some(chat) = &mut model.chat {
        chat.base_url = from.and_then(|from| from.main().base_url.clone());
    }
}

/// The manifest goes last, so that work which is cut short is done again.
async fn grade_again(board: &Board, folder: &RunFolder) -> Result<()> {
    let _lock = folder.lock()?;
    let (judge, mut manifest) = (board.judge(), folder.manifest()?);
    for mut result in folder.results(&manifest)? {
        let grading = judge.grade_stored(&mut result, &folder.blobs()).await?;
        judge.flag(&mut result, folder).await?;
        folder.save_result(&result, &grading)?;
    }
    folder.blobs().put(&judge.grader.plugin.bytes)?;
    manifest.config.grader = board.config.grader.clone();
    manifest.config.tasks = board.config.tasks.clone();
    folder.save_manifest(&manifest)
}

fn conclude(
    server: &Server,
    board: &Board,
    submission: &Submission,
    folder: &RunFolder,
) -> Result<Finish> {
    block_in_place(|| {
        if !board.is_private() {
            publish(folder, &server.key, &server.data, submission.id)?;
        }
        Finish::of(folder)
    })
}

/// Tells the world of a run's progress, if the world may know.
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
