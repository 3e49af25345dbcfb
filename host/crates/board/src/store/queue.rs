//! The server takes a submission through these steps. Each is void if the operator has stepped in
//! since.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::submissions::select;
use super::{Store, Submission, audits, now_ms, spending};
use crate::audit::Finding;
use crate::board::Board;
use crate::score::FinalScore;

const OVER_BUDGET: &str = "it waits until the board's budget has room for it";

impl Store {
    /// Puts back whatever the last server left undone, in its old place.
    pub(crate) fn recover(&self) -> Result<usize> {
        let query = "UPDATE submissions SET state = 'queued', error = NULL
                     WHERE state IN ('running', 'stalled')";
        self.write(|database| {
            database.execute("UPDATE audits SET error = NULL WHERE error IS NOT NULL", [])?;
            Ok(database.execute(query, [])?)
        })
    }

    pub(crate) fn timetable(&self, board: &Board) -> Result<()> {
        self.write(|database| timetable(database, board))
    }

    /// Starts the first in the queue for which `board_for` has a board, and that has the budget.
    pub(crate) fn take<'a>(
        &self,
        board_for: impl Fn(&Submission) -> Option<&'a Board>,
    ) -> Result<Option<Submission>> {
        self.write(|database| {
            let Some((id, board)) = next_in_queue(database, board_for)? else {
                return Ok(None);
            };
            timetable(database, board)?;
            // What was begun under other terms, perhaps on private tasks, is never continued.
            database.execute(
                "UPDATE submissions SET state = 'running', run = run + (coalesce(terms, ?1) != ?1),
                        terms = ?1, due_ms = iif(?2, due_ms, NULL), error = NULL WHERE id = ?3",
                params![board.terms.to_string(), board.is_private(), id],
            )?;
            Ok(select(database, "WHERE id = ?", [id])?.pop())
        })
    }

    /// Leaves a running submission's folder for a new one. Returns false if the operator has
    /// stepped in.
    pub(crate) fn next_run(&self, submission: &mut Submission) -> Result<bool> {
        submission.run += 1;
        let query = "UPDATE submissions SET run = ? WHERE turn = ? AND state = 'running'";
        let values = params![submission.run, submission.ticket];
        self.write(|database| Ok(database.execute(query, values)? > 0))
    }

    /// The charge is set once, so neither a retry nor a rerun spends a quota again.
    pub(crate) fn finish(
        &self,
        submission: &Submission,
        board: &Board,
        finish: &FinalScore,
    ) -> Result<()> {
        let reserved_usd = submission.reserved_usd;
        let cost_usd = finish.score.cost_usd.filter(|_| !submission.own_key);
        let cost_usd = cost_usd.unwrap_or(reserved_usd);
        let now = now_ms();
        let (shown_ms, charged_usd) = match &board.secrecy {
            Some(secrecy) => (
                secrecy.release_ms(submission.due_ms.unwrap_or(0), now),
                secrecy.charge(cost_usd, reserved_usd),
            ),
            None => (now, cost_usd),
        };
        self.write(|database| {
            let changed = database.execute(
                "UPDATE submissions SET state = 'scored', score = ?1, breakdowns = ?2, grading = ?3,
                        shown_ms = ?4, charged_ms = coalesce(charged_ms, ?4),
                        charged_usd = iif(charged_ms IS NULL, ?5, charged_usd), passes = ?7
                 WHERE turn = ?6 AND state = 'running'",
                params![
                    serde_json::to_string(&finish.score)?,
                    finish.breakdowns.to_string(),
                    board.grading.to_string(),
                    shown_ms,
                    charged_usd,
                    submission.ticket,
                    serde_json::to_string(&finish.passes)?,
                ],
            )?;
            if changed > 0 && board.audit.is_some() {
                let finding = Finding::without_a_run(&finish.passes);
                audits::open(database, submission.ticket, finding)?;
            }
            Ok(())
        })
    }

    pub(crate) fn stall(&self, submission: &Submission, error: &str) -> Result<()> {
        let query = "UPDATE submissions SET state = 'stalled', error = ?
                     WHERE turn = ? AND state = 'running'";
        self.write(|database| Ok(database.execute(query, params![error, submission.ticket])?))?;
        Ok(())
    }

    /// Puts a stalled submission back in its old place.
    pub(crate) fn resume(&self, submission: &Submission) -> Result<()> {
        let query = "UPDATE submissions SET state = 'queued' WHERE turn = ? AND state = 'stalled'";
        self.write(|database| Ok(database.execute(query, [submission.ticket]).map(drop)?))
    }

    /// Fills in what version 1 did not record of a score, from its run if `read` can read that.
    pub(crate) fn complete_scores(
        &self,
        read: impl Fn(&Submission) -> Option<FinalScore>,
    ) -> Result<()> {
        self.write(|database| {
            for old in select(database, "WHERE state = 'scored' AND passes IS NULL", [])? {
                if let Some((new, mut score)) = read(&old).zip(old.score) {
                    (score.model, score.model_calls) = (new.score.model, new.score.model_calls);
                    let score = serde_json::to_string(&score)?;
                    database.execute(
                        "UPDATE submissions SET score = ?, passes = ? WHERE id = ?",
                        params![score, serde_json::to_string(&new.passes)?, old.id],
                    )?;
                }
            }
            Ok(())
        })
    }

    pub(crate) fn to_regrade(&self) -> Result<Vec<Submission>> {
        self.read(|database| select(database, "WHERE regrade ORDER BY id", []))
    }

    /// After a failure the run may be half regraded, so its score is shown no more.
    pub(crate) fn regraded(
        &self,
        submission: &Submission,
        outcome: Result<(&Board, FinalScore), String>,
    ) -> Result<()> {
        let id = submission.id;
        self.write(|database| {
            if let Ok((_, finish)) = &outcome {
                let query = "UPDATE submissions SET passes = ?1 WHERE id = ?2 AND passes IS NOT ?1";
                let passes = serde_json::to_string(&finish.passes)?;
                if database.execute(query, params![passes, id])? > 0 {
                    audits::restart(database, submission.ticket)?;
                }
            }
            match outcome {
                Ok((board, finish)) => database.execute(
                    "UPDATE submissions SET regrade = 0, error = NULL, score = ?, breakdowns = ?,
                            grading = ? WHERE id = ?",
                    params![
                        serde_json::to_string(&finish.score)?,
                        finish.breakdowns.to_string(),
                        board.grading.to_string(),
                        id
                    ],
                ),
                Err(error) => database.execute(
                    "UPDATE submissions SET regrade = 0, error = ?, grading = NULL WHERE id = ?",
                    params![error, id],
                ),
            }?;
            Ok(())
        })
    }
}

fn next_in_queue<'a>(
    database: &Connection,
    board_for: impl Fn(&Submission) -> Option<&'a Board>,
) -> Result<Option<(i64, &'a Board)>> {
    for next in select(database, "WHERE state = 'queued' ORDER BY turn", [])? {
        let Some(board) = board_for(&next) else {
            continue;
        };
        if spending::can_start(database, board, &next)? {
            return Ok(Some((next.id, board)));
        }
        let note = "UPDATE submissions SET error = ?1 WHERE id = ?2 AND error IS NOT ?1";
        database.execute(note, params![OVER_BUDGET, next.id])?;
    }
    Ok(None)
}

/// Gives a slot to each of a private board's submissions that has none, after the last slot given.
///
/// So when a result is due follows from when things were submitted, and from nothing that ran.
pub(super) fn timetable(database: &Connection, board: &Board) -> Result<()> {
    let Some(secrecy) = &board.secrecy else {
        return Ok(());
    };
    let waiting = "WHERE state = 'queued' AND board = ? AND due_ms IS NULL ORDER BY turn";
    for submission in select(database, waiting, [&board.id])? {
        database.execute(
            "UPDATE submissions
             SET due_ms = ?1 + (SELECT max(?2, coalesce(max(due_ms), 0)) FROM submissions)
             WHERE id = ?3",
            params![secrecy.slot_ms(), now_ms(), submission.id],
        )?;
    }
    Ok(())
}
