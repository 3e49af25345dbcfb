//! A queue starts its submissions in order.
//!
//! Public and private boards have a queue each. If they shared one, the moment that a public run
//! began would tell how long the private run before it had taken. Audits have permits of their own
//! for the same reason.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use proctor_core::locking::Locked;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::audit::audit_board;
use super::evaluate::{abandon, evaluate, regrade};
use super::permits::Permits;
use super::server::{Active, Server};
use super::store::{State, Submission};
use crate::limits::{BUDGET_CHECK, DATABASE_WAIT, OUTAGE_PAUSE};

/// Returns after `stop`, once nothing is running.
pub async fn work(server: &Arc<Server>, stop: &CancellationToken) -> Result<()> {
    // The operator may have stepped in while no server ran.
    for submission in server.store.submissions()? {
        if matches!(submission.state, State::Cancelled | State::Withdrawn) {
            stop.run_until_cancelled(abandon(server, &submission)).await;
        }
    }
    let running = TaskTracker::new();
    let queue = |private| {
        let boards = server.site.boards.iter();
        let jobs = boards.filter(|board| board.is_private() == private);
        let queue = Queue {
            server: server.clone(),
            private,
            permits: Arc::new(Semaphore::new(
                jobs.map(|board| board.jobs).max().unwrap_or(0),
            )),
            running: running.clone(),
            stop: stop.clone(),
        };
        tokio::spawn(stop.clone().run_until_cancelled_owned(queue.work()))
    };
    let audited = server
        .site
        .boards
        .iter()
        .filter(|board| board.audit.is_some());
    let permits = Arc::new(Semaphore::new(
        audited.map(|board| board.jobs).max().unwrap_or(0),
    ));
    for index in 0..server.site.boards.len() {
        let (server, permits, stop) = (server.clone(), permits.clone(), stop.clone());
        running.spawn(async move {
            audit_board(&server, &server.site.boards[index], permits, stop).await;
        });
    }
    let regrading = stop
        .clone()
        .run_until_cancelled_owned(regrade_all(server.clone()));
    let ended = tokio::try_join!(queue(false), queue(true), tokio::spawn(regrading));
    stop.cancel();
    running.close();
    running.wait().await;
    ended.map(drop).context("the queue has stopped")
}

struct Queue {
    server: Arc<Server>,
    private: bool,
    permits: Arc<Semaphore>,
    running: TaskTracker,
    stop: CancellationToken,
}

impl Queue {
    /// A submission starts once the one before has no attempt waiting, so a straggler idles nothing.
    async fn work(self) {
        let mut wakeup = self.server.wakeup.subscribe();
        loop {
            drop(self.permits.acquire().await);
            wakeup.mark_unchanged();
            match self.take() {
                Ok(Some((submission, cancel))) => {
                    let all_started = CancellationToken::new();
                    let permits = Permits::new(self.permits.clone(), all_started.clone());
                    let server = self.server.clone();
                    self.running
                        .spawn(supervise(server, submission, permits, cancel));
                    all_started.cancelled().await;
                }
                // A new month has a new budget, and nothing is written to say so.
                Ok(None) => drop(timeout(BUDGET_CHECK, wakeup.changed()).await),
                Err(error) => wait_out(&error).await,
            }
        }
    }

    fn take(&self) -> Result<Option<(Submission, CancellationToken)>> {
        let down = self.server.down.locked().clone();
        let mut active = self.server.active();
        let taken = self.server.store.take(|submission| {
            let board = self.server.site.board(&submission.board)?;
            // One that was cancelled and rerun at once waits for its old attempts to end.
            let is_free = !active.contains_key(&submission.id);
            let is_down = operators_model(submission).is_some_and(|label| down.contains(label));
            (is_free && !is_down && board.is_private() == self.private).then_some(board)
        })?;
        Ok(taken.map(|submission| {
            let cancel = self.stop.child_token();
            let state = Active {
                ticket: submission.ticket,
                cancel: cancel.clone(),
                done: 0,
            };
            active.insert(submission.id, state);
            (submission, cancel)
        }))
    }
}

async fn supervise(
    server: Arc<Server>,
    submission: Submission,
    permits: Permits,
    cancel: CancellationToken,
) {
    let (id, board) = (submission.id, &submission.board);
    tracing::info!(submission = id, board, "started");
    let began = Instant::now();
    // The evaluation has a task of its own, so that even a panic only stalls the submission.
    let evaluation = tokio::spawn(evaluate(
        server.clone(),
        submission.clone(),
        permits.clone(),
        cancel,
    ));
    let mut outage = None;
    match evaluation.await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(true) => tracing::info!(submission = id, board, "scored"),
        Ok(false) => tracing::info!(submission = id, board, "stopped"),
        Err(error) => {
            // Trouble with a submitter's own key is theirs, and holds up nobody else.
            outage = operators_model(&submission)
                .filter(|_| proctor_model::is_outage(&error))
                .cloned();
            server.down.locked().extend(outage.clone());
            let error = format!("{error:#}");
            tracing::error!(submission = id, board, error, "stalled");
            if let Err(error) = server.store.stall(&submission, &error) {
                tracing::error!(error = format!("{error:#}"), "cannot write the database");
            }
        }
    }
    // The queue goes on only now, so that it knows of an outage.
    drop(permits);
    server.active().remove(&id);
    server.wakeup.send_replace(());
    if let Some(model) = outage {
        let pause = began.elapsed().min(OUTAGE_PAUSE);
        tokio::spawn(resume_after(pause, server, submission, model));
    }
}

fn operators_model(submission: &Submission) -> Option<&String> {
    submission.model.as_ref().filter(|_| !submission.own_key)
}

/// A provider's outage ends with no word from anyone, so the run is tried again until it does.
async fn resume_after(pause: Duration, server: Arc<Server>, submission: Submission, model: String) {
    sleep(pause).await;
    while let Err(error) = server.store.resume(&submission) {
        wait_out(&error).await;
    }
    server.down.locked().remove(&model);
    server.wakeup.send_replace(());
}

/// Regrading is apart from the queues, so that when a score changes says nothing of what is running.
async fn regrade_all(server: Arc<Server>) {
    let mut wakeup = server.wakeup.subscribe();
    loop {
        wakeup.mark_unchanged();
        match regrade_waiting(&server).await {
            Ok(()) => drop(wakeup.changed().await),
            Err(error) => wait_out(&error).await,
        }
    }
}

async fn regrade_waiting(server: &Server) -> Result<()> {
    for submission in server.store.to_regrade()? {
        let regraded = async {
            let board = server.site.board(&submission.board);
            let board = board.context("its board is no longer in the file")?;
            ensure!(
                submission.terms == Some(board.terms),
                "the board's tasks or limits have changed, so it must be rerun"
            );
            Ok((board, regrade(server, board, &submission).await?))
        };
        let outcome = regraded
            .await
            .map_err(|error| format!("cannot regrade: {error:#}"));
        match &outcome {
            Ok(_) => tracing::info!(submission = submission.id, "regraded"),
            Err(error) => tracing::error!(submission = submission.id, error, "not regraded"),
        }
        server.store.regraded(&submission, outcome)?;
    }
    Ok(())
}

async fn wait_out(error: &anyhow::Error) {
    tracing::error!(error = format!("{error:#}"), "cannot use the database");
    sleep(DATABASE_WAIT).await;
}
