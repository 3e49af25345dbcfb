//! Submissions as they are stored, and how one is accepted.

use std::fmt;

use anyhow::{Context, Result};
use proctor_core::digest::Digest;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Store, Submitter, now_ms, queue};
use crate::quota::{DAY_MS, Used};
use crate::rules::Board;
use crate::score::Score;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Queued,
    Running,
    /// No attempt could go on, as with a wrong API key. It is tried again at the next start.
    Stalled,
    Scored,
    Cancelled,
    Withdrawn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Component,
    /// Files for the agent `command`.
    Bundle,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The whole truth, which is for the operator. Anyone else is shown an `Entry`.
#[derive(Clone, Debug)]
pub struct Submission {
    pub id: i64,
    pub board: String,
    pub submitter: String,
    pub name: String,
    pub kind: Kind,
    pub digest: Digest,
    pub model: Option<String>,
    pub submitted_ms: i64,
    pub state: State,
    pub turn: i64,
    pub run: u32,
    pub terms: Option<Digest>,
    pub grading: Option<Digest>,
    pub regrade: bool,
    pub error: Option<String>,
    pub reason: Option<String>,
    pub due_ms: Option<i64>,
    pub shown_ms: Option<i64>,
    pub score: Option<Score>,
    pub reserved_usd: f64,
}

pub struct NewSubmission<'a> {
    pub submitter: &'a Submitter,
    pub name: &'a str,
    pub kind: Kind,
    pub digest: Digest,
    pub model: Option<&'a str>,
}

pub enum Accepted {
    New(i64),
    /// The very same is still unfinished, so this is taken for a request that was sent twice.
    Already(i64),
}

/// Whether a submitter has yet to see the end of it. `?3` is the time.
const UNFINISHED: &str =
    "(state IN ('queued', 'running', 'stalled') OR (state = 'scored' AND shown_ms > ?3))";

impl Store {
    pub fn submissions(&self) -> Result<Vec<Submission>> {
        self.read(|database| select(database, "ORDER BY id", []))
    }

    pub fn breakdowns(&self, id: i64) -> Result<Option<String>> {
        let query = "SELECT breakdowns FROM submissions WHERE id = ?";
        self.read(|database| Ok(database.query_row(query, [id], |row| row.get(0))?))
    }

    pub(crate) fn used(&self, submitter: &Submitter, board: &Board) -> Result<Used> {
        self.read(|database| used(database, submitter, board))
    }

    pub(crate) fn sent_before(
        &self,
        board: &Board,
        new: &NewSubmission<'_>,
    ) -> Result<Option<Accepted>> {
        self.read(|database| sent_before(database, board, new))
    }

    /// The inner error says which quota is spent. `keep` stores the upload, if it is wanted.
    pub(crate) fn accept(
        &self,
        board: &Board,
        new: &NewSubmission<'_>,
        keep: impl FnOnce() -> Result<()>,
    ) -> Result<Result<Accepted, String>> {
        let (submitter, digest) = (new.submitter.id, new.digest.to_string());
        let reserved_usd = board.reserve_usd(new.model);
        self.write(|database| {
            if let Some(already) = sent_before(database, board, new)? {
                return Ok(Ok(already));
            }
            let used = used(database, new.submitter, board)?;
            if let Err(spent) = board.quotas.admit(&used, reserved_usd) {
                return Ok(Err(spent));
            }
            keep()?;
            database.execute(
                "INSERT INTO submissions
                     (board, submitter, name, kind, digest, model, submitted_ms, reserved_usd, state, turn)
                 SELECT ?, ?, ?, ?, ?, ?, ?, ?, 'queued', coalesce(max(turn), 0) + 1 FROM submissions",
                params![
                    board.id,
                    submitter,
                    new.name,
                    new.kind.to_string(),
                    digest,
                    new.model,
                    now_ms(),
                    reserved_usd
                ],
            )?;
            let id = database.last_insert_rowid();
            queue::timetable(database, board)?;
            Ok(Ok(Accepted::New(id)))
        })
    }
}

fn sent_before(
    database: &Connection,
    board: &Board,
    new: &NewSubmission<'_>,
) -> Result<Option<Accepted>> {
    let (submitter, digest) = (new.submitter.id, new.digest.to_string());
    let same = database.query_row(
        &format!(
            "SELECT id FROM submissions WHERE submitter = ?1 AND board = ?2 AND {UNFINISHED}
             AND name = ?4 AND digest = ?5 AND model IS ?6"
        ),
        params![submitter, board.id, now_ms(), new.name, digest, new.model],
        |row| row.get(0),
    );
    Ok(same.optional()?.map(Accepted::Already))
}

/// Only what the submitter can see counts, or the quota would tell of a private run's progress.
fn used(database: &Connection, submitter: &Submitter, board: &Board) -> Result<Used> {
    let query = format!(
        "SELECT count(*), count(*) FILTER (WHERE submitted_ms > ?3 - {DAY_MS}),
                count(*) FILTER (WHERE {UNFINISHED}),
                total(iif(charged_ms <= ?3, charged_usd, reserved_usd))
         FROM submissions WHERE submitter = ?1 AND board = ?2
                AND (state != 'cancelled' OR charged_ms <= ?3)"
    );
    let values = params![submitter.id, board.id, now_ms()];
    Ok(database.query_row(&query, values, |row| {
        Ok(Used {
            submissions: row.get(0)?,
            submissions_per_day: row.get(1)?,
            unfinished: row.get(2)?,
            spend_usd: row.get(3)?,
        })
    })?)
}

/// `rest` is the query from its `WHERE` on.
pub(super) fn select(
    database: &Connection,
    rest: &str,
    values: impl Params,
) -> Result<Vec<Submission>> {
    let mut query = database.prepare_cached(&format!(
        "SELECT id, board, (SELECT name FROM submitters WHERE id = submitter), name, kind, digest,
                model, submitted_ms, state, turn, run, terms, grading, regrade, error, reason,
                due_ms, shown_ms, score, reserved_usd
         FROM submissions {rest}"
    ))?;
    let rows = query.query_and_then(values, from_row)?;
    rows.collect::<Result<_>>()
        .context("cannot read a submission")
}

fn from_row(row: &Row<'_>) -> Result<Submission> {
    let text = |column: usize| row.get::<_, Option<String>>(column);
    let score = text(18)?.map(|json| serde_json::from_str(&json));
    Ok(Submission {
        id: row.get(0)?,
        board: row.get(1)?,
        submitter: row.get(2)?,
        name: row.get(3)?,
        kind: word(text(4)?)?,
        digest: word(text(5)?)?,
        model: row.get(6)?,
        submitted_ms: row.get(7)?,
        state: word(text(8)?)?,
        turn: row.get(9)?,
        run: row.get(10)?,
        terms: word(text(11)?)?,
        grading: word(text(12)?)?,
        regrade: row.get(13)?,
        error: row.get(14)?,
        reason: row.get(15)?,
        due_ms: row.get(16)?,
        shown_ms: row.get(17)?,
        score: score.transpose()?,
        reserved_usd: row.get(19)?,
    })
}

/// A value that is stored as the string that stands for it in JSON.
fn word<T: DeserializeOwned>(text: Option<String>) -> Result<T> {
    Ok(serde_json::from_value(text.into())?)
}
