//! The store queues audits, and keeps what they found.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::submissions::select;
use super::{Audit, Store, Submission, now_ms};
use crate::audit::Finding;
use crate::board::Board;

/// This holds of a row of `audits` that has neither ended nor stalled.
const WAITING: &str = "audits.finding IS NULL AND audits.error IS NULL";

impl Store {
    /// Returns the board's oldest audit that is waiting, with its submission.
    pub(crate) fn next_audit(&self, board: &Board) -> Result<Option<(Submission, Audit)>> {
        let rest = format!(
            "WHERE turn = (SELECT turn FROM audits JOIN submissions USING (turn)
                           WHERE {WAITING} AND state = 'scored' AND NOT regrade
                                 AND board = ? AND terms = ? AND grading = ?
                           ORDER BY audits.id LIMIT 1)"
        );
        let values = [
            &board.id,
            &board.terms.to_string(),
            &board.grading.to_string(),
        ];
        let found = self.read(|database| select(database, &rest, values))?.pop();
        Ok(found.and_then(|found| Some((found.clone(), found.audits.last()?.clone()))))
    }

    /// An audit is void once its submission is withdrawn, rerun, or regraded to other passes.
    pub(crate) fn is_audit_wanted(&self, id: i64) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM audits JOIN submissions USING (turn)
                                    WHERE audits.id = ? AND state = 'scored')";
        self.read(|database| Ok(database.query_row(query, [id], |row| row.get(0))?))
    }

    pub(crate) fn finish_audit(&self, id: i64, finding: &Finding, shown_ms: i64) -> Result<()> {
        let query = "UPDATE audits SET finding = ?, shown_ms = ? WHERE id = ?";
        let values = params![serde_json::to_string(finding)?, shown_ms, id];
        self.write(|database| Ok(database.execute(query, values).map(drop)?))
    }

    pub(crate) fn stall_audit(&self, id: i64, error: &str) -> Result<()> {
        let query = "UPDATE audits SET error = ? WHERE id = ?";
        self.write(|database| Ok(database.execute(query, params![error, id]).map(drop)?))
    }

    /// Nothing would ever make the open audits of a board that has no audit. Says if there were any.
    pub(crate) fn drop_open_audits(&self, board: &Board) -> Result<bool> {
        let query = "DELETE FROM audits WHERE finding IS NULL
                     AND turn IN (SELECT turn FROM submissions WHERE board = ?)";
        self.write(|database| Ok(database.execute(query, [&board.id])? > 0))
    }

    /// Returns which of its sets of variants a board is to use, and records that it makes its own.
    pub(crate) fn generation(&self, board: &Board) -> Result<u32> {
        self.write(|database| {
            database.execute("INSERT OR IGNORE INTO variants VALUES (?, 1)", [&board.id])?;
            let query = "SELECT generation FROM variants WHERE board = ?";
            Ok(database.query_row(query, [&board.id], |row| row.get(0))?)
        })
    }

    /// Has a board make new variants. Returns None if it has never made any.
    pub fn renew_variants(&self, board: &str) -> Result<Option<u32>> {
        let query =
            "UPDATE variants SET generation = generation + 1 WHERE board = ? RETURNING generation";
        self.write(|database| {
            Ok(database
                .query_row(query, [board], |row| row.get(0))
                .optional()?)
        })
    }
}

/// Queues an audit, or resumes the one that has stalled. A `finding` ends it at once.
pub(super) fn open(database: &Connection, ticket: i64, finding: Option<Finding>) -> Result<()> {
    let resume = "UPDATE audits SET error = NULL WHERE turn = ? AND finding IS NULL";
    if database.execute(resume, [ticket])? == 0 {
        let finding = finding.as_ref().map(serde_json::to_string).transpose()?;
        database.execute(
            "INSERT INTO audits (turn, queued_ms, finding, shown_ms)
             VALUES (?1, ?2, ?3, iif(?3 IS NULL, NULL, ?2))",
            params![ticket, now_ms(), finding],
        )?;
    }
    Ok(())
}

/// A verdict on other passes says nothing of the new ones, so an audited run is audited afresh.
pub(super) fn restart(database: &Connection, ticket: i64) -> Result<()> {
    if database.execute("DELETE FROM audits WHERE turn = ?", [ticket])? > 0 {
        open(database, ticket, None)?;
    }
    Ok(())
}
