//! An auditor keeps a board's variants ready, and works through its audits in order.

use std::sync::Arc;

use anyhow::{Context, Result};
use proctor_tasks::TaskSet;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::policy::AuditPolicy;
use super::round::Rounds;
use super::rule::{self, Finding};
use super::variants;
use crate::board::Board;
use crate::limits::AUDIT_RETRY;
use crate::runner::Runner;
use crate::server::Server;
use crate::store::{Audit, Submission, now_ms};

struct Auditor<'a> {
    server: &'a Server,
    board: &'a Board,
    policy: &'a AuditPolicy,
    permits: Arc<Semaphore>,
    stop: CancellationToken,
    /// The board has made this generation of its own variants.
    generation: Option<u32>,
    variants: Option<Arc<TaskSet>>,
}

/// Returns at once for a board with no audit, and otherwise after `stop`, once nothing is running.
pub async fn audit_board(
    server: &Server,
    board: &Board,
    permits: Arc<Semaphore>,
    stop: CancellationToken,
) {
    let Some(policy) = &board.audit else {
        return;
    };
    let mut auditor = Auditor {
        server,
        board,
        policy,
        permits,
        stop: stop.clone(),
        generation: None,
        variants: policy.variants.clone(),
    };
    let mut wakeup = server.wakeup.subscribe();
    while !stop.is_cancelled() {
        wakeup.mark_unchanged();
        match auditor.step().await {
            Ok(true) => {}
            Ok(false) => _ = stop.run_until_cancelled(wakeup.changed()).await,
            Err(error) => {
                tracing::error!(
                    board = board.id,
                    error = format!("{error:#}"),
                    "audits wait"
                );
                stop.run_until_cancelled(tokio::time::sleep(AUDIT_RETRY))
                    .await;
            }
        }
    }
}

impl Auditor<'_> {
    /// Returns whether there was anything to do.
    async fn step(&mut self) -> Result<bool> {
        let (server, board) = (self.server, self.board);
        let next = server.store.next_audit(board)?;
        if self.policy.variants.is_none() {
            let generation = server.store.generation(board)?;
            // Someone who is only trying the default board may never need them.
            let is_wanted = next.is_some() || !server.site.is_default;
            if self.generation != Some(generation) && is_wanted {
                self.variants = variants::make(&server.data, board, generation, &self.stop).await?;
                self.generation = Some(generation);
                return Ok(true);
            }
        }
        let Some((submission, audit)) = next else {
            return Ok(false);
        };
        let cancel = self.stop.child_token();
        let (outcome, ()) = tokio::join!(
            async {
                let _ends_the_watch = cancel.clone().drop_guard();
                self.audit(&submission, &audit, &cancel).await
            },
            self.cancel_if_void(&audit, &cancel),
        );
        self.record(&submission, &audit, outcome).map(|()| true)
    }

    async fn cancel_if_void(&self, audit: &Audit, cancel: &CancellationToken) {
        let mut wakeup = self.server.wakeup.subscribe();
        while self.server.store.is_audit_wanted(audit.id).unwrap_or(true)
            && cancel.run_until_cancelled(wakeup.changed()).await.is_some()
        {}
        cancel.cancel();
    }

    /// Returns None if it was cancelled.
    async fn audit(
        &self,
        submission: &Submission,
        audit: &Audit,
        cancel: &CancellationToken,
    ) -> Result<Option<Finding>> {
        let (server, board) = (self.server, self.board);
        let passes = server.store.passes(submission.id)?;
        let mut audited = passes.context("its run cannot be read; rerun it")?;
        let passed = audited.total();
        let has_variant = |id: &str| {
            self.variants
                .as_ref()
                .is_some_and(|set| set.get(id).is_ok())
        };
        audited.0.retain(|capsule, _| has_variant(capsule));
        let (None, Some(variants)) = (Finding::without_a_run(&audited), &self.variants) else {
            return Ok(Finding::without_a_run(&audited));
        };
        let rounds = Rounds {
            runner: Runner::new(server, board, submission)?,
            audited: &audited,
            permits: &self.permits,
            cancel,
        };
        let folder = server.data.audit(submission, audit);
        let Some(altered) = rounds.run(variants, &folder.join("variants")).await? else {
            return Ok(None);
        };
        let status = match rule::after_variants(&audited, board.config.repeats, &altered) {
            Some(status) => Some(status),
            None => (rounds.run(&board.set, &folder.join("control")).await?)
                .map(|control| rule::after_control(&audited, &altered, &control)),
        };
        let coverage = Some(f64::from(audited.total()) / f64::from(passed));
        Ok(status.map(|status| Finding { status, coverage }))
    }

    /// An outage is returned, so that the same audit goes on after a pause.
    fn record(
        &self,
        submission: &Submission,
        audit: &Audit,
        outcome: Result<Option<Finding>>,
    ) -> Result<()> {
        let (store, submission) = (&self.server.store, submission.id);
        match outcome {
            Ok(None) => Ok(()),
            Ok(Some(finding)) => {
                tracing::info!(submission, verdict = %finding.status, "audited");
                let shown_ms = self.policy.release_ms(audit.queued_ms, now_ms());
                store.finish_audit(audit.id, &finding, shown_ms)
            }
            Err(error) if proctor_model::is_outage(&error) => Err(error),
            Err(error) => {
                let error = format!("{error:#}");
                tracing::error!(submission, error, "audit stalled");
                store.stall_audit(audit.id, &error)
            }
        }
    }
}
