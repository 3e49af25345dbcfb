//! Works through the queue.
//!
//! Public and private boards have a lane each. In one lane, the moment that a public run began would
//! tell how long the private run before it had taken.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::evaluate::{abandon, evaluate, regrade};
use super::seats::Seats;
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
    let lane = |private| {
        let boards = server.site.boards.iter();
        let jobs = boards.filter(|board| board.is_private() == private);
        let lane = Lane {
            server: server.clone(),
            private,
            seats: Arc::new(Semaphore::new(
                jobs.map(|board| board.jobs).max().unwrap_or(0),
            )),
            running: running.clone(),
            stop: stop.clone(),
        };
        tokio::spawn(stop.clone().run_until_cancelled_owned(lane.work()))
    };
    let regrading = stop
        .clone()
        .run_until_cancelled_owned(regrade_all(server.clone()));
    let ended = tokio::try_join!(lane(false), lane(true), tokio::spawn(regrading));
    stop.cancel();
    running.close();
    running.wait().await;
    ended.map(drop).context("the queue has stopped")
}

struct Lane {
    server: Arc<Server>,
    private: bool,
    seats: Arc<Semaphore>,
    running: TaskTracker,
    stop: CancellationToken,
}

impl Lane {
    /// A submission starts once the one before has no attempt waiting, so a straggler idles nothing.
    async fn work(self) {
        let mut bell = self.server.bell.subscribe();
        loop {
            drop(self.seats.acquire().await);
            bell.mark_unchanged();
            match self.take() {
                Ok(Some((submission, cancel))) => {
                    let all_seated = CancellationToken::new();
                    let seats = Seats::new(self.seats.clone(), all_seated.clone());
                    let server = self.server.clone();
                    self.running
                        .spawn(conduct(server, submission, seats, cancel));
                    all_seated.cancelled().await;
                }
                Ok(None) => drop(bell.changed().await),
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
                turn: submission.turn,
                cancel: cancel.clone(),
                done: 0,
            };
            active.insert(submission.id, state);
            (submission, cancel)
        }))
    }
}

async fn conduct(
    server: Arc<Server>,
    submission: Submission,
    seats: Seats,
    cancel: CancellationToken,
) {
    let (id, board) = (submission.id, &submission.board);
    tracing::info!(submission = id, board, "started");
    // A task of its own, so that even a panic leaves the submission stalled and the lane moving.
    let evaluation = tokio::spawn(evaluate(server.clone(), submission.clone(), seats, cancel));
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
    server.bell.send_replace(());
}

/// Apart from the lanes, so that when a score changes says nothing of what is running.
async fn regrade_all(server: Arc<Server>) {
    let mut bell = server.bell.subscribe();
    loop {
        bell.mark_unchanged();
        match regrade_waiting(&server).await {
            Ok(()) => drop(bell.changed().await),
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
