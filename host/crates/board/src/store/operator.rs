//! The operator gives these orders. A running server notices, and a stopped one finds them carried out.

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, params};

use super::submissions::select;
use super::{State, Store, Submission, audits, now_ms};

pub enum Order {
    Approve,
    /// This audits a score once more, or resumes its audit if that has stalled.
    Audit,
    /// This stops it for good, and gives the quota back unless a result of it has been shown.
    Cancel,
    /// This runs it from nothing, or makes only the attempts that are missing or met a fault.
    Rerun {
        keep_results: bool,
    },
    Regrade,
    Withdraw {
        reason: Option<String>,
    },
}

impl Order {
    fn check(&self, submission: &Submission) -> Result<()> {
        use State::{Cancelled, Queued, Running, Scored, Stalled, Unapproved, Withdrawn};
        let Submission { id, state, .. } = submission;
        let (states, wanted): (&[State], _) = match self {
            Self::Approve => (&[Unapproved], "is approved once, before it is queued"),
            Self::Audit => (&[Scored], "is audited once it is scored"),
            Self::Cancel => (
                &[Unapproved, Queued, Running, Stalled],
                "is cancelled before its end",
            ),
            Self::Rerun { .. } => (
                &[Stalled, Scored, Cancelled, Withdrawn],
                "is rerun once it has ended, or has been cancelled",
            ),
            Self::Regrade => (&[Scored], "is regraded once it is scored"),
            Self::Withdraw { .. } => (
                &[Unapproved, Queued, Running, Stalled, Scored, Cancelled],
                "is withdrawn once",
            ),
        };
        ensure!(
            states.contains(state),
            "submission {id} is {state}, and a submission {wanted}"
        );
        ensure!(
            !(submission.regrade && matches!(self, Self::Rerun { .. })),
            "submission {id} is waiting to be regraded; rerun it after that"
        );
        Ok(())
    }

    fn carry_out(&self, database: &Connection, submission: &Submission) -> Result<()> {
        let id = submission.id;
        if !matches!(self, Self::Regrade | Self::Audit) {
            // A result that was not yet shown never will be, nor its cost, and its slot is free.
            database.execute(
                "UPDATE submissions SET due_ms = NULL,
                        charged_ms = iif(charged_ms > ?1, NULL, charged_ms) WHERE id = ?2",
                [now_ms(), id],
            )?;
        }
        match self {
            Self::Audit => return audits::open(database, submission.ticket, None),
            Self::Approve => database.execute(
                "UPDATE submissions SET state = 'queued',
                        turn = (SELECT max(turn) + 1 FROM submissions) WHERE id = ?",
                [id],
            ),
            Self::Cancel => database.execute(
                "UPDATE submissions SET state = 'cancelled' WHERE id = ?",
                [id],
            ),
            Self::Rerun { keep_results } => database.execute(
                "UPDATE submissions SET state = 'queued', score = NULL, breakdowns = NULL,
                        error = NULL, reason = NULL, shown_ms = NULL,
                        turn = (SELECT max(turn) + 1 FROM submissions),
                        run = run + (NOT ?1 AND terms IS NOT NULL), terms = iif(?1, terms, NULL)
                 WHERE id = ?2",
                params![keep_results, id],
            ),
            Self::Regrade => {
                database.execute("UPDATE submissions SET regrade = 1 WHERE id = ?", [id])
            }
            Self::Withdraw { reason } => database.execute(
                "UPDATE submissions SET state = 'withdrawn', reason = ? WHERE id = ?",
                params![reason, id],
            ),
        }?;
        Ok(())
    }
}

impl Store {
    /// Applies an order to all of `ids`, or to none if one of them cannot take it.
    pub fn order(&self, order: &Order, ids: &[i64]) -> Result<()> {
        self.write(|database| {
            for &id in ids {
                let found = select(database, "WHERE id = ?", [id])?.pop();
                let found = found.with_context(|| {
                    format!("there is no submission {id}; `proctor serve list` shows them all")
                })?;
                order.check(&found)?;
                order.carry_out(database, &found)?;
            }
            Ok(())
        })
    }

    /// Lists those on a board that can take an order, leaving out what the operator has set aside.
    pub fn subject_to(&self, order: &Order, board: &str) -> Result<Vec<i64>> {
        let all = self.read(|database| select(database, "WHERE board = ? ORDER BY id", [board]))?;
        ensure!(
            !all.is_empty(),
            "{board:?} has no submission; `proctor serve list` shows them all"
        );
        let is_subject = |submission: &&Submission| {
            let is_whole = submission.score.as_ref().is_some_and(|s| s.is_complete());
            let has_nothing_to_do =
                is_whole && matches!(order, Order::Rerun { keep_results: true });
            order.check(submission).is_ok()
                && !has_nothing_to_do
                && !matches!(submission.state, State::Cancelled | State::Withdrawn)
        };
        Ok(all.iter().filter(is_subject).map(|s| s.id).collect())
    }
}
