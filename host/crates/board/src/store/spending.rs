//! The store counts what the operator's keys have paid, and what unfinished work may yet cost.

use anyhow::Result;
use chrono::{Datelike, NaiveTime, Utc};
use rusqlite::{Connection, params};
use serde::Serialize;

use super::submissions::UNFINISHED;
use super::{Store, Submission, now_ms};
use crate::board::Board;

/// A board's runs and audits have cost this on the operator's keys.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Spending {
    /// This is the board's id.
    pub board: String,
    /// This is the cost in all.
    pub total_usd: f64,
    /// This is the cost in the present calendar month of UTC.
    pub this_month_usd: f64,
}

impl Store {
    /// Brings a part of a run up to `total_usd`. It is idempotent, so a resumed run counts once.
    pub(crate) fn spend(&self, submission: &Submission, part: &str, total_usd: f64) -> Result<()> {
        self.write(|database| {
            database.execute(
                "INSERT INTO spending SELECT ?1, ?2, ?3, more, ?5 FROM
                     (SELECT ?4 - total(usd) AS more FROM spending
                      WHERE submission = ?1 AND run = ?2 AND part = ?3)
                 WHERE more > 1e-9",
                params![submission.id, submission.run, part, total_usd, now_ms()],
            )?;
            Ok(())
        })
    }

    pub fn spending(&self) -> Result<Vec<Spending>> {
        self.read(|database| {
            let mut query = database.prepare(
                "SELECT board, total(usd), total(usd) FILTER (WHERE spent_ms >= ?)
                 FROM submissions LEFT JOIN spending ON submission = id GROUP BY board",
            )?;
            let rows = query.query_map([month_began_ms()], |row| {
                Ok(Spending {
                    board: row.get(0)?,
                    total_usd: row.get(1)?,
                    this_month_usd: row.get(2)?,
                })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }
}

/// A new submission must fit beside all that is queued. The inner error says which budget it does not.
pub(super) fn admit_new(
    database: &Connection,
    board: &Board,
    most_usd: f64,
) -> Result<Result<(), String>> {
    board.budget.admit(most_usd, |is_monthly| {
        Ok(most_usd + committed(database, board, is_monthly, None)?)
    })
}

/// One that was approved, rerun or resumed may not have fitted when it joined the queue.
pub(super) fn can_start(database: &Connection, board: &Board, next: &Submission) -> Result<bool> {
    let admitted = board.budget.admit(next.most_cost_usd(), |is_monthly| {
        committed(database, board, is_monthly, Some(next.id))
    });
    Ok(admitted?.is_ok())
}

/// Work that is under way counts at the most that it can cost, so the sum hides its progress. With
/// `starting`, that one is the only one of the queue that counts.
fn committed(
    database: &Connection,
    board: &Board,
    is_monthly: bool,
    starting: Option<i64>,
) -> Result<f64> {
    let query = format!(
        "WITH reserved AS (
             SELECT id, run, reserved_usd + audit_reserved_usd AS usd FROM submissions
             WHERE board = ?1 AND (id IS ?4 OR ({UNFINISHED}
                   AND state NOT IN ('unapproved', 'stalled') AND (?4 IS NULL OR state != 'queued'))))
         SELECT (SELECT total(usd) FROM reserved) + total(usd)
         FROM spending JOIN submissions ON id = submission
         WHERE board = ?1 AND spent_ms >= ?2
               AND (submission, spending.run) NOT IN (SELECT id, run FROM reserved)"
    );
    let since_ms = if is_monthly { month_began_ms() } else { 0 };
    let values = params![board.id, since_ms, now_ms(), starting];
    Ok(database.query_row(&query, values, |row| row.get(0))?)
}

fn month_began_ms() -> i64 {
    let today = Utc::now().date_naive();
    let first = today.with_day(1).unwrap_or(today);
    first.and_time(NaiveTime::MIN).and_utc().timestamp_millis()
}
