//! A queue starts its submissions in order.
//!
//! Public and private boards have a queue each. If they shared one, the moment that a public run
//! began would tell how long the private run before it had taken.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::evaluate::{abandon, evaluate, regrade};
use super::permits::Permits;
use super::server::{Active, Server};
use super::store::{State, Submission};
use crate::limits::DATABASE_WAIT;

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
                Ok(None) => drop(wakeup.changed().await),
                Err(error) => wait_out(&error).await,
            }
        }
    }

    fn take(&self) -> Result<Option<(Submission, CancellationToken)>> {
        let mut active = self.server.active();
        let taken = self.server.store.take(|submission| {
            let board = self.server.site.board(&submission.board)?;
            // One that was cancelled and rerun at once waits for its old attempts to end.
            let is_free = !active.contains_key(&submission.id);
            (is_free && board.is_private() == self.private).then_some(board)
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
    // The evaluation has a task of its own, so that even a panic only stalls the submission.
    let evaluation = tokio::spawn(evaluate(
        server.clone(),
        submission.clone(),
        permits,
        cancel,
    ));
    match evaluation.await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(true) => tracing::info!(submission = id, board, "scored"),
        Ok(false) => tracing::info!(submission = id, board, "stopped"),
        Err(error) => {
            let error = format!("{error:#}");
            tracing::error!(submission = id, board, error, "stalled");
            if let Err(error) = server.store.stall(&submission, &error) {
                tracing::error!(error = format!("{error:#}"), "cannot write the database");
            }
        }
    }
    server.active().remove(&id);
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
        server.store.regraded(submission.id, outcome)?;
    }
    Ok(())
}

async fn wait_out(error: &anyhow::Error) {
    tracing::error!(error = format!("{error:#}"), "cannot use the database");
    tokio::time::sleep(DATABASE_WAIT).await;
}
