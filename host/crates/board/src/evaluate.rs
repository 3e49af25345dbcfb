//! An evaluation takes a submission from its upload, or from wherever a killed server left it, to
//! its score.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use proctor_attempt::AttemptId;
use proctor_model::ApiKey;
use proctor_run::{AttemptResult, Observer, Plan, RunFolder};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::board::Board;
use super::durable::sync_tree;
use super::permits::Permits;
use super::publish::publish;
use super::runner::{Runner, Scope};
use super::score::FinalScore;
use super::server::Server;
use super::store::Submission;

/// A submission's own run has this name in the record of spending.
const PART: &str = "run";

/// Returns whether it came to a score, rather than being cancelled.
pub async fn evaluate(
    server: Arc<Server>,
    mut submission: Submission,
    permits: Permits,
    cancel: CancellationToken,
) -> Result<bool> {
    let board = server.site.board(&submission.board).context("no board")?;
    let key = own_key(&server, board, &submission)?;
    let Some(plan) = plan(&server, board, &mut submission).await? else {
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
    let runner = Runner::new(&server, board, &submission)?;
    let ran = async {
        let Some(executor) = runner.executor(&run, key, &cancel).await? else {
            return Ok(());
        };
        let executor = permits.around(executor, unfinished, !board.is_private());
        run.execute(executor, board.jobs, watcher, &cancel).await
    };
    let ran = ran.await;
    if !submission.own_key {
        server.record_spending(&submission, &folder, PART)?;
    }
    ran?;
    if cancel.is_cancelled() {
        return Ok(false);
    }
    let score = conclude(&server, board, &submission, &folder)?;
    server.store.finish(&submission, board, &score)?;
    Ok(true)
}

/// The board may have changed since it took the key. Its owner can read the prompts at the provider.
fn own_key(server: &Server, board: &Board, submission: &Submission) -> Result<Option<ApiKey>> {
    if !submission.own_key {
        return Ok(None);
    }
    ensure!(
        submission
            .model
            .as_deref()
            .is_some_and(|label| board.takes_own_key(label)),
        "it came with its submitter's key, which the board no longer takes; cancel it"
    );
    server.own_keys.get(submission.id).map(Some)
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
async fn plan(server: &Server, board: &Board, submission: &mut Submission) -> Result<Option<Plan>> {
    while let Ok(folder) = RunFolder::open(&server.data.run(submission)) {
        let changed = match resume(&Runner::new(server, board, submission)?, folder).await? {
            Ok(plan) => return Ok(Some(plan)),
            Err(changed) => changed,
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
    let scope = Scope {
        config: board.config.clone(),
        tasks: board.tasks.clone(),
        judge: board.judge(),
    };
    let (runner, path) = (
        Runner::new(server, board, submission)?,
        server.data.run(submission),
    );
    runner.new_plan(scope, &path).await.map(Some)
}

/// Brings a run up to the board's grader and answers. The inner error says why it cannot go on.
async fn resume(runner: &Runner<'_>, folder: RunFolder) -> Result<Result<Plan, &'static str>> {
    if folder.path().join(RunFolder::MANIFEST).metadata()?.len() == 0 {
        return Ok(Err("a power cut emptied its manifest"));
    }
    let (board, manifest) = (runner.board, folder.manifest()?);
    if let Some(changed) = runner.change(&manifest).await {
        return Ok(Err(changed));
    }
    let (was, now) = (&manifest.config, &board.config);
    if (&was.grader, was.tasks.digest) != (&now.grader, now.tasks.digest) {
        board.judge().regrade(&folder, now).await?;
    }
    let plan = runner.resumed_plan(folder, board.judge()).await?;
    Ok(plan
        .check_archives()
        .map(|()| plan)
        .map_err(|_| "a capsule's archive"))
}

/// Stops whatever a killed server left under way for the submission's run, and counts its cost.
pub async fn abandon(server: &Server, submission: &Submission) {
    if let Ok(folder) = RunFolder::open(&server.data.run(submission))
        && let Ok(manifest) = folder.manifest()
    {
        server.machines.abandon(&manifest).await;
        if !submission.own_key
            && let Err(error) = server.record_spending(submission, &folder, PART)
        {
            let error = format!("{error:#}");
            tracing::warn!(submission = submission.id, error, "its cost is unknown");
        }
    }
}

/// The whole run is on the disk before its score is.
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
        sync_tree(folder.path())?;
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
